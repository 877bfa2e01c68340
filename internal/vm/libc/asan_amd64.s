#include "go_asm.h"
#include "textflag.h"

// The routines for a program that has AddressSanitizer's shadow too.

// IN_GUEST is the GS prefix, which the assembler cannot put before a base register.
#define IN_GUEST BYTE $0x65
#define GRANULE(number) const_asanOffset(number)

// ALSO_CLEAN declines unless that shadow allows the R10 bytes at host. It clobbers AX and CX.
// AX walks up to the last granule, in CX, of which only a first part need be addressable.
#define ALSO_CLEAN(host, words, bytes, last, passed) \
	TESTQ R10, R10               \
	JEQ   passed                 \
	MOVL  host, AX               \
	LEAL  -1(AX)(R10*1), CX      \
	SHRL  $3, AX                 \
	SHRL  $3, CX                 \
words:                           \
	ADDQ  $8, AX                 \
	CMPQ  AX, CX                 \
	LEAQ  -8(AX), AX             \
	JHI   bytes                  \
	IN_GUEST                     \
	CMPQ  GRANULE(AX), $0        \
	JNE   decline                \
	ADDQ  $8, AX                 \
	JMP   words                  \
bytes:                           \
	CMPQ  AX, CX                 \
	JCC   last                   \
	IN_GUEST                     \
	CMPB  GRANULE(AX), $0        \
	JNE   decline                \
	INCQ  AX                     \
	JMP   bytes                  \
last:                            \
	IN_GUEST                     \
	MOVBLSX GRANULE(CX), CX      \
	TESTL CX, CX                 \
	JEQ   passed                 \
	LEAL  -1(host)(R10*1), AX    \
	ANDL  $7, AX                 \
	CMPL  AX, CX                 \
	JGE   decline                \
passed:

#include "shortcut_amd64.h"

// CHECK is a whole routine, for the checks that compilers do not inline.
#define CHECK(size) \
	BEGIN1       \
	MOVQ size, CX \
	LENGTH(CX)   \
	CLEAN_FIRST  \
	END

TEXT check1<>(SB), NOSPLIT|NOFRAME, $0-0
	CHECK($1)

TEXT check2<>(SB), NOSPLIT|NOFRAME, $0-0
	CHECK($2)

TEXT check4<>(SB), NOSPLIT|NOFRAME, $0-0
	CHECK($4)

TEXT check8<>(SB), NOSPLIT|NOFRAME, $0-0
	CHECK($8)

TEXT check16<>(SB), NOSPLIT|NOFRAME, $0-0
	CHECK($16)

TEXT checkN<>(SB), NOSPLIT|NOFRAME, $0-0
	CHECK(SI)

// func findASanRoutines(r *routines, c *checks)
TEXT ·findASanRoutines(SB), NOSPLIT, $0-16
	MOVQ r+0(FP), DI
	EXPORT_ALL
	MOVQ c+8(FP), DI
	EXPORT(check1, checks_of1)
	EXPORT(check2, checks_of2)
	EXPORT(check4, checks_of4)
	EXPORT(check8, checks_of8)
	EXPORT(check16, checks_of16)
	EXPORT(checkN, checks_ofN)
	RET
