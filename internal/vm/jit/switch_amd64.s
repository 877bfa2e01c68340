#include "go_asm.h"
#include "textflag.h"

// GS is not zero exactly while this thread runs the guest. Go itself uses only FS.

#define STATE(field) (const_stateOffset+(field))(GS)
#define GPR(n) STATE(const_regsGPR+8*(n))

// The x87, SSE and AVX components of XSAVE.
#define FPU_COMPONENTS 7

// Offsets in the kernel's siginfo_t and ucontext_t.
#define SI_CODE 8
#define SI_ADDR 16
#define UC_RIP 168

DATA defaultMXCSR<>(SB)/4, $0x1f80
GLOBL defaultMXCSR<>(SB), RODATA|NOPTR, $4

// func enter(s *state)
// It returns through leave or leaveCall. Go's wrapper restores R14 and X15.
TEXT ·enter(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ     s+0(FP), DI
	MOVQ     SP, state_hostSP(DI)
	MOVQ     BP, state_hostBP(DI)
	MOVQ     state_base(DI), AX
	CMPB     state_atCall(DI), $0
	JNE      fromCall
	MOVQ     AX, BX
	MOVL     $FPU_COMPONENTS, AX
	XORL     DX, DX
	XRSTOR64 (DI)
	WRGSBASEQ BX
	PUSHQ    const_regsFlags(DI)
	POPFQ
	JMP      registers

fromCall:
	// The ABI lets a call clobber all of these; zeroes keep Go's values from the guest.
	WRGSBASEQ AX
	EMMS
	FLDCW    const_fpuControl(DI)
	LDMXCSR  const_fpuMXCSR(DI)
	PXOR     X0, X0
	PXOR     X1, X1
	PXOR     X2, X2
	PXOR     X3, X3
	PXOR     X4, X4
	PXOR     X5, X5
	PXOR     X6, X6
	PXOR     X7, X7
	PXOR     X8, X8
	PXOR     X9, X9
	PXOR     X10, X10
	PXOR     X11, X11
	PXOR     X12, X12
	PXOR     X13, X13
	PXOR     X14, X14
	PXOR     X15, X15

registers:
	MOVQ GPR(0), AX
	MOVQ GPR(1), CX
	MOVQ GPR(2), DX
	MOVQ GPR(3), BX
	MOVQ GPR(5), BP
	MOVQ GPR(6), SI
	MOVQ GPR(7), DI
	MOVQ GPR(8), R8
	MOVQ GPR(9), R9
	MOVQ GPR(10), R10
	MOVQ GPR(11), R11
	MOVQ GPR(12), R12
	MOVQ GPR(13), R13
	MOVQ GPR(14), R14
	MOVQ GPR(15), R15
	MOVQ STATE(state_sp), SP
	JMP  STATE(state_resume)

// SAVE_REGISTERS switches to Go's stack and points DI at the state. It leaves the flags alone.
#define SAVE_REGISTERS \
	MOVQ AX, GPR(0)              \
	MOVQ CX, GPR(1)              \
	MOVQ DX, GPR(2)              \
	MOVQ BX, GPR(3)              \
	MOVL SP, AX                  \
	MOVQ AX, GPR(4)              \
	MOVQ BP, GPR(5)              \
	MOVQ SI, GPR(6)              \
	MOVQ DI, GPR(7)              \
	MOVQ R8, GPR(8)              \
	MOVQ R9, GPR(9)              \
	MOVQ R10, GPR(10)            \
	MOVQ R11, GPR(11)            \
	MOVQ R12, GPR(12)            \
	MOVQ R13, GPR(13)            \
	MOVQ R14, GPR(14)            \
	MOVQ R15, GPR(15)            \
	MOVQ SP, STATE(state_sp)     \
	MOVQ STATE(state_hostSP), SP \
	MOVQ STATE(state_hostBP), BP \
	MOVQ STATE(state_base), DI   \
	LEAQ const_stateOffset(DI), DI

#define RETURN_TO_GO \
	LDMXCSR  defaultMXCSR<>(SB) \
	XORL     AX, AX             \
	WRGSBASEQ AX                 \
	RET

// leave saves the whole guest state, and returns from enter.
TEXT leave<>(SB), NOSPLIT|NOFRAME, $0-0
	SAVE_REGISTERS
	PUSHFQ
	POPQ    const_regsFlags(DI)
	CLD
	MOVB    $0, state_atCall(DI)
	MOVL    $FPU_COMPONENTS, AX
	XORL    DX, DX
	XSAVE64 (DI)
	RETURN_TO_GO

// leaveCall is leave for the entry of a function, where only the control words outlive the call.
TEXT leaveCall<>(SB), NOSPLIT|NOFRAME, $0-0
	SAVE_REGISTERS
	CLD
	MOVB    $1, state_atCall(DI)
	FSTCW   const_fpuControl(DI)
	STMXCSR const_fpuMXCSR(DI)
	RETURN_TO_GO

// onSignal(signal, *siginfo_t, *ucontext_t), in the C ABI, makes a fault of the guest continue in leave.
TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0-0
	RDGSBASEQ AX
	TESTQ    AX, AX
	JEQ      host
	CMPL     SI_CODE(SI), $0
	JLE      host                       // sent by a process
	MOVL     $const_exitSignal, STATE(state_exit)
	MOVQ     DI, STATE(state_fault+0)
	MOVQ     SI_ADDR(SI), AX
	MOVQ     AX, STATE(state_fault+8)
	MOVQ     UC_RIP(DX), AX
	MOVQ     AX, STATE(state_fault+16)
	LEAQ     leave<>(SB), AX
	MOVQ     AX, UC_RIP(DX)
	RET

host:
	MOVQ ·goHandler(SB), AX
	JMP  AX

// func entryPoints() (leave, leaveCall, onSignal uint64)
TEXT ·entryPoints(SB), NOSPLIT, $0-24
	LEAQ leave<>(SB), AX
	MOVQ AX, leave+0(FP)
	LEAQ leaveCall<>(SB), AX
	MOVQ AX, leaveCall+8(FP)
	LEAQ onSignal<>(SB), AX
	MOVQ AX, onSignal+16(FP)
	RET
