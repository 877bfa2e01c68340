package vm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

const comparing = `
#include <string.h>
#include <unistd.h>
static struct { unsigned magic; unsigned short kind; char word[10]; long depth; } in;
volatile int sink;
const char *volatile keyword = "open";
__attribute__((noinline)) static void descend(long depth) {
	volatile char room[100];
	room[0] = 0;
	if (depth > 0) descend(depth - 1);
	sink = room[0];
}
int main(void) {
	read(0, &in, sizeof in);
	if (in.magic == 0x12345678) sink = 1;
	for (volatile int i = 0; i < 10000; i++)
		if (in.kind == 0x4321 + i) sink = 2;
	if (strcmp(in.word, keyword) == 0) sink = 3;
	descend(in.depth);
	return 0;
}`

func loggedComparisons(m *vm.Machine) (lines []string) {
	for _, c := range m.Comparisons() {
		if m.ComparisonSites()[c.Site].Size == 0 {
			lines = append(lines, fmt.Sprintf("%s %s", m.ComparedText(&c, 0), m.ComparedText(&c, 1)))
		} else {
			lines = append(lines, fmt.Sprintf("%x %x", min(c.Values[0], c.Values[1]), max(c.Values[0], c.Values[1])))
		}
	}
	return lines
}

func TestComparisonsAreLoggedWithinTheirQuotas(t *testing.T) {
	for _, level := range []string{"-O0", "-O2"} {
		path := testprog.Build(t, testprog.Source(t, "compare.c", comparing), level, "-w")
		m, plain := newMachine(t, path, vm.Config{LogComparisons: true}), newMachine(t, path, vm.Config{})
		input := []byte("ABCDxyshut")
		for _, quota := range []uint16{3, 0, 9000} {
			m.LogComparisons(func(*vm.ComparisonSite) uint16 { return quota })
			if got, want := m.Run(input), plain.Run(input); got.End != vm.Exited || len(got.Hits) != len(want.Hits) {
				t.Fatalf("%s: logging changes the run from %+v to %+v", level, want, got)
			}
			lines := loggedComparisons(m)
			if quota == 0 {
				if lines != nil {
					t.Errorf("%s: with no quota, the log has %q", level, lines)
				}
				continue
			}
			magic, kind, word := slices.Index(lines, "12345678 44434241"), slices.Index(lines, "4321 7978"), slices.Index(lines, "shut open")
			if magic < 0 || kind < magic || word < kind {
				t.Errorf("%s: the log has %.20q", level, lines[:min(len(lines), 20)])
			}
			if rounds := strings.Count(strings.Join(lines, "\n"), " 7978"); rounds != int(quota) {
				t.Errorf("%s: %d rounds are logged with a quota of %d", level, rounds, quota)
			}
		}
	}
}

func TestStackDepthGrowsWithRecursion(t *testing.T) {
	m := newMachine(t, testprog.Build(t, testprog.Source(t, "compare.c", comparing), "-O1", "-w"), vm.Config{LogComparisons: true})
	depth := func(levels byte) uint64 { return m.Run(append(make([]byte, 16), levels)).StackDepth }
	deep, middle, shallow := depth(250), depth(150), depth(50)
	if frame := (deep - middle) / 100; frame < 100 || frame > 200 || middle-shallow != deep-middle {
		t.Errorf("depths of 50, 150 and 250 calls take %d, %d and %d bytes", shallow, middle, deep)
	}
}

// A large frame takes the stack pointer past the end of the stack before anything faults.
func TestAnExhaustedStackKeepsItsCallers(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "deep.c", strings.Replace(comparing, "room[100]", "room[30000]", 1)), "-O1", "-w", "-fno-stack-clash-protection")
	for name, mode := range modes {
		r := newMachine(t, path, vm.Config{Mode: mode}).Run(append(make([]byte, 16), 0xff, 0xff))
		if len(r.Errors) != 1 || r.Errors[0].Kind != vm.StackOverflow || len(r.Errors[0].Stack) < 8 {
			t.Errorf("%s: %+v", name, r.Errors)
		}
	}
}
