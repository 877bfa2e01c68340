#include "go_asm.h"
#include "state_amd64.h"
#include "textflag.h"

// GS points at the guest that this thread ran last, which may be gone. Go itself uses only FS.
// Writing GS, the flags or a control register is slow, so each is written only if it must change.

#define GPR(n) STATE(const_regsGPR+8*(n))
#define XMM(n) (const_fpuXMM+16*(n))(DI)

// The x87, SSE and AVX components of XSAVE.
#define FPU_COMPONENTS 7

// Offsets in the kernel's siginfo_t and ucontext_t.
#define SI_CODE 8
#define SI_ADDR 16
#define UC_RSP 160
#define UC_RIP 168

// The exceptions that MXCSR records, which mean nothing to Go.
#define MXCSR_STATUS 0x3f
#define DEFAULT_MXCSR 0x1f80

#define FLAG_OF_BIT 11

DATA defaultMXCSR<>(SB)/4, $DEFAULT_MXCSR
GLOBL defaultMXCSR<>(SB), RODATA|NOPTR, $4

// func enter(s *state)
// It returns through leave. Go's wrapper restores R14 and X15.
TEXT ·enter(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ      s+0(FP), DI
	MOVQ      SP, state_hostSP(DI)
	MOVQ      BP, state_hostBP(DI)
	MOVQ      state_base(DI), AX
	RDGSBASEQ CX
	CMPQ      AX, CX
	JEQ       based
	WRGSBASEQ AX

based:
	CMPB      state_wideFPU(DI), $0
	JEQ       narrow
	MOVL      $FPU_COMPONENTS, AX
	XORL      DX, DX
	XRSTOR64  (DI)
	JMP       registers

narrow:
	FSTCW   state_hostControl(DI)
	MOVWLZX state_hostControl(DI), AX
	CMPW    AX, const_fpuControl(DI)
	JEQ     mxcsr
	FLDCW   const_fpuControl(DI)

mxcsr:
	STMXCSR state_hostControl(DI)
	MOVL    state_hostControl(DI), AX
	CMPL    AX, const_fpuMXCSR(DI)
	JEQ     vectors
	LDMXCSR const_fpuMXCSR(DI)

vectors:
	MOVO    XMM(0), X0
	MOVO    XMM(1), X1
	MOVO    XMM(2), X2
	MOVO    XMM(3), X3
	MOVO    XMM(4), X4
	MOVO    XMM(5), X5
	MOVO    XMM(6), X6
	MOVO    XMM(7), X7
	MOVO    XMM(8), X8
	MOVO    XMM(9), X9
	MOVO    XMM(10), X10
	MOVO    XMM(11), X11
	MOVO    XMM(12), X12
	MOVO    XMM(13), X13
	MOVO    XMM(14), X14
	MOVO    XMM(15), X15

registers:
	MOVL  const_regsFlags(DI), AX
	TESTL $FLAG_DF, AX
	JEQ   status
	STD

status:
	MOVL AX, CX
	SHLL $(31-FLAG_OF_BIT), CX
	ANDL $(-1<<31), CX
	SHLL $8, AX
	ADDL CX, CX // overflows if OF is to be set
	SAHF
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

// leave saves the guest's state, and returns from enter.
TEXT leave<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ AX, GPR(0)
	MOVQ CX, GPR(1)
	MOVQ DX, GPR(2)
	MOVQ BX, GPR(3)
	MOVL SP, AX
	MOVQ AX, GPR(4)
	MOVQ BP, GPR(5)
	MOVQ SI, GPR(6)
	MOVQ DI, GPR(7)
	MOVQ R8, GPR(8)
	MOVQ R9, GPR(9)
	MOVQ R10, GPR(10)
	MOVQ R11, GPR(11)
	MOVQ R12, GPR(12)
	MOVQ R13, GPR(13)
	MOVQ R14, GPR(14)
	MOVQ R15, GPR(15)
	MOVQ SP, STATE(state_sp)
	MOVQ STATE(state_hostSP), SP
	MOVQ STATE(state_hostBP), BP
	PUSHFQ
	POPQ AX
	MOVQ AX, STATE(const_regsFlags)
	TESTL $FLAG_DF, AX
	JEQ  forward
	CLD

forward:
	MOVQ STATE(state_base), DI
	ADDQ $const_stateOffset, DI
	CMPB state_wideFPU(DI), $0
	JEQ  narrow

	MOVL    $FPU_COMPONENTS, AX
	XORL    DX, DX
	XSAVE64 (DI)
	JMP     saved

narrow:
	FSTCW   const_fpuControl(DI)
	STMXCSR const_fpuMXCSR(DI)
	MOVO    X0, XMM(0)
	MOVO    X1, XMM(1)
	MOVO    X2, XMM(2)
	MOVO    X3, XMM(3)
	MOVO    X4, XMM(4)
	MOVO    X5, XMM(5)
	MOVO    X6, XMM(6)
	MOVO    X7, XMM(7)
	MOVO    X8, XMM(8)
	MOVO    X9, XMM(9)
	MOVO    X10, XMM(10)
	MOVO    X11, XMM(11)
	MOVO    X12, XMM(12)
	MOVO    X13, XMM(13)
	MOVO    X14, XMM(14)
	MOVO    X15, XMM(15)

saved:
	MOVL    const_fpuMXCSR(DI), AX
	ANDL    $~MXCSR_STATUS, AX
	CMPL    AX, $DEFAULT_MXCSR
	JEQ     done
	LDMXCSR defaultMXCSR<>(SB)

done:
	RET

// LEAVE_LATER makes the interrupted code go on in leave.
#define LEAVE_LATER \
	MOVQ DI, STATE(state_fault+0)  \
	MOVQ SI_ADDR(SI), AX           \
	MOVQ AX, STATE(state_fault+8)  \
	MOVQ UC_RIP(DX), AX            \
	MOVQ AX, STATE(state_fault+16) \
	LEAQ leave<>(SB), AX           \
	MOVQ AX, UC_RIP(DX)

// onSignal(signal, *siginfo_t, *ucontext_t), in the C ABI, makes an exit of a fault of the guest, and of a request to yield.
TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0-0
	RDGSBASEQ CX
	TESTQ     CX, CX
	JEQ       host
	CMPQ      DI, $const_preemptSignal
	JEQ       preempt
	CMPL      SI_CODE(SI), $0
	JLE       host            // sent by a process

	// The guest's stack pointer is in its window, or for a moment has only its low half. No stack of Go's lies there.
	MOVQ UC_RSP(DX), AX
	SHRQ $32, AX
	JEQ  guest
	SHRQ $32, CX
	SUBQ CX, AX
	INCQ AX
	CMPQ AX, $3 // from just below the guest to the end of the mirror
	JHI  host

guest:
	LEAVE_LATER
	RET

	// A shortcut runs on, and the runtime asks again. Its handler is told in any case, or it would not.
preempt:
	MOVQ $const_codeOffset, AX
	ADDQ AX, CX
	MOVQ UC_RIP(DX), AX
	SUBQ CX, AX
	CMPQ AX, $const_codeSize
	JCC  host
	LEAVE_LATER

host:
	MOVQ ·goHandler(SB), AX
	JMP  AX

// func entryPoints() (leave, onSignal uint64)
TEXT ·entryPoints(SB), NOSPLIT, $0-16
	LEAQ leave<>(SB), AX
	MOVQ AX, leave+0(FP)
	LEAQ onSignal<>(SB), AX
	MOVQ AX, onSignal+8(FP)
	RET
