// Package oracle_test compares the machine's checks with the sanitizers and Valgrind, on generated programs.
package oracle_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// testCase is a function of one number, with a value for which it is correct and perhaps one for which it is not.
type testCase struct {
	class     string // what it tries, for the list of misses
	outside   string // declarations at file scope. In both, @ stands for the case's number.
	body      string
	good, bad int64
	isCorrect bool // for every value
	usesUnset bool // so that Valgrind is its oracle
}

type generator struct {
	*rand.Rand
	cpp bool
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) between(low, high int) int { return low + g.IntN(high-low+1) }

// generate gives each family of cases a fixed share.
func generate(seed uint64, cpp bool, count int) (cases []testCase) {
	stream := uint64(5) // each language has cases of its own
	if cpp {
		stream = 4
	}
	g := generator{rand.New(rand.NewPCG(seed, stream)), cpp}
	families := []func() testCase{
		g.bounds, g.bounds, g.bounds, g.bounds, g.bounds, g.bounds, g.libraryBounds, g.libraryBounds, g.lifetime, g.unset, g.idiom, g.idiom,
	}
	for i := range count {
		cases = append(cases, families[i%len(families)]())
	}
	return cases
}

const prelude = `#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __cplusplus
#include <algorithm>
#include <array>
#include <string>
#include <vector>
#endif
#define APART __attribute__((noinline))
struct pair { int key, value; };
struct triple { long key, value, rest; };
static volatile long sink;
static char plenty[4096];
APART static void keep(const void *p) { __asm__ volatile("" :: "r"(p) : "memory"); }
APART static void use(long value) { sink = value; }
APART static void scrub(void) { char junk[8192]; memset(junk, 0, sizeof junk); keep(junk); }
`

// driver runs the case that the input names. With an argument it runs many, each in a process of its own, for the oracles.
const driver = `int main(int argc, char **argv) {
	long input[2];
	memset(plenty, 'x', sizeof plenty - 1);
	while (read(0, input, sizeof input) == sizeof input) {
		if (argc == 1 || fork() == 0) {
			cases[input[0]](input[1]);
			scrub();
			exit(0);
		}
		wait(0);
		fprintf(stderr, "%s\n", "` + endOfRun + `");
	}
	return 0;
}
`

const endOfRun = "-- end of run --"

func source(cases []testCase) string {
	var text, table strings.Builder
	text.WriteString(prelude)
	for i, c := range cases {
		function := fmt.Sprintf("\n// %s\n%s\nAPART static void case@(long v) {\n%s\n}\n", c.class, c.outside, c.body)
		text.WriteString(strings.ReplaceAll(function, "@", fmt.Sprint(i)))
		fmt.Fprintf(&table, "case%d, ", i)
	}
	return text.String() + "static void (*const volatile cases[])(long) = {" + table.String() + "};\n" + driver
}

// trial is one run of a case.
type trial struct {
	number int
	value  int64
	faulty bool
}

func trials(cases []testCase, wanted func(testCase) bool) (all []trial) {
	for i, c := range cases {
		if all = append(all, trial{i, c.good, false}); !c.isCorrect {
			all = append(all, trial{i, c.bad, true})
		}
	}
	return slices.DeleteFunc(all, func(t trial) bool { return !wanted(cases[t.number]) })
}

func (t trial) input() []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(t.number)), uint64(t.value))
}
