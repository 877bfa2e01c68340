package vm_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

func buildBugs(t *testing.T, flags ...string) string {
	t.Helper()
	return testprog.Build(t, "testdata/bugs.c", append(flags, "-w", "-fno-stack-protector", "-U_FORTIFY_SOURCE")...)
}

var bugs = []struct {
	name   string
	kind   vm.Kind
	blamed string // if not the case's own function
}{
	{"read_past", vm.HeapBufferOverflow, ""},
	{"write_before", vm.HeapBufferOverflow, ""},
	{"straddle", vm.HeapBufferOverflow, ""},
	{"empty_object", vm.HeapBufferOverflow, ""},
	{"large_past", vm.HeapBufferOverflow, ""},
	{"large_tail", vm.HeapBufferOverflow, ""},
	{"large_freed", vm.HeapUseAfterFree, ""},
	{"use_freed", vm.HeapUseAfterFree, ""},
	{"use_moved", vm.HeapUseAfterFree, ""},
	{"free_twice", vm.DoubleFree, ""},
	{"free_inside", vm.BadFree, ""},
	{"copy_past", vm.HeapBufferOverflow, ""},
	{"fill_past", vm.HeapBufferOverflow, ""},
	{"unterminated", vm.HeapBufferOverflow, ""},
	{"search_past", vm.HeapBufferOverflow, ""},
	{"compare_freed", vm.HeapUseAfterFree, ""},
	{"print_past", vm.HeapBufferOverflow, ""},
	{"read_into", vm.HeapBufferOverflow, ""},
	{"null_write", vm.SEGV, ""},
	{"constant_write", vm.SEGV, ""},
	{"far_index", vm.SEGV, ""},
	{"null_call", vm.SEGV, ""},
	{"divide", vm.FPE, ""},
	{"recurse", vm.StackOverflow, ""},
	{"fail_assertion", vm.ABRT, ""},
	{"trap", vm.ILL, ""},
	{"smash_by_copy", vm.StackBufferOverflow, ""},
	{"smash_by_loop", vm.StackBufferOverflow, "scribble"},
}

var cleanCases = strings.Fields("clean_longjmp clean_signal clean_contexts clean_refusal clean_churn clean_aligned clean_generated_code clean_dropped_frames")

func TestAddressSanitizerAgreesWithTheExpectedKinds(t *testing.T) {
	testprog.Slow(t)
	oracle := buildBugs(t, "-O1", "-fsanitize=address")
	for _, bug := range bugs {
		// It checks an unaligned access by its first granule only.
		if _, report, _ := runNatively(t, oracle, bug.name); !strings.Contains(report, "SUMMARY: AddressSanitizer: "+string(bug.kind)) && bug.name != "straddle" {
			t.Errorf("%s: want %s, but the report is:\n%s", bug.name, bug.kind, report)
		}
	}
}

// TestErrorsAreFoundAndBlamed runs all cases on one machine, so it also shows that no run leaves a trace in the next.
func TestErrorsAreFoundAndBlamed(t *testing.T) {
	testprog.Slow(t)
	for _, flags := range [][]string{{"-O0"}, {"-O2"}, {"-O2", "-static"}, {"-O2", "-no-pie", "-fno-plt"}} {
		t.Run(strings.Join(flags, ""), func(t *testing.T) {
			binary := buildBugs(t, flags...)
			fast, exact := newMachine(t, binary, vm.Config{}), newMachine(t, binary, vm.Config{Mode: vm.Exact})
			for _, bug := range bugs {
				if r := fast.Run([]byte(bug.name)); len(r.Errors) == 0 || r.Errors[0].Kind != bug.kind {
					t.Errorf("%s, fast: end %d, errors %+v", bug.name, r.End, r.Errors)
				}
				r := exact.Explain([]byte(bug.name))
				if r.End != vm.Crashed || len(r.Errors) != 1 || r.Errors[0].Kind != bug.kind {
					t.Errorf("%s: end %d, failure %v, errors %+v", bug.name, r.End, r.Failure, r.Errors)
					continue
				}
				if stack := functions(r.Errors[0].Stack); len(stack) == 0 || stack[0] != cmp.Or(bug.blamed, bug.name) {
					t.Errorf("%s is blamed on %v", bug.name, stack)
				}
			}
			for _, name := range cleanCases {
				t.Run(name, func(t *testing.T) {
					requireClean(t, fast.Run([]byte(name)))
					requireClean(t, exact.Run([]byte(name)))
				})
			}
		})
	}
}

func TestExplainGivesTheObjectsHistory(t *testing.T) {
	m := newMachine(t, buildBugs(t, "-O2"), vm.Config{Mode: vm.Exact})
	e := m.Explain([]byte("use_freed")).Errors[0]
	if e.Object == nil || e.Object.Size != 8 || e.Addr != e.Object.Addr || e.Write || e.Size != 1 {
		t.Fatalf("error %+v, object %+v", e, e.Object)
	}
	// release ends in a jump to free, so only the record of tail calls can name it.
	for want, stack := range map[string][]program.Location{"allocate": e.Object.AllocStack, "release": e.Object.FreeStack} {
		if got := functions(stack); len(got) < 3 || !slices.Equal(got[:3], []string{want, "use_freed", "main"}) {
			t.Errorf("the stack that should start in %s is %v", want, got)
		}
	}
	if e := m.Explain([]byte("huge_copy")).Errors[0]; e.Kind != vm.HeapBufferOverflow || e.Size != 1<<30 {
		t.Errorf("a copy that runs into unmapped memory gave %+v", e)
	}
}

// TestWildPointersFault adds each high bit to a valid pointer, which leaves its low 32 bits valid.
func TestWildPointersFault(t *testing.T) {
	binary := buildBugs(t, "-O2")
	fast, exact := newMachine(t, binary, vm.Config{}), newMachine(t, binary, vm.Config{Mode: vm.Exact})
	expectFault := func(m *vm.Machine, offset uint64) {
		t.Helper()
		if r := m.Run(fmt.Appendf(nil, "wild %x", offset)); len(r.Errors) != 1 || r.Errors[0].Kind != vm.SEGV {
			t.Errorf("offset %#x: end %d, errors %+v", offset, r.End, r.Errors)
		}
	}
	for bit := 31; bit < 64; bit++ {
		for _, offset := range []uint64{1 << bit, -(1 << bit)} {
			expectFault(exact, offset)
			if bit < 36 || bit > 46 {
				expectFault(fast, offset) // in between, it can miss once in thousands of processes
			}
		}
	}
	// The hardest case: the check lands in host memory that is readable and zero, another machine's shadow.
	expectFault(exact, fast.Memory().Base()-exact.Memory().Base())
}

func TestFastMachineGoesOnAfterAnError(t *testing.T) {
	r := newMachine(t, buildBugs(t, "-O2"), vm.Config{}).Run([]byte("two_errors"))
	if r.End != vm.Exited || len(r.Errors) != 2 || r.Errors[0].Kind != vm.HeapBufferOverflow || r.Errors[1].Kind != vm.HeapUseAfterFree {
		t.Errorf("end %d, errors %+v", r.End, r.Errors)
	}
}

func TestLimits(t *testing.T) {
	binary := buildBugs(t, "-O2")
	counted, timed := newMachine(t, binary, vm.Config{}), newMachine(t, binary, vm.Config{Timeout: time.Millisecond})
	counted.SetLoopLimit(5000)
	for _, m := range []*vm.Machine{counted, timed} {
		for input, want := range map[string]vm.End{"spin": vm.Hung, "spin_in_library": vm.Hung, "greedy": vm.OutOfMemory} {
			if r := m.Run([]byte(input)); r.End != want || len(r.Errors) > 0 {
				t.Errorf("%s: end %d, want %d; errors %+v", input, r.End, want, r.Errors)
			}
		}
	}
	if peak := counted.Run([]byte("spin")).Peak; peak != 5000 {
		t.Errorf("the peak of a hang is %d, want the limit", peak)
	}

	cancel := make(chan struct{})
	m := newMachine(t, binary, vm.Config{Cancel: cancel})
	close(cancel)
	if r := m.Run([]byte("spin")); r.End != vm.Interrupted {
		t.Errorf("a cancelled run ended as %d", r.End)
	}
}

func TestRunsRepeatExactly(t *testing.T) {
	binary, edges := buildBugs(t, "-O2"), new(vm.EdgeTable)
	first, second := newMachine(t, binary, vm.Config{Edges: edges}), newMachine(t, binary, vm.Config{Edges: edges})
	want := map[string]vm.Result{}
	for _, bug := range bugs {
		r := *first.Run([]byte(bug.name))
		r.Hits = slices.Clone(r.Hits)
		want[bug.name] = r
	}
	for _, bug := range slices.Backward(bugs) {
		if got, want := second.Run([]byte(bug.name)), want[bug.name]; !slices.Equal(got.Hits, want.Hits) || got.Cost != want.Cost || len(got.Hits) == 0 {
			t.Errorf("%s: cost %d and hits %v, before %d and %v", bug.name, got.Cost, got.Hits, want.Cost, want.Hits)
		}
	}
	input := []byte("use_freed")
	if allocations := testing.AllocsPerRun(100, func() { first.Run(input) }); allocations != 0 {
		t.Errorf("a run makes %v allocations", allocations)
	}
}

func TestProbesFollowTheOrderOfSites(t *testing.T) {
	binary := buildBugs(t, "-O2")
	plain := newMachine(t, binary, vm.Config{})
	site := func(function string) []program.Location {
		loc, _ := plain.Locate(plain.Lookup(function)[0])
		return []program.Location{loc}
	}
	m := newMachine(t, binary, vm.Config{Probes: [][][]program.Location{
		{site("main"), site("allocate"), site("release")},
		{site("release"), site("allocate")},
		{site("allocate"), site("allocate")},
	}})
	for input, want := range map[string][]int{"use_freed": {3, 1, 1}, "read_past": {2, 0, 1}, "two_errors": {3, 1, 2}, "": {1, 0, 0}} {
		if got := m.Run([]byte(input)).Stages; !slices.Equal(got, want) {
			t.Errorf("%q reaches stages %v, want %v", input, got, want)
		}
	}
}
