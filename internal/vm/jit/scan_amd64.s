#include "textflag.h"

// IDLE16 sets the low bits of a register for those of sixteen counters that equal X0.
#define IDLE16(offset, bits) \
	MOVOU    offset(SI), X1      \
	MOVOU    (offset+16)(SI), X2 \
	PCMPEQW  X0, X1              \
	PCMPEQW  X0, X2              \
	PACKSSWB X2, X1              \
	PMOVMSKB X1, bits

// func scanCounters(taken []uint64, counters *uint16, start uint16)
TEXT ·scanCounters(SB), NOSPLIT, $0-34
	MOVQ    taken_base+0(FP), DI
	MOVQ    taken_len+8(FP), CX
	MOVQ    counters+24(FP), SI
	MOVWLZX start+32(FP), AX
	MOVL    AX, X0
	PSHUFLW $0, X0, X0
	PSHUFD  $0, X0, X0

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
	NOTQ AX
	MOVQ AX, (DI)
	ADDQ $128, SI
	ADDQ $8, DI
	DECQ CX
	JNE  group
	RET
