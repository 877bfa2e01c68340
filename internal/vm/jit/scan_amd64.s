#include "go_asm.h"
#include "textflag.h"

// IDLE16 sets the low bits of a register for those of sixteen counters that equal X0.
#define IDLE16(offset, bits) \
	MOVOU    offset(SI), X1      \
	MOVOU    (offset+16)(SI), X2 \
	PCMPEQW  X0, X1              \
	PCMPEQW  X0, X2              \
	PACKSSWB X2, X1              \
	PMOVMSKB X1, bits

#define RESET32(offset) \
	MOVOU X0, (offset+0)(SI)  \
	MOVOU X0, (offset+16)(SI) \
	MOVOU X0, (offset+32)(SI) \
	MOVOU X0, (offset+48)(SI)

// func scanCounters(counters *uint16, weights []uint16, hits []Hit, start uint16) (n int, sum uint64, peak uint32)
// SI and R9 point to the counters and the weights of the group, whose first id is in R10.
TEXT ·scanCounters(SB), NOSPLIT, $0-84
	MOVQ    counters+0(FP), SI
	MOVQ    weights_base+8(FP), R9
	MOVQ    hits_base+32(FP), DI
	MOVWLZX start+56(FP), R11
	MOVL    R11, X0
	PSHUFLW $0, X0, X0
	PSHUFD  $0, X0, X0
	XORL    R10, R10
	XORL    R12, R12
	XORL    R13, R13

group:
	IDLE16(0, AX)
	IDLE16(32, BX)
	IDLE16(64, DX)
	IDLE16(96, R8)
	SHLQ $16, BX
	SHLQ $32, DX
	SHLQ $48, R8
	ORQ  BX, AX
	ORQ  R8, DX
	ORQ  DX, AX
	XORQ $-1, AX
	JEQ  next

	PCALIGN $32

hit:
	TZCNTQ  AX, BX // which an older CPU takes for BSF
	MOVWLZX (SI)(BX*2), DX
	MOVWLZX (R9)(BX*2), CX
	SUBW    R11, DX
	ADDL    R10, BX
	MOVL    BX, Hit_Edge(DI)
	MOVL    DX, Hit_Count(DI)
	ADDQ    $Hit__size, DI
	IMULL   DX, CX
	ADDQ    CX, R12
	CMPL    DX, R13
	CMOVLHI DX, R13
	LEAQ    -1(AX), BX
	ANDQ    BX, AX
	JNE     hit
	RESET32(0)
	RESET32(64)

next:
	ADDQ $(2*const_counterGroup), SI
	ADDQ $(2*const_counterGroup), R9
	ADDQ $const_counterGroup, R10
	CMPQ R10, weights_len+16(FP)
	JCS  group
	SUBQ hits_base+32(FP), DI
	SHRQ $3, DI
	MOVQ DI, n+64(FP)
	MOVQ R12, sum+72(FP)
	MOVL R13, peak+80(FP)
	RET
