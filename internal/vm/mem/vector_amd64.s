#include "textflag.h"

// BROADCAST fills a vector with the byte in AX.
#define BROADCAST(vector) \
	IMULL  $0x01010101, AX \
	MOVL   AX, vector      \
	PSHUFD $0, vector, vector

// MISMATCH leaves a vector zero where the bytes at an offset have the value in X1 in the bits in X0.
#define MISMATCH(offset, vector) \
	MOVOU offset(SI)(AX*1), vector \
	PAND  X0, vector               \
	PXOR  X1, vector

// NONZERO sets the bits of DX for the bytes of X2 that are not zero.
#define NONZERO \
	PCMPEQB  X6, X2 \
	PMOVMSKB X2, DX \
	XORL     $0xffff, DX

// func leadingBlocks(s []byte, bits, value byte) int
TEXT ·leadingBlocks(SB), NOSPLIT, $0-40
	MOVQ    s_base+0(FP), SI
	MOVQ    s_len+8(FP), CX
	MOVBLZX bits+24(FP), AX
	BROADCAST(X0)
	MOVBLZX value+25(FP), AX
	BROADCAST(X1)
	PXOR    X6, X6
	XORL    AX, AX
	CMPQ    CX, $256
	JCS     four
	CMPB    ·hasAVX2(SB), $0
	JEQ     four
	VPBROADCASTB X0, Y2
	VPBROADCASTB X1, Y3

eight:
	LEAQ   128(AX), BX
	CMPQ   BX, CX
	JHI    narrow
	VPXOR  (SI)(AX*1), Y3, Y4
	VPXOR  32(SI)(AX*1), Y3, Y5
	VPOR   Y5, Y4, Y4
	VPXOR  64(SI)(AX*1), Y3, Y5
	VPXOR  96(SI)(AX*1), Y3, Y7
	VPOR   Y7, Y5, Y5
	VPOR   Y5, Y4, Y4
	VPTEST Y2, Y4
	JNE    narrow
	MOVQ   BX, AX
	JMP    eight

narrow:
	VZEROUPPER

four:
	LEAQ 64(AX), BX
	CMPQ BX, CX
	JHI  one
	MISMATCH(0, X2)
	MISMATCH(16, X3)
	MISMATCH(32, X4)
	MISMATCH(48, X5)
	POR  X3, X2
	POR  X5, X4
	POR  X4, X2
	NONZERO
	JNE  one
	MOVQ BX, AX
	JMP  four

one:
	LEAQ 16(AX), BX
	CMPQ BX, CX
	JHI  done
	MISMATCH(0, X2)
	NONZERO
	JNE  found
	MOVQ BX, AX
	JMP  one

found:
	BSFL DX, DX
	ADDQ DX, AX

done:
	MOVQ AX, ret+32(FP)
	RET

// From this length on, the string instruction makes up for its slow start.
#define LONG_FILL 1024

// func fillBytes(s []byte, value byte)
TEXT ·fillBytes(SB), NOSPLIT, $0-25
	MOVQ    s_base+0(FP), DI
	MOVQ    s_len+8(FP), CX
	MOVBLZX value+24(FP), AX
	CMPQ    CX, $16
	JCS     short
	BROADCAST(X0)
	MOVOU   X0, -16(DI)(CX*1)
	CMPQ    CX, $LONG_FILL
	JCC     long

block:
	MOVOU X0, (DI)
	ADDQ  $16, DI
	SUBQ  $16, CX
	CMPQ  CX, $16
	JHI   block
	RET

long:
	MOVOU X0, (DI)
	MOVOU X0, 16(DI)
	LEAQ  (DI)(CX*1), CX
	ADDQ  $32, DI
	ANDQ  $-32, DI
	SUBQ  DI, CX
	SHRQ  $3, CX
	MOVQ  X0, AX
	REP
	STOSQ
	RET

short:
	SUBQ $1, CX
	JCS  done
	MOVB AL, (DI)(CX*1)
	JMP  short

done:
	RET
