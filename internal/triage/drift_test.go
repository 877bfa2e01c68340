package triage

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"symfuzz/internal/testprog"
)

// neighbours has bugs of one kind close together in one function, one for each letter of neighbourInputs but the last.
const neighbours = `#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
volatile int sink, far = 16;
char *volatile note, *volatile table;
APART void discard(void) {
	free(note);
	sink++;
}
APART int handle(int command) {
	table = calloc(16, 1);
	fprintf(stderr, "%d\n", command);
	if (command == 'a') sink = table[far];
	if (command == 'b') sink += table[far + 1];
	if (command == 'w') table[far + 2] = 1;
	assert(command != 'p');
	assert(command != 'q');
	if (command == 'u') discard();
	return note[0] + sink;
}
int main(void) {
	note = calloc(8, 1);
	sink = handle(getchar());
	return 0;
}
`

const neighbourInputs = "abwpqux"

// neighbourReports returns what AddressSanitizer says of each bug.
func neighbourReports(t *testing.T) (aims []aim) {
	oracle := testprog.Build(t, testprog.Source(t, "prog.c", neighbours), "-O1", "-fsanitize=address")
	for _, input := range strings.Split(strings.TrimSuffix(neighbourInputs, "x"), "") {
		cmd := exec.Command(oracle)
		cmd.Stdin, cmd.Env = strings.NewReader(input), []string{"ASAN_OPTIONS=handle_abort=1"}
		report, _ := cmd.CombinedOutput() // the report says more than the status
		aims = append(aims, aim{input, string(report), input})
	}
	return aims
}

// The edits lie between the functions, so the calls in a report tell how far its lines have moved.
func TestAReportOfAnotherVersionIsExposedByItsOwnBugAlone(t *testing.T) {
	testprog.Slow(t)
	aims := neighbourReports(t)
	for seed := range 12 {
		source, lines := neighbours, rapid.IntRange(0, 12)
		for i, function := range []string{"APART void discard", "APART int handle", "int main"} {
			source = strings.Replace(source, function, strings.Repeat("\n", lines.Example(3*seed+i))+function, 1)
		}
		compiler, level := []string{"gcc", "clang"}[seed%2], fmt.Sprint("-O", seed/2%2)
		t.Run(fmt.Sprint(seed, compiler, level), func(t *testing.T) {
			checkAims(t, testprog.BuildWith(t, compiler, testprog.Source(t, "prog.c", source), level), neighbourInputs, aims)
		})
	}
}

func TestReportsThatSayLessOfTheLine(t *testing.T) {
	const overflow = "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x602000000020\n"
	const read, write, caller = "READ of size 1 at 0x602000000020\n", "WRITE of size 1 at 0x602000000020\n", "#1 0x2 in main prog.c:24\n"
	const freed = "==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x602000000020\n#0 0x1 in handle (/gone+0x1)\n#1 0x2 in main (/gone+0x2)\n" +
		"freed by thread T0 here:\n#0 0x3 in free (/gone+0x3)\n#1 0x4 in discard (/gone+0x4)\n#2 0x5 in main (/gone+0x5)\n"
	checkAims(t, testprog.Build(t, testprog.Source(t, "prog.c", neighbours), "-O1"), neighbourInputs, []aim{
		{"a line that makes no access", overflow + read + "#0 0x1 in handle prog.c:13\n" + caller, "a"},
		{"a line that makes no write", overflow + write + "#0 0x1 in handle prog.c:14\n" + caller, "w"},
		{"no call bears the line out", overflow + read + "#0 0x1 in handle prog.c:15\n", "ab"},
		{"a line outside the function", overflow + read + "#0 0x1 in handle prog.c:900\n", "ab"},
		{"no line", overflow + write + "#0 0x1 in handle+0x10 (prog:arm64+0x1)\n", "w"},
		{"a caller that has gone", overflow + read + "#0 0x1 in handle prog.c:14\n#1 0x2 in discard prog.c:9\n#2 0x3 in main prog.c:24\n", "ab"},
		{"the other assertion's line", "prog: prog.c:17: handle: Assertion `command != 'q'' failed.\n", "q"},
		{"the free's stack lacks the function of the use", freed, "u"},
	})
}

func TestAnAccessThatWasMovedAheadOfTheReportedOneIsTheSameBug(t *testing.T) {
	// The assembly fixes the order that an optimizer may choose.
	path := testprog.Build(t, testprog.Source(t, "prog.s", `.file 1 "prog.c"
.globl main
.type main, @function
main:
.loc 1 2
push %rax
call getchar@PLT
xor %edx, %edx
lea -97(%rax), %ecx
cmp $1, %ecx
jb 1f
.loc 1 7
mov (%rcx), %ecx
1:
.loc 1 5
mov 8(%rdx), %ecx
.loc 1 4
mov (%rdx), %eax
pop %rdx
ret
.size main, .-main
.section .note.GNU-stack, "", @progbits
`))
	checkAims(t, path, "ab", []aim{{"hoisted", "prog.c:4:1: warning: null pointer dereference\n", "a"}})
}

func TestUndefinedBehaviourShowsInABuildThatTraps(t *testing.T) {
	aims := recordedAims(t, map[string]string{"ubsan-wrap.txt": "i"})
	for _, compiler := range []string{"gcc", "clang"} {
		path := testprog.BuildWith(t, compiler, fixtures+"shelf.c", "-w", "-pthread", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")
		checkAims(t, path, "idx", aims)
	}
}
