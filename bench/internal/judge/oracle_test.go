package judge

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

// Each byte of the input is a command. The program insists on an extension, and on an output file that is new.
const mistakes = `#include <stdio.h>
#include <stdlib.h>
#include <string.h>
char *block; volatile int sink;
void make(void) { block = malloc(8); }
void release(void) { free(block); }
void peek_far(void) { sink = block[8]; }
void peek(void) { if (block[0]) sink++; }
void lose(void) { for (int i = 0; i < 9; i++) sink = !malloc(99); }
void quit(void) { abort(); }
int main(int argc, char **argv) {
	FILE *in = fopen(argv[1] + strlen("--in="), "r");
	if (!strstr(argv[1], ".cmd") || !fopen(argv[2], "wx")) return 0;
	fputs("heap-buffer-overflow in peek", stderr);
	make();
	for (int c; (c = getc(in)) != EOF;) {
		if (c == 'f') release();
		if (c == 'o') peek_far();
		if (c == 'p') peek();
		if (c == 'l') lose();
		if (c == 'q') quit();
		if (c == 'h') sink = !malloc(1L << 50);
	}
}
`

func TestPatternsMatchOnlyTheFirstErrorAndItsOwnStack(t *testing.T) {
	testprog.Slow(t)
	source := testprog.Source(t, "mistakes.c", mistakes)
	testprog.Tool(t, "llvm-symbolizer")
	asan := testprog.Build(t, source, "-fsanitize=address")
	script := testprog.Source(t, "judge", fmt.Sprintf("#!/bin/sh\n%s %s \"$@\"\n", testprog.Tool(t, "valgrind"), testprog.Build(t, source)))
	if err := os.Chmod(script, 0o755); err != nil {
		t.Fatal(err)
	}
	oracle := func(program string, leaks bool) Oracle {
		return NewOracle(Command{program, "--in=@@.cmd", "out"}, leaks)
	}
	oracles := map[string]Oracle{
		"asan": oracle(asan, false), "asan with leaks": oracle(asan, true), "valgrind": oracle(script, false),
		"lsan": oracle(testprog.Build(t, source, "-fsanitize=leak"), true),
		"msan": oracle(testprog.BuildWith(t, "clang", source, "-fsanitize=memory"), false),
	}
	kinds := []string{"heap-buffer-(under|over)flow", "use-after-free", "double-free", "Direct leak", "ABRT", "uninitiali[sz]ed", "Invalid read"}
	for _, c := range []struct{ oracle, input, want string }{
		{"asan", "h", ""},
		{"asan", "o", "heap-buffer-(under|over)flow in peek_far"},
		{"asan", "fpo", "use-after-free in peek"},
		{"asan", "ff", "double-free in release"},
		{"asan", "q", "ABRT in quit"},
		{"asan", "l", ""},
		{"asan with leaks", "l", "Direct leak in lose"},
		{"asan with leaks", "lo", "heap-buffer-(under|over)flow in peek_far"},
		{"lsan", "l", "Direct leak in lose"},
		{"lsan", "", ""},
		{"msan", "p", "uninitiali[sz]ed in peek"},
		{"valgrind", "l", ""},
		{"valgrind", "po", "uninitiali[sz]ed in peek"},
		{"valgrind", "fpo", "Invalid read in peek"},
		{"valgrind", "q", "ABRT in quit"},
	} {
		fault, err := oracles[c.oracle].Check(t.Context(), testprog.Source(t, "input.cmd", c.input))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, kind := range kinds {
			for _, function := range []string{"make", "release", "peek", "peek_far", "lose", "quit"} {
				pattern, err := NewPattern(kind, function)
				if err != nil {
					t.Fatal(err)
				}
				if pattern.Matches(fault) {
					got = append(got, kind+" in "+function)
				}
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s on %q: matched %q, want %q; the fault is %+v", c.oracle, c.input, got, c.want, fault)
		}
	}
}

func TestPatternCanNameFrames(t *testing.T) {
	fault := &Fault{Message: "SEGV on unknown address\nWRITE", Stack: []Frame{{"get<int>(char*)", "parse.c", 1}, {"ns::load", "parse.c", 2}, {"main", "main.c", 3}}}
	for function, want := range map[string]bool{
		"get": true, "load": true, "oad": false, "parse": false, "put|main": true,
		`#0 \S+ in get`: true, `#0 \S+ in main`: false, `load .*\n.* main`: true, `get.*\n.* main`: false,
	} {
		if pattern, err := NewPattern("SEGV.*WRITE", function); err != nil || pattern.Matches(fault) != want {
			t.Errorf("%s: got %t, %v", function, !want, err)
		}
	}
}

func TestValgrindsLinesAreFoundInAFlood(t *testing.T) {
	var log valgrindLog
	for _, piece := range []string{
		"==7== Memcheck\n==7== \n", strings.Repeat("noise\n", 2*maxLines), strings.Repeat("x", 2*maxLineLength), "==7== Invalid wr", "ite of size 4\n",
		"==7==    at 0x1A: a::(anonymous namespace)::put(char (*) [2]) (put.cc:3)\n==7==    by 0x1B: ??? (in /lib/get.so)\n",
	} {
		fmt.Fprint(&log, piece)
	}
	want := []Frame{{Function: "a::(anonymous namespace)::put(char (*) [2])"}, {Function: "???"}}
	if got := log.firstError(); got == nil || got.Message != "Invalid write of size 4\n" || !slices.Equal(got.Stack, want) {
		t.Errorf("got %+v, want a write at %v", got, want)
	}
}
