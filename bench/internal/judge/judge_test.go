package judge

import (
	"slices"
	"testing"

	"symfuzz/internal/testprog"
)

// Each byte of the input is a command. The lines are fixed: the tests name them.
const commands = `#include <stdio.h>
#include <stdlib.h>
char *block; volatile int sink, far = 8;
static inline void peek(void) { sink = block[far]; }
__attribute__((noinline)) void direct(void) { peek(); sink++; }
__attribute__((noinline)) void indirect(void) { direct(); sink++; }
__attribute__((noinline)) void print(void) { sprintf(block, "%d", sink + 123456789); sink++; }
__attribute__((noinline)) void divide(void) { sink = far / sink; }
__attribute__((noinline)) void release(void) {
	free(block);
	far = 0;
}
int main(int argc, char **argv) {
	FILE *in = argc > 1 ? fopen(argv[1], "r") : stdin;
	block = malloc(8);
	for (int c; (c = getc(in)) != EOF;) {
		if (c == 'a')
			sink = 0;
		if (c == 'b')
			far = 8;
		if (c == 'd') direct();
		if (c == 'i') indirect();
		if (c == 'p') print();
		if (c == '/') divide();
		if (c == 'f') release();
		while (c == 'l') sink++;
	}
}
`

func TestCheckersAgreeOnWhichBugAnInputShows(t *testing.T) {
	testprog.Slow(t)
	source := testprog.Source(t, "commands.c", commands)
	testprog.Tool(t, "llvm-symbolizer")
	testprog.Tool(t, "valgrind")
	checkers := map[string]Checker{
		"gcc":      NewSanitizer(Command{testprog.Build(t, source, "-O2", "-fsanitize=address"), "@@"}),
		"clang":    NewSanitizer(Command{testprog.BuildWith(t, "clang", source, "-O1", "-fsanitize=address", "-fno-omit-frame-pointer")}),
		"valgrind": Valgrind{testprog.Build(t, source, "-O2"), "@@"},
	}
	overflow, peek := []string{HeapOverflow}, Frame{"peek", "commands.c", 4}
	rules := map[string]Rule{
		"read":        {Kinds: overflow, Access: Read, Site: peek},
		"deep read":   {Kinds: overflow, Access: Read, Site: peek, Callers: []string{"direct", "indirect"}},
		"stale read":  {Kinds: []string{UseAfterFree}, Site: peek},
		"print":       {Kinds: overflow, Access: Write, Site: Frame{"print", "commands.c", 7}, Inside: "sprintf"},
		"division":    {Kinds: []string{FPE}, Site: Frame{Function: "divide"}},
		"wrong line":  {Kinds: overflow, Site: Frame{"peek", "commands.c", 5}},
		"outer frame": {Kinds: overflow, Site: Frame{"direct", "commands.c", 5}},
		"wrong way":   {Kinds: overflow, Access: Write, Site: peek},
		"gap":         {Kinds: overflow, Site: peek, Callers: []string{"indirect"}},
	}
	for input, want := range map[string][]string{
		"ab": nil, "d": {"read"}, "ip": {"deep read", "read"}, "fd": {"stale read"}, "p": {"print"}, "/": {"division"},
	} {
		for name, checker := range checkers {
			if name == "valgrind" && input == "p" {
				continue // it sees the write deep inside the C library
			}
			fault, err := checker.Check(t.Context(), testprog.Source(t, "input", input))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for bug, rule := range rules {
				if rule.Matches(fault) {
					got = append(got, bug)
				}
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("%s on %q: matched %q, want %q; the fault is %+v", name, input, got, want, fault)
			}
		}
	}
}

func TestTracerFollowsRoutesInOrder(t *testing.T) {
	testprog.Slow(t)
	source := testprog.Source(t, "commands.c", commands)
	a, b := Site{File: "commands.c", Line: 18}, Site{File: "commands.c", Line: 20}
	routes := []Route{{a}, {a, b}, {b, a}, {{Function: "divide"}}, {{File: "commands.c", Line: 11, Entry: true}}}
	for _, flags := range [][]string{{"-O0", "-no-pie"}, {"-O2"}} {
		tracer := NewTracer(Command{testprog.Build(t, source, flags...), "@@"})
		for input, want := range map[string][]bool{
			"":    {false, false, false, false, false},
			"ab":  {true, true, false, false, false},
			"baf": {true, false, true, false, true},
			"/a":  {false, false, false, true, false}, // dies of SIGFPE
			"alb": {true, false, false, false, false}, // never ends
		} {
			got, err := tracer.Follows(testprog.Source(t, "input", input), routes)
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%v on %q: got %v, %v, want %v", flags, input, got, err, want)
			}
		}
		if _, err := tracer.Follows(source, []Route{{{File: "commands.c", Line: 2}}}); err == nil {
			t.Error("a line with no code was accepted")
		}
	}
}

func FuzzReports(f *testing.F) {
	f.Add("==1==ERROR: AddressSanitizer: attempting double-free on 0x1\n    #0 0x12  (/bin/p+0x12)\n\n    #0 0x13  (/bin/p+0x13)\n")
	f.Add("<valgrindoutput><error><kind>InvalidRead</kind><stack><frame><fn>f</fn><line>3</line></frame></stack></error>")
	f.Add("==1== Invalid read of size 1\n==1==    at 0x12: f (p.c:3)\n==1==  Address 0x1\n==1==    at 0x13: malloc (in /v.so)\n")
	f.Fuzz(func(t *testing.T, text string) {
		if fault, places := parseSanitizer(text); fault == nil && places != nil {
			t.Errorf("a stack %v without a fault", places)
		}
		var log valgrindLog
		if _, err := log.Write([]byte(text)); err != nil {
			t.Error(err)
		}
		if fault := log.firstError(); fault != nil && len(fault.Stack) == 0 {
			t.Errorf("the error %q has no stack", fault.Message)
		}
		Rule{Kinds: []string{SEGV}, Inside: "f", Callers: []string{"g"}}.Matches(parseValgrind([]byte(text)))
	})
}
