package rootcause_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/rootcause"
	"symfuzz/internal/testprog"
	"symfuzz/internal/triage"
)

const prelude = `#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
unsigned char in[32];
volatile int sink;
#define KEEP __attribute__((noinline))
`

// explained returns the first finding of an input.
func explained(t *testing.T, binary, input string) *finding.Finding {
	t.Helper()
	prog, err := program.Load(binary, nil)
	if err != nil {
		t.Fatal(err)
	}
	config := finding.Command{Program: prog, Args: []string{"prog"}}.Machine("")
	examiner, err := triage.NewExaminer(config, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer examiner.Close()
	findings, _ := examiner.Examine([]byte(input))
	if findings == nil {
		t.Fatalf("%q has no finding", input)
	}
	analyzer := rootcause.New(config, new(finding.Sources))
	defer analyzer.Close()
	analyzer.Explain(findings[0], []byte(input))
	return findings[0]
}

func builds(t *testing.T, source string, test func(t *testing.T, binary string, optimized bool)) {
	testprog.Slow(t)
	path := testprog.Source(t, "prog.c", prelude+source)
	for _, build := range []string{"gcc -O0", "gcc -O2", "gcc -O2 -gdwarf-4", "clang -O0", "clang -O2"} {
		t.Run(build, func(t *testing.T) {
			words := strings.Fields(build)
			test(t, testprog.BuildWith(t, words[0], path, append(words[1:], "-w", "-fno-builtin-memcpy")...), words[1] != "-O0")
		})
	}
}

func TestCause(t *testing.T) {
	cases := []struct{ code, input, want string }{
		{"ints[(in[4] | in[5] << 8) + 2] = 1", "...\x07\x00", "the index is input bytes 4-5, little-endian, plus 2, which comes to 9"},
		{"sink = bytes[in[1] << 8 | in[2]]", "\x00\x09", "the index is input bytes 1-2, big-endian, which comes to 9"},
		{"bytes[in[1] % 12] = 0", "\x15", "the index is input byte 1, modulo 12, which comes to 9"},
		{"sink = ints[(signed char)in[1]]", "\xff", "the index is input byte 1, signed, which comes to -1"},
		{"bytes[in[1] >> 4] = 0", "\x93", "the index is input byte 1, divided by 16, which comes to 9"},
		{"bytes[atoi(in + 1) - 3] = 0", "12", "the index is the decimal number at input bytes 1-2, minus 3, which comes to 9"},
		{"bytes[in[1] * in[3]] = 0", "\x03.\x03", "the index is input byte 1, times input byte 3, which comes to 9"},
		{"bytes[(in[1] ^ in[3] * 7) & 15] = 0", "\x0e.\x01", "the index is computed from input bytes 1, 3, which comes to 9"},
		{"static const char step[256] = {['q'] = 9}; bytes[step[in[1]]] = 0", "q", "the index is computed from input byte 1, which comes to 9"},
		{"bytes[(in[1] - 48) * 3 + in[3] - 48] = 0", "2.3", "times 3, plus input byte 3, minus 192, which comes to 9"},
		{"sink = global[in[1]]", "\x08", "the index is input byte 1, which comes to 8"},
		{"sink = ints[*(unsigned *)(in + 4)]", "...\x00\x00\x00\x70", "the index is input bytes 4-7, little-endian, which comes to 1879048192"},
		{"memcpy(bytes, in, in[1] * 2); sink = bytes[sink]", "\x05", "the length is input byte 1, times 2, which comes to 10"},
		{"bytes = malloc(in[1] + 1); bytes[20] = 0", "\x10", "the object's size is input byte 1, plus 1, which comes to 17"},
		{"sink /= in[1] - 48", "0", "the divisor is input byte 1, minus 48, which comes to 0"},
		{"free(bytes); if (in[1] == 'x') sink = *bytes", "x", "finds that input byte 1 is 'x'"},
	}
	source := "volatile int global[8], next[8];\n"
	for i, c := range cases {
		source += fmt.Sprintf("KEEP void case%d(void) { volatile int *volatile ints = malloc(32); volatile char *volatile bytes = malloc(8); %s; }\n", i, c.code)
	}
	source += "int main(void) { read(0, in, 31);\n"
	for i := range cases {
		source += fmt.Sprintf("if (*in == %d) case%d();\n", i, i)
	}
	builds(t, source+"}", func(t *testing.T, binary string, _ bool) {
		for i, c := range cases {
			if got := explained(t, binary, string(rune(i))+c.input).Cause; !strings.HasSuffix(got, c.want) {
				t.Errorf("%s: %q, want %q", c.code, got, c.want)
			}
		}
	})
}

const records = `enum colour { RED, GREEN };
struct cell { short x; unsigned flag : 3; int delta : 5; enum colour colour; struct cell *next; };
static int limit = -7;
static inline __attribute__((always_inline)) int peek(struct cell *cell, int depth) {
    return cell->next->next->x + cell->delta + cell->flag + cell->colour + limit + depth; /* sink "in" */
}
KEEP int walk(struct cell *cell, const char *name, double scale, char letter) {
    sink = letter + *name + scale;
    return peek(cell, sink) + 1;
}
KEEP int outer(int first, unsigned long second, struct cell *cell) {
    int result = walk(cell, (char *)in, first / 2.0, in[0]);
    return result + second;
}
int main(void) {
    static struct cell cell = { 3, 5, -2, GREEN };
    sink = read(0, in, 31);
    limit -= in[31];
    return outer(sink, -sink, &cell) + 1;
}
`

// TestValues compares each argument that GDB can tell in a native run, addresses aside.
func TestValues(t *testing.T) {
	address := regexp.MustCompile(`0x[0-9a-f]+( <[^>]+>)?`)
	builds(t, records, func(t *testing.T, binary string, optimized bool) {
		input := testprog.Source(t, "input", "abc")
		trace, err := exec.Command(testprog.Tool(t, "gdb"), "-nx", "-batch", "-ex", "set print entry-values no", "-ex", "run < "+input, "-ex", "bt", binary).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, trace)
		}
		f, compared := explained(t, binary, "abc"), 0
		for i, m := range regexp.MustCompile(`(?m)^#\d.*? \((.*)\) at`).FindAllStringSubmatch(address.ReplaceAllString(string(trace), "ADDRESS"), -1) {
			for argument := range strings.SplitSeq(m[1], ", ") {
				name, want, _ := strings.Cut(argument, "=")
				if want == "" || want == "<optimized out>" {
					continue
				}
				if compared++; f.Stack[i].Values == nil || !slices.ContainsFunc(f.Stack[i].Values.Arguments, func(v program.Value) bool {
					return strings.TrimSuffix(v.Name, "@entry") == name && address.ReplaceAllString(v.Text, "ADDRESS") == want
				}) {
					t.Errorf("frame %d has %v, and GDB %s", i, f.Stack[i].Values, argument)
				}
			}
		}
		if compared < 4 {
			t.Errorf("GDB tells too little:\n%s", trace)
		}
		const want = "[{cell->next 0x0} {cell->delta -2} {cell->flag 5} {cell->colour GREEN} {limit -7} {depth 195}]"
		if got := fmt.Sprint(f.Stack[0].Values.Variables); got != want && (!optimized || !strings.Contains(got, "{limit -7}")) {
			t.Errorf("the line's variables are %s", got)
		}
	})
}
