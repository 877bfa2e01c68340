#include "go_asm.h"
#include "state_amd64.h"
#include "textflag.h"

// The common cases of instructions that Go would carry out. A routine ends with a jump to the state's
// comeBack: with CF clear if it has done the work, or set to decline, and then with no register changed.
// It declines wherever Go might find an error. R8 holds a length, R10 the base, and X0 is zero.

#define SAVED(n) STATE(state_saved+8*(n))

// BEGIN takes the length from a register that counts elements. A fault goes to R11.
#define BEGIN(count, shift, least) \
	CMPQ  count, $(const_routineSize>>shift) \
	JHI   refuse                   \
	CMPQ  count, $((least+(1<<shift)-1)>>shift) \
	JCS   refuse                   \
	MOVQ  AX, SAVED(0)             \
	MOVQ  CX, SAVED(1)             \
	MOVQ  R8, SAVED(2)             \
	MOVQ  R9, SAVED(3)             \
	MOVQ  R10, SAVED(4)            \
	MOVQ  R11, SAVED(5)            \
	MOVOU X0, SAVED(6)             \
	MOVOU X1, SAVED(8)             \
	MOVQ  count, R8                \
	SHLQ  $shift, R8               \
	MOVQ  STATE(state_base), R10   \
	LEAQ  declined<>(SB), R11      \
	PXOR  X0, X0

#define RESTORE \
	MOVQ  SAVED(0), AX  \
	MOVQ  SAVED(1), CX  \
	MOVQ  SAVED(2), R8  \
	MOVQ  SAVED(3), R9  \
	MOVQ  SAVED(4), R10 \
	MOVQ  SAVED(5), R11 \
	MOVOU SAVED(6), X0  \
	MOVOU SAVED(8), X1

#define END \
	CLC                        \
	JMP STATE(state_comeBack)  \
decline:                       \
	JMP declined<>(SB)         \
refuse:                        \
	STC                        \
	JMP STATE(state_comeBack)

TEXT declined<>(SB), NOSPLIT|NOFRAME, $0-0
	RESTORE
	STC
	JMP STATE(state_comeBack)

// ZERO declines unless a plane is zero for the R8 bytes at an address, of which the last few may be spared. It clobbers AX, CX, R9 and X1.
#define ZERO(addr, plane, spared, next, other, passed) \
	MOVQ     $plane, R9        \
	ADDQ     R10, R9           \
	ADDQ     addr, R9          \
	XORL     AX, AX            \
next:                          \
	MOVOU    (R9)(AX*1), X1    \
	PCMPEQB  X0, X1            \
	PMOVMSKB X1, CX            \
	XORL     $0xffff, CX       \
	JNE      other             \
	ADDQ     $16, AX           \
	CMPQ     AX, R8            \
	JCS      next              \
	JMP      passed            \
other:                         \
	BSFL     CX, CX            \
	LEAQ     spared(AX)(CX*1), AX \
	CMPQ     AX, R8            \
	JCS      decline           \
passed:

// CHECK declines unless the R8 bytes at an address have a clean shadow, and run past the end of no global.
#define CHECK(addr, next1, other1, clean, next2, other2, within) \
	CMPQ addr, $const_guestLimit                    \
	JCC  decline                                    \
	ZERO(addr, const_shadowOffset, 0, next1, other1, clean) \
	CMPQ addr, $const_mainStack                     \
	JCC  within                                     \
	LEAQ -const_arenaBase(addr), AX                 \
	CMPQ AX, $const_arenaSize                       \
	JCS  within                                     \
	ZERO(addr, const_endsOffset, 1, next2, other2, within)

#define CHECK_SOURCE CHECK(SI, source1, source2, source3, source4, source5, source6)

// CHECK_DESTINATION also looks for return addresses in the way, and at the direction.
#define CHECK_DESTINATION \
	TESTL $FLAG_DF, STATE(const_regsFlags) \
	JNE   decline                          \
	CHECK(DI, to1, to2, to3, to4, to5, to6) \
	CMPL  DI, SP                           \
	JCS   noFrames                         \
	ZERO(DI, const_mirrorOffset, 0, to7, to8, noFrames)

// EACH_BLOCK does a step for every offset in AX at which sixteen bytes fit before the last sixteen, whose offset is then in CX.
#define EACH_BLOCK(step) \
	LEAQ -16(R8), CX \
	XORL AX, AX      \
block:               \
	step             \
	ADDQ $16, AX     \
	CMPQ AX, CX      \
	JCS  block

#define ADVANCE \
	ADDQ R8, DI                       \
	ADDQ $const_routineBytes, R8      \
	ADDQ R8, STATE(state_routineWork) \
	RESTORE                           \
	XORL CX, CX

#define COPY_BLOCK \
	MOVOU (R9)(AX*1), X1 \
	MOVOU X1, (R10)(AX*1)

// MOVS leaves ranges that overlap to Go, which can then repeat a copy that has faulted halfway.
#define MOVS(shift) \
	BEGIN(CX, shift, 16) \
	MOVQ  DI, AX         \
	SUBQ  SI, AX         \
	CMPQ  AX, R8         \
	JCS   decline        \
	NEGQ  AX             \
	CMPQ  AX, R8         \
	JCS   decline        \
	CHECK_SOURCE         \
	CHECK_DESTINATION    \
	LEAQ  (R10)(SI*1), R9 \
	ADDQ  DI, R10        \
	EACH_BLOCK(COPY_BLOCK) \
	MOVQ  CX, AX         \
	COPY_BLOCK           \
	ADDQ  R8, SI         \
	ADVANCE              \
	END

#define STORE_BLOCK MOVOU X1, (R10)(AX*1)

// STOS takes the instructions that fill X1 with the element at its start.
#define STOS(shift, broadcast) \
	BEGIN(CX, shift, 16) \
	CHECK_DESTINATION    \
	MOVQ SAVED(0), X1    \
	broadcast            \
	ADDQ DI, R10         \
	EACH_BLOCK(STORE_BLOCK) \
	MOVQ CX, AX          \
	STORE_BLOCK          \
	ADVANCE              \
	END

#define EVERY_BYTE \
	PUNPCKLBW X1, X1     \
	PSHUFLW   $0, X1, X1 \
	EVERY_LONG

#define EVERY_LONG PSHUFL $0, X1, X1
#define EVERY_QUAD PUNPCKLQDQ X1, X1

TEXT movsb<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVS(0)

TEXT movsd<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVS(2)

TEXT movsq<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVS(3)

TEXT stosb<>(SB), NOSPLIT|NOFRAME, $0-0
	STOS(0, EVERY_BYTE)

TEXT stosd<>(SB), NOSPLIT|NOFRAME, $0-0
	STOS(2, EVERY_LONG)

TEXT stosq<>(SB), NOSPLIT|NOFRAME, $0-0
	STOS(3, EVERY_QUAD)

// readByte takes the next of the unread bytes. Unlike a longer read, it cannot run past the end of a local.
TEXT readByte<>(SB), NOSPLIT|NOFRAME, $0-0
	CMPQ DX, $1
	JNE  refuse
	CMPQ DI, STATE(state_unreadFrom)
	JNE  refuse
	BEGIN(DX, 0, 1)
	CHECK_SOURCE
	CMPL SI, SP
	JCS  noFrames
	MOVQ SI, AX
	ANDQ $~7, AX
	ADDQ R10, AX
	ADDQ STATE(state_mirrorOffset), AX
	CMPQ (AX), $0
	JNE  decline

noFrames:
	MOVQ STATE(state_unreadNext), CX
	CMPQ CX, STATE(state_unreadEnd)
	JCC  decline
	MOVB (const_stateOffset+state_unread)(R10)(CX*1), AX
	MOVB AX, (R10)(SI*1)
	INCQ STATE(state_unreadNext)
	ADDQ $const_routineBytes, STATE(state_routineWork)
	RESTORE
	MOVQ DX, AX
	END

// syscall does a read of one byte, or a write whose data goes nowhere.
// That spans at most two pages, so reading its ends shows that all of it can be read.
TEXT syscall<>(SB), NOSPLIT|NOFRAME, $0-0
	CMPQ AX, $const_sysRead
	JNE  write
	JMP  readByte<>(SB)

write:
	CMPQ AX, $const_sysWrite
	JNE  refuse
	CMPQ DI, $const_MaxDiscarded
	JCC  refuse
	BEGIN(DX, 0, 1)
	MOVQ STATE(state_discarded), AX
	BTQ  DI, AX
	JCC  decline
	CHECK_SOURCE
	ADDQ SI, R10
	MOVB (R10), AX
	MOVB -1(R10)(DX*1), AX
	INCQ STATE(state_discardedWrites)
	ADDQ $const_routineBytes, R8
	ADDQ R8, STATE(state_routineWork)
	RESTORE
	MOVQ DX, AX
	END

#define EXPORT(routine, field) \
	LEAQ routine<>(SB), AX \
	MOVQ AX, field(DI)

// func findRoutines(r *routines)
TEXT ·findRoutines(SB), NOSPLIT, $0-8
	MOVQ r+0(FP), DI
	EXPORT(movsb, routines_movsb)
	EXPORT(movsd, routines_movsd)
	EXPORT(movsq, routines_movsq)
	EXPORT(stosb, routines_stosb)
	EXPORT(stosd, routines_stosd)
	EXPORT(stosq, routines_stosq)
	EXPORT(syscall, routines_syscall)
	RET
