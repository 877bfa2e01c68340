#include "go_asm.h"
#include "textflag.h"

// The common cases of the allocator, with no exit to Go. They do what Alloc and Free
// do, and decline before changing anything. R8 points to the records, and X0 is zero.

// Sixteen bytes read at leading<>+16-n have their first n set.
DATA leading<>+0(SB)/8, $-1
DATA leading<>+8(SB)/8, $-1
GLOBL leading<>(SB), RODATA|NOPTR, $32

DATA redzone<>+0(SB)/8, $const_redzoneWord
DATA redzone<>+8(SB)/8, $const_redzoneWord
GLOBL redzone<>(SB), RODATA|NOPTR, $16

DATA freed<>+0(SB)/8, $const_freedWord
DATA freed<>+8(SB)/8, $const_freedWord
GLOBL freed<>(SB), RODATA|NOPTR, $16

#define BEGIN \
	MOVQ $const_recordsOffset, R8 \
	ADDQ R10, R8                  \
	PXOR X0, X0

#define END \
	CLC      \
	JMP R11  \
decline:     \
	STC      \
	JMP R11

// PAINT sets the shadow of the CX bytes at host address R9 to X1, and the rest of their
// last sixteen to Redzone. It clobbers CX, R9, X1 to X3 and temp.
#define PAINT(temp, whole, rest) \
whole:                                \
	SUBQ  $16, CX                     \
	JCS   rest                        \
	MOVOU X1, const_shadowOffset(R9)  \
	ADDQ  $16, R9                     \
	JMP   whole                       \
rest:                                 \
	LEAQ  leading<>(SB), temp         \
	SUBQ  CX, temp                    \
	MOVOU (temp), X2                  \
	PAND  X2, X1                      \
	MOVOU redzone<>(SB), X3           \
	PANDN X3, X2                      \
	POR   X2, X1                      \
	MOVOU X1, const_shadowOffset(R9)

// ALLOCATE returns an object of size bytes in AX. It clobbers CX, R8 and R9.
#define ALLOCATE(size, family) \
	CMPQ    size, $const_ShortcutSize               \
	JHI     decline                                 \
	MOVQ    size, CX                                \
	SHRQ    $2, CX                                  \
	MOVL    $const_minRedzone, AX                   \
	CMPQ    CX, AX                                  \
	CMOVQCS AX, CX                                  \
	LEAQ    (const_Alignment-1)(CX)(size*1), CX     \
	ANDQ    $-const_Alignment, CX                   \
	CMPQ    CX, records_untilSweep(R8)              \
	JHI     decline                                 \
	SHRQ    $4, CX                                  \
	MOVL    records_reusable(R8)(CX*4), R9          \
	TESTL   R9, R9                                  \
	JEQ     fresh                                   \
	SHLQ    $4, R9                                  \
	LEAQ    (records_chunks-16)(R8)(R9*1), R9 \
	MOVL    chunk_state(R9), AX                     \
	SUBL    $const_reusable, AX                     \
	MOVL    AX, records_reusable(R8)(CX*4)          \
	SHLQ    $4, CX                                  \
	MOVL    chunk_addr(R9), AX                      \
	JMP     chosen                                  \
fresh:                                              \
	SHLQ    $4, CX                                  \
	MOVQ    records_top(R8), AX                     \
	LEAQ    (AX)(CX*1), R9                          \
	CMPQ    R9, records_frontier(R8)                \
	JHI     decline                                 \
	MOVQ    R9, records_top(R8)                     \
	MOVQ    records_count(R8), R9                   \
	INCQ    records_count(R8)                       \
	SHRQ    $2, AX                                  \
	MOVL    R9, (records_numbers-const_arenaBase/4)(R8)(AX*1) \
	SHLQ    $2, AX                                  \
	SHLQ    $4, R9                                  \
	LEAQ    records_chunks(R8)(R9*1), R9            \
	MOVL    AX, chunk_addr(R9)                      \
	SHRL    $4, CX                                  \
	MOVW    CX, chunk_class(R9)                     \
	SHLL    $4, CX                                  \
chosen:                                             \
	SUBQ    CX, records_untilSweep(R8)              \
	MOVL    size, chunk_size(R9)                    \
	MOVL    $const_live, chunk_state(R9)            \
	MOVB    $family, chunk_family(R9)               \
	LEAQ    (R10)(AX*1), R9                         \
	MOVOU   redzone<>(SB), X1                       \
zero:                                               \
	MOVOU   X0, -16(R9)(CX*1)                       \
	MOVOU   X1, (const_shadowOffset-16)(R9)(CX*1)   \
	SUBQ    $16, CX                                 \
	JNE     zero                                    \
	MOVQ    size, CX                                \
	PXOR    X1, X1                                  \
	PAINT(R8, open, openRest)

// OPEN declines unless the shadow of the page with the address in CX may be written. AX points to the table that says so.
#define OPEN \
	SHRL  $12, CX                          \
	TESTB $const_shadowIsOpen, (AX)(CX*1) \
	JEQ   decline

// FIND points R9 at the chunk of the object at DI, if that is live, small and of the family. It clobbers AX and CX.
#define FIND(family) \
	LEAQ -const_arenaBase(DI), R9           \
	CMPQ R9, $const_arenaSize               \
	JCC  decline                            \
	SHRQ $4, R9                             \
	MOVL records_numbers(R8)(R9*4), AX      \
	CMPQ AX, records_count(R8)              \
	JCC  decline                            \
	MOVQ AX, R9                             \
	SHLQ $4, R9                             \
	LEAQ records_chunks(R8)(R9*1), R9       \
	CMPL DI, chunk_addr(R9)                 \
	JNE  decline                            \
	CMPL chunk_state(R9), $const_live       \
	JNE  decline                            \
	CMPB chunk_family(R9), $family          \
	JNE  decline                            \
	CMPL chunk_size(R9), $const_ShortcutSize \
	JHI  decline                            \
	CMPQ AX, records_oldChunks(R8)          \
	JCC  found                              \
	MOVQ $const_openShadow, AX              \
	ADDQ R10, AX                            \
	MOVL DI, CX                             \
	OPEN                                    \
	MOVL chunk_size(R9), CX                 \
	ADDL DI, CX                             \
	OPEN                                    \
found:

// RELEASE frees the object at DI, whose chunk is at R9. It clobbers CX, R8 and R9, and zeroes DX.
#define RELEASE \
	LEAQ  -records_chunks(R9), CX       \
	SUBQ  R8, CX                        \
	SHRQ  $4, CX                        \
	CMPQ  CX, records_oldChunks(R8)     \
	JCC   young                         \
	MOVQ  records_freedOld(R8), DX      \
	MOVL  CX, records_freedSince(R8)(DX*4) \
	INCQ  records_freedOld(R8)          \
young:                                  \
	XORL  DX, DX                        \
	MOVL  $const_freed, chunk_state(R9) \
	MOVL  chunk_size(R9), CX            \
	LEAQ  (R10)(DI*1), R9               \
	MOVOU freed<>(SB), X1               \
	PAINT(R8, close, closeRest)

TEXT malloc<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN
	ALLOCATE(DI, const_ByMalloc)
	END

TEXT calloc<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ  DI, AX
	IMULQ SI, AX
	JOS   decline
	MOVQ  AX, DX // calloc has no third argument
	BEGIN
	ALLOCATE(DX, const_ByMalloc)
	END

TEXT newObject<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN
	ALLOCATE(DI, const_ByNew)
	END

TEXT newArray<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN
	ALLOCATE(DI, const_ByNewArray)
	END

// FREE is a whole routine. Its check may decline, given the chunk at R9.
#define FREE(family, check) \
	TESTQ DI, DI \
	JEQ   done   \
	BEGIN        \
	FIND(family) \
	check        \
	RELEASE      \
done:            \
	XORL  AX, AX \
	END

#define ANY_SIZE NOP

#define SAME_SIZE \
	MOVL chunk_size(R9), CX \
	CMPQ CX, SI             \
	JNE  decline

TEXT free<>(SB), NOSPLIT|NOFRAME, $0-0
	FREE(const_ByMalloc, ANY_SIZE)

TEXT deleteObject<>(SB), NOSPLIT|NOFRAME, $0-0
	FREE(const_ByNew, ANY_SIZE)

TEXT deleteSizedObject<>(SB), NOSPLIT|NOFRAME, $0-0
	FREE(const_ByNew, SAME_SIZE)

TEXT deleteArray<>(SB), NOSPLIT|NOFRAME, $0-0
	FREE(const_ByNewArray, ANY_SIZE)

TEXT deleteSizedArray<>(SB), NOSPLIT|NOFRAME, $0-0
	FREE(const_ByNewArray, SAME_SIZE)

TEXT realloc<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN
	XORL  DX, DX // realloc has no third argument; this holds the old chunk
	TESTQ DI, DI
	JEQ   allocate
	FIND(const_ByMalloc)
	XORL  AX, AX
	TESTQ SI, SI
	JEQ   release
	MOVQ  R9, DX

allocate:
	ALLOCATE(SI, const_ByMalloc)
	TESTQ   DX, DX
	JEQ     done
	MOVL    chunk_size(DX), CX
	CMPQ    SI, CX
	CMOVQCS SI, CX
	LEAQ    (R10)(DI*1), R8
	LEAQ    (R10)(AX*1), R9

copy:
	SUBQ  $16, CX
	JCS   copyRest
	MOVOU (R8), X1
	MOVOU X1, (R9)
	ADDQ  $16, R8
	ADDQ  $16, R9
	JMP   copy

copyRest:
	MOVOU (R8), X1
	LEAQ  leading<>(SB), R8
	SUBQ  CX, R8
	MOVOU (R8), X2
	PAND  X2, X1
	MOVOU X1, (R9)
	MOVQ  DX, R9
	BEGIN

release:
	RELEASE

done:
	XORL DX, DX
	CLC
	JMP  R11

decline:
	XORL DX, DX
	STC
	JMP  R11

#define EXPORT(routine, field) \
	LEAQ routine<>(SB), AX \
	MOVQ AX, field(DI)

// func findRoutines(r *routines)
TEXT ·findRoutines(SB), NOSPLIT, $0-8
	MOVQ r+0(FP), DI
	EXPORT(malloc, routines_malloc)
	EXPORT(calloc, routines_calloc)
	EXPORT(realloc, routines_realloc)
	EXPORT(free, routines_free)
	EXPORT(newObject, routines_newObject)
	EXPORT(deleteObject, routines_deleteObject)
	EXPORT(deleteSizedObject, routines_deleteSizedObject)
	EXPORT(newArray, routines_newArray)
	EXPORT(deleteArray, routines_deleteArray)
	EXPORT(deleteSizedArray, routines_deleteSizedArray)
	RET
