package triage

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

const source = `#include <stdlib.h>
#include <unistd.h>
volatile int sink;
unsigned char in[8];
void look_up(int *table, int i) { sink = table[i]; }
void prepare(void) { sink = 0; }
void pong(int n);
void ping(int n) { pong(n + 1); sink = n; }
void pong(int n) { ping(n + 1); sink = n; }
void descend(int n) { if (n) descend(n - 1); else ping(0); sink = n; }
int main(void) {
	read(0, in, sizeof in);
	int *table = calloc(6, sizeof *table);
	for (int i = 0; i < 200; i++) sink = !calloc(6, sizeof *table);
	if (in[3] == 'b') prepare();
	if (in[0] == '1') look_up(table, in[1]);
	if (in[0] == '2') look_up(table, in[1] << 8 | in[2]);
	if (in[0] == '-') look_up(table, (signed char)in[1]);
	if (in[0] == 'u' && *(char *)(in[1] == 3 ? calloc(1, 1) : malloc(1)) == 0) look_up(table, 6);
	if (in[0] == 'r') descend(in[1]);
	if (in[0] == 'm') *(char *)malloc(300 << 20) = 1;
	if (in[3] == 'a') prepare();
}
`

// newExaminer aims at prepare and then look_up.
func newExaminer(t *testing.T) *Examiner {
	t.Helper()
	command, targets := newCommand(t)
	config := command.Machine("")
	config.Probes = target.Probes(targets)
	examiner, err := NewExaminer(config, targets)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(examiner.Close)
	return examiner
}

func newCommand(t *testing.T) (finding.Command, []target.Target) {
	t.Helper()
	path := testprog.Build(t, testprog.Source(t, "prog.c", source))
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	targets, _, err := target.Resolve(prog, []string{"prepare", "look_up"}, true)
	if err != nil {
		t.Fatal(err)
	}
	return finding.Command{Program: prog, Args: []string{path}, MemoryLimit: 256 << 20}, targets
}

// first returns an input's first finding, or nil.
func (x *Examiner) first(input []byte) *finding.Finding {
	if findings, _ := x.Examine(input); len(findings) > 0 {
		return findings[0]
	}
	return nil
}

func TestFindingsAreGroupedByKindAndStack(t *testing.T) {
	testprog.Slow(t)
	examiner := newExaminer(t)
	group := func(input string) string { return examiner.first([]byte(input)).Group() }
	if group("1\x06") != group("1\x07") || group("1\x06") == group("2\x00\x06") {
		t.Error("the callers must tell overflows apart, and the index must not")
	}
	for depth := range 6 {
		if got, want := group("r"+string(rune(depth))), group("r\x00"); got != want {
			t.Errorf("one recursion has the groups %q and %q", got, want)
		}
	}
	if f := examiner.first([]byte("1\x05")); f != nil {
		t.Errorf("a correct run gave %+v", f)
	}
}

func TestOnlySitesBeforeTheErrorCount(t *testing.T) {
	examiner := newExaminer(t)
	if got := examiner.first([]byte("1\x06.b")).Targets; !slices.Equal(got, []int{0}) {
		t.Errorf("in order: exposes %v", got)
	}
	if got := examiner.first([]byte("1\x06.a")).Targets; len(got) > 0 {
		t.Errorf("out of order: exposes %v", got)
	}
}

func TestANearerAccessGivesInputsThatASanConfirms(t *testing.T) {
	testprog.Slow(t)
	examiner := newExaminer(t)
	oracle := testprog.Build(t, testprog.Source(t, "prog.c", source), "-fsanitize=address")
	for prefix, want := range map[string]string{"1": "1\x06\x00", "2\x03": "2\x00\x06"} {
		for index := 100; index < 140; index++ {
			far := append([]byte(prefix), byte(index), 0)[:3]
			f := examiner.first(far)
			if f == nil {
				continue // it lands in a live object
			}
			if got := examiner.nearerAccess(far, f); string(got) != want {
				t.Errorf("%q became %q, want %q", far, got, want)
			}
		}
		judge := exec.Command(oracle)
		judge.Stdin = strings.NewReader(want)
		if out, _ := judge.CombinedOutput(); !strings.Contains(string(out), "heap-buffer-overflow") {
			t.Errorf("ASan does not confirm %q: %s", want, out)
		}
	}
	if got := examiner.nearerAccess([]byte("-\xff"), examiner.first([]byte("-\xff"))); string(got) != "-\xff" {
		t.Errorf("an index of -1 became %q", got)
	}
}

func TestRefusedMemoryIsNoFinding(t *testing.T) {
	if findings, ending := newExaminer(t).Examine([]byte("m")); findings != nil || ending.End != vm.OutOfMemory {
		t.Errorf("got %+v, and the ending %+v", findings, ending)
	}
}
