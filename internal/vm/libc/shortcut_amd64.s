#include "go_asm.h"
#include "textflag.h"

// The routines for a program that has only the machine's shadow.

#define ALSO_CLEAN(host, words, bytes, last, passed)

#include "shortcut_amd64.h"

// func findRoutines(r *routines)
TEXT ·findRoutines(SB), NOSPLIT, $0-8
	MOVQ r+0(FP), DI
	EXPORT_ALL
	RET
