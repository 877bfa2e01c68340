// The common cases of the string functions, with no exit to Go: short, and with a clean
// shadow. They decline before writing anything, so that Go can report what is wrong.
// They may load past the end of a string, but the result depends only on the bytes
// that they check. R8 and R9 hold the host addresses of the first two arguments,
// R10 holds a length once it is known, and X0 is zero.
//
// The file that includes this one defines ALSO_CLEAN, a further test of the R10 bytes at a host address.

#define HOST(arg, host) \
	CMPQ arg, $const_guestLimit \
	JCC  decline                \
	LEAQ (R10)(arg*1), host

#define BEGIN1 \
	HOST(DI, R8) \
	PXOR X0, X0

#define BEGIN2 \
	BEGIN1 \
	HOST(SI, R9)

// LENGTH takes the length from an argument.
#define LENGTH(arg) \
	CMPQ arg, $const_shortcutSize \
	JHI  decline                  \
	MOVQ arg, R10

#define END \
done:       \
	CLC     \
	JMP R11 \
decline:    \
	STC     \
	JMP R11

// CLEAN declines unless the shadow of the R10 bytes at host is zero. It clobbers AX, CX, X1 and X2.
#define CLEAN(host, long, next, dirty, clean) \
	XORL     AX, AX                           \
long:                                         \
	LEAQ     64(AX), CX                       \
	CMPQ     CX, R10                          \
	JCC      next                             \
	MOVOU    const_shadowOffset(host)(AX*1), X1 \
	MOVOU    (const_shadowOffset+16)(host)(AX*1), X2 \
	POR      X2, X1                           \
	MOVOU    (const_shadowOffset+32)(host)(AX*1), X2 \
	POR      X2, X1                           \
	MOVOU    (const_shadowOffset+48)(host)(AX*1), X2 \
	POR      X2, X1                           \
	MOVQ     CX, AX                           \
	PCMPEQB  X0, X1                           \
	PMOVMSKB X1, CX                           \
	CMPL     CX, $0xffff                      \
	JEQ      long                             \
	JMP      decline                          \
next:                                         \
	MOVOU    const_shadowOffset(host)(AX*1), X1 \
	PCMPEQB  X0, X1                           \
	PMOVMSKB X1, CX                           \
	XORL     $0xffff, CX                      \
	JNE      dirty                            \
	ADDQ     $16, AX                          \
	CMPQ     AX, R10                          \
	JCS      next                             \
	JMP      clean                            \
dirty:                                        \
	BSFL     CX, CX                           \
	ADDQ     CX, AX                           \
	CMPQ     AX, R10                          \
	JCS      decline                          \
clean:

#define CLEAN_FIRST \
	CLEAN(R8, long1, next1, dirty1, clean1) \
	ALSO_CLEAN(R8, words1, bytes1, last1, passed1)

#define CLEAN_SECOND \
	CLEAN(R9, long2, next2, dirty2, clean2) \
	ALSO_CLEAN(R9, words2, bytes2, last2, passed2)

// SCAN leaves in AX the first offset at which match sets a byte of X1. If there is
// none below limit, it goes to exhausted, or ends with a larger offset. It clobbers CX.
#define SCAN(match, limit, exhausted, again, found) \
	XORL     AX, AX    \
again:                 \
	match              \
	PMOVMSKB X1, CX    \
	TESTL    CX, CX    \
	JNE      found     \
	ADDQ     $16, AX   \
	CMPQ     AX, limit \
	JCS      again     \
	JMP      exhausted \
found:                 \
	BSFL     CX, CX    \
	ADDQ     CX, AX

// SCAN_UP_TO is SCAN within n bytes. It leaves the offset, at most n, in X5, and how many bytes that took in R10.
#define SCAN_UP_TO(match, n) \
	MOVL    $const_shortcutSize, R10 \
	CMPQ    n, R10                 \
	CMOVQCS n, R10                 \
	SCAN(match, R10, exhausted, again, found) \
	JMP     bounded                \
exhausted:                         \
	CMPQ    n, R10                 \
	JHI     decline                \
bounded:                           \
	LEAQ    1(AX), R10             \
	CMPQ    AX, n                  \
	CMOVQCC n, AX                  \
	CMOVQCC n, R10                 \
	MOVQ    AX, X5

// SCAN_STRING is SCAN to a match that must come. It leaves in R10 the offset after it.
#define SCAN_STRING(match) \
	SCAN(match, $const_shortcutSize, decline, again, found) \
	LEAQ 1(AX), R10

#define IS_END(host) \
	MOVOU   (host)(AX*1), X1 \
	PCMPEQB X0, X1

#define FIRST_ENDS IS_END(R8)
#define SECOND_ENDS IS_END(R9)

#define IS_WANTED \
	MOVOU   (R8)(AX*1), X1 \
	PCMPEQB X4, X1

#define IS_WANTED_OR_END \
	MOVOU   (R8)(AX*1), X2 \
	MOVO    X2, X1         \
	PXOR    X4, X1         \
	PMINUB  X2, X1         \
	PCMPEQB X0, X1

#define DIFFERS \
	MOVOU   (R8)(AX*1), X2 \
	MOVOU   (R9)(AX*1), X1 \
	PCMPEQB X2, X1         \
	PCMPEQB X0, X1

#define DIFFERS_OR_ENDS \
	MOVOU   (R8)(AX*1), X2 \
	MOVOU   (R9)(AX*1), X1 \
	PCMPEQB X2, X1         \
	PMINUB  X2, X1         \
	PCMPEQB X0, X1

// WANTED fills X4 with the second argument's byte.
#define WANTED \
	MOVL      SI, X4 \
	PUNPCKLBW X4, X4 \
	PSHUFLW   $0, X4, X4 \
	PSHUFD    $0, X4, X4

// DIFFERENCE returns that of the bytes at offset AX.
#define DIFFERENCE \
	MOVBLZX (R9)(AX*1), CX \
	MOVBLZX (R8)(AX*1), AX \
	SUBL    CX, AX

// COPY moves R10 bytes from R9 to R8. Up to 32 may overlap in any way, and more if they move down.
#define COPY \
	CMPQ    R10, $16           \
	JCC     from16             \
	CMPQ    R10, $8            \
	JCC     from8              \
	CMPQ    R10, $4            \
	JCC     from4              \
	TESTQ   R10, R10           \
	JEQ     copied             \
	MOVBLZX (R9), AX           \
	MOVBLZX -1(R9)(R10*1), CX  \
	CMPQ    R10, $3            \
	JNE     ends               \
	MOVWLZX (R9), AX           \
	MOVW    AX, (R8)           \
ends:                          \
	MOVB    AX, (R8)           \
	MOVB    CX, -1(R8)(R10*1)  \
	JMP     copied             \
from4:                         \
	MOVL    (R9), AX           \
	MOVL    -4(R9)(R10*1), CX  \
	MOVL    AX, (R8)           \
	MOVL    CX, -4(R8)(R10*1)  \
	JMP     copied             \
from8:                         \
	MOVQ    (R9), AX           \
	MOVQ    -8(R9)(R10*1), CX  \
	MOVQ    AX, (R8)           \
	MOVQ    CX, -8(R8)(R10*1)  \
	JMP     copied             \
from16:                        \
	MOVOU   -16(R9)(R10*1), X2 \
	LEAQ    -16(R10), CX       \
	XORL    AX, AX             \
block:                         \
	MOVOU   (R9)(AX*1), X1     \
	MOVOU   X1, (R8)(AX*1)     \
	ADDQ    $16, AX            \
	CMPQ    AX, CX             \
	JCS     block              \
	MOVOU   X2, (R8)(CX*1)     \
copied:

// COPY_APART is COPY with its checks. It leaves ranges that overlap to Go.
#define COPY_APART \
	MOVQ R8, AX  \
	SUBQ R9, AX  \
	CMPQ AX, R10 \
	JCS  decline \
	NEGQ AX      \
	CMPQ AX, R10 \
	JCS  decline \
	CLEAN_FIRST  \
	CLEAN_SECOND \
	COPY

TEXT memmove<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	LENGTH(DX)
	CMPQ DX, $32
	JLS  movable
	MOVQ DI, AX
	SUBQ SI, AX
	CMPQ AX, DX
	JCS  decline

movable:
	CLEAN_FIRST
	CLEAN_SECOND
	COPY
	MOVQ DI, AX
	END

TEXT memcpy<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	LENGTH(DX)
	COPY_APART
	MOVQ DI, AX
	END

TEXT mempcpy<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	LENGTH(DX)
	COPY_APART
	LEAQ (DI)(DX*1), AX
	END

TEXT memset<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN1
	LENGTH(DX)
	CLEAN_FIRST
	MOVQ DI, AX
	WANTED
	CMPQ R10, $16
	JCC  wide
	CMPQ R10, $4
	JCS  narrow
	MOVL X4, (R8)
	MOVL X4, -4(R8)(R10*1)
	CMPQ R10, $8
	JCS  done
	MOVQ X4, (R8)
	MOVQ X4, -8(R8)(R10*1)
	JMP  done

narrow:
	SUBQ $1, R10
	JCS  done
	MOVB SI, (R8)(R10*1)
	JMP  narrow

long:
	MOVOU X4, -16(R8)(R10*1)
	MOVOU X4, -32(R8)(R10*1)
	MOVOU X4, -48(R8)(R10*1)
	MOVOU X4, -64(R8)(R10*1)
	SUBQ  $64, R10

wide:
	CMPQ  R10, $80
	JCC   long
	MOVOU X4, (R8)

block:
	MOVOU X4, -16(R8)(R10*1)
	SUBQ  $16, R10
	CMPQ  R10, $16
	JHI   block
	END

TEXT memcmp<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	LENGTH(DX)
	CLEAN_FIRST
	CLEAN_SECOND
	SCAN(DIFFERS, R10, equal, again, found)
	CMPQ AX, R10
	JCC  equal
	DIFFERENCE
	JMP  done

equal:
	XORL AX, AX
	END

TEXT memchr<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN1
	WANTED
	SCAN_UP_TO(IS_WANTED, DX)
	CLEAN_FIRST
	MOVQ X5, CX
	XORL AX, AX
	CMPQ CX, DX
	JCC  done
	LEAQ (DI)(CX*1), AX
	END

TEXT strlen<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN1
	SCAN_STRING(FIRST_ENDS)
	CLEAN_FIRST
	LEAQ -1(R10), AX
	END

TEXT strnlen<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN1
	SCAN_UP_TO(FIRST_ENDS, SI)
	CLEAN_FIRST
	MOVQ X5, AX
	END

#define FIND_CHARACTER \
	BEGIN1                        \
	WANTED                        \
	SCAN_STRING(IS_WANTED_OR_END) \
	CLEAN_FIRST                   \
	LEAQ -1(DI)(R10*1), AX

TEXT strchrnul<>(SB), NOSPLIT|NOFRAME, $0-0
	FIND_CHARACTER
	END

TEXT strchr<>(SB), NOSPLIT|NOFRAME, $0-0
	FIND_CHARACTER
	XORL    CX, CX
	CMPB    SI, -1(R8)(R10*1)
	CMOVQNE CX, AX
	END

TEXT strcmp<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	SCAN_STRING(DIFFERS_OR_ENDS)
	CLEAN_FIRST
	CLEAN_SECOND
	LEAQ -1(R10), AX
	DIFFERENCE
	END

TEXT strncmp<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	SCAN_UP_TO(DIFFERS_OR_ENDS, DX)
	CLEAN_FIRST
	CLEAN_SECOND
	MOVQ X5, AX
	CMPQ AX, DX
	JCC  equal
	DIFFERENCE
	JMP  done

equal:
	XORL AX, AX
	END

#define COPY_STRING \
	SCAN_STRING(SECOND_ENDS) \
	COPY_APART

TEXT strcpy<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	COPY_STRING
	MOVQ DI, AX
	END

TEXT stpcpy<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	COPY_STRING
	LEAQ -1(DI)(R10*1), AX
	END

TEXT strcat<>(SB), NOSPLIT|NOFRAME, $0-0
	BEGIN2
	SCAN(FIRST_ENDS, $const_shortcutSize, decline, again0, found0)
	LEAQ 1(AX), R10
	CLEAN(R8, long0, next0, dirty0, clean0)
	ALSO_CLEAN(R8, words0, bytes0, last0, passed0)
	LEAQ -1(R8)(R10*1), R8
	COPY_STRING
	MOVQ DI, AX
	END

#define EXPORT(routine, field) \
	LEAQ routine<>(SB), AX \
	MOVQ AX, field(DI)

// EXPORT_ALL fills in the routines at DI.
#define EXPORT_ALL \
	EXPORT(memcpy, routines_memcpy) \
	EXPORT(memmove, routines_memmove) \
	EXPORT(mempcpy, routines_mempcpy) \
	EXPORT(memset, routines_memset) \
	EXPORT(memcmp, routines_memcmp) \
	EXPORT(memchr, routines_memchr) \
	EXPORT(strlen, routines_strlen) \
	EXPORT(strnlen, routines_strnlen) \
	EXPORT(strchr, routines_strchr) \
	EXPORT(strchrnul, routines_strchrnul) \
	EXPORT(strcmp, routines_strcmp) \
	EXPORT(strncmp, routines_strncmp) \
	EXPORT(strcpy, routines_strcpy) \
	EXPORT(stpcpy, routines_stpcpy) \
	EXPORT(strcat, routines_strcat)
