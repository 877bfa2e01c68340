package vm_test

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// operations returns an input for operations.c whose last operation alone may be an error, and the kind of that.
func operations(random *rand.Rand) (input []byte, want vm.Kind) {
	const slots, unused, live, freed = 16, 0, 1, 2
	state := [slots]int{live, live, live, live, live, live, live, live}
	for range random.IntN(60) {
		op, slot := "mrzfuuo"[random.IntN(7)], random.IntN(slots)
		if op != 'm' && state[slot] == unused || (op == 'o' || op != 'm' && state[slot] == freed) && random.IntN(8) > 0 || op == 'o' && state[slot] == freed {
			continue
		}
		input = append(input, op, byte(slot), byte(random.Uint32()))
		switch {
		case op == 'm':
			state[slot] = live
		case op == 'o':
			return input, vm.HeapBufferOverflow
		case state[slot] == freed && op == 'u':
			return input, vm.HeapUseAfterFree
		case state[slot] == freed:
			return input, vm.DoubleFree
		case op == 'z' || op == 'f':
			state[slot] = freed
		}
	}
	return input, ""
}

func TestTheHeapShowsNothingOfEarlierRuns(t *testing.T) {
	binary := testprog.Build(t, "testdata/operations.c", "-O1", "-w")
	var fastOutput, exactOutput bytes.Buffer
	fast := newMachine(t, binary, vm.Config{Stdout: &fastOutput})
	exact := newMachine(t, binary, vm.Config{Mode: vm.Exact, Stdout: &exactOutput})
	random := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		input, want := operations(random)
		fastOutput.Reset()
		exactOutput.Reset()
		for _, m := range []*vm.Machine{fast, exact} {
			var got vm.Kind
			if r := m.Run(input); len(r.Errors) > 0 {
				got = r.Errors[0].Kind
			}
			if got != want {
				t.Fatalf("%q gives the error %q, want %q", input, got, want)
			}
		}
		if want == "" && fastOutput.String() != exactOutput.String() {
			t.Fatalf("%q prints %q, and on an Exact machine %q", input, &fastOutput, &exactOutput)
		}
	}
}

func TestPreemptionChangesNoRegister(t *testing.T) {
	const input = "c..c..c.."
	binary := testprog.Build(t, "testdata/operations.c", "-O2", "-w")
	want, _, _ := runNatively(t, binary, input)
	var output bytes.Buffer
	m := newMachine(t, binary, vm.Config{Stdout: &output})
	var done atomic.Bool
	var collector sync.WaitGroup
	defer collector.Wait()
	defer done.Store(true)
	collector.Go(func() {
		for !done.Load() {
			runtime.GC()
		}
	})
	for range 10 {
		output.Reset()
		requireClean(t, m.Run([]byte(input)))
		requireSameLines(t, output.String(), want)
	}
}

func TestRoutinesFindWhatGoDoes(t *testing.T) {
	const size, heap, freed, global, lastPage, returnAddress = 64, 0, 1, 2, 3, 4
	binary := testprog.Build(t, "testdata/ranges.c", "-O1", "-g", "-w", "-fno-toplevel-reorder")
	var got, want bytes.Buffer
	fast, exact := newMachine(t, binary, vm.Config{Stderr: &got}), newMachine(t, binary, vm.Config{Mode: vm.Exact, Stderr: &want})
	for _, how := range []byte("srwp") {
		for place := range byte(returnAddress + 1) {
			for _, n := range []byte{16, size - 1, size, size + 1, 2 * size} {
				got.Reset()
				want.Reset()
				input, writes := []byte{how, place, n}, how == 's' || how == 'w'
				a, b := fast.Run(input), exact.Run(input)
				bad := place == freed || n > size && (place == heap || place == global || place == lastPage && how != 'p') || place == returnAddress && writes
				switch {
				case (len(a.Errors) > 0) != bad || (len(b.Errors) > 0) != bad:
					t.Errorf("%q gives %+v, and on an Exact machine %+v", input, a.Errors, b.Errors)
				case bad && (a.Errors[0].Kind != b.Errors[0].Kind || a.Errors[0].Size != b.Errors[0].Size || a.Errors[0].Stack[0] != b.Errors[0].Stack[0]):
					t.Errorf("%q gives %+v, and on an Exact machine %+v", input, a.Errors[0], b.Errors[0])
				case !bad && got.String() != want.String():
					t.Errorf("%q prints %q, and on an Exact machine %q", input, &got, &want)
				}
			}
		}
	}
}

func TestReadsOfOneByteAreTheSameWithoutAStop(t *testing.T) {
	binary := testprog.Build(t, "testdata/bytes.c", "-O1", "-g", "-w")
	var got, want bytes.Buffer
	fast, exact := newMachine(t, binary, vm.Config{Stdout: &got}), newMachine(t, binary, vm.Config{Mode: vm.Exact, Stdout: &want})
	random := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		got.Reset()
		want.Reset()
		input := bytes.Repeat([]byte("."), random.IntN(600))
		for range min(len(input), 6) {
			const commands = "bbbdddlllssstttchqrx"
			input[random.IntN(len(input))] = commands[random.IntN(len(commands))]
		}
		a, b := fast.Run(input), exact.Run(input)
		if len(a.Errors) > 0 && len(b.Errors) > 0 && a.Errors[0].Kind == b.Errors[0].Kind && a.InputRead >= b.InputRead {
			continue // only a Fast machine goes on after an error
		}
		if got.String() != want.String() || a.InputRead != b.InputRead || len(a.Errors)+len(b.Errors) > 0 {
			t.Fatalf("%q prints %q and gives %+v, and on an Exact machine %q and %+v", input, &got, a.Errors, &want, b.Errors)
		}
	}
	if a, b := fast.Run(make([]byte, 1000)).Cost, exact.Run(make([]byte, 1000)).Cost; a > b/2 {
		t.Errorf("a thousand reads cost %d, and %d on an Exact machine", a, b)
	}
}

func TestCostFollowsThePagesThatARunTouches(t *testing.T) {
	const largest, pages = 15, 3_000_000 / 4096
	m := newMachine(t, testprog.Build(t, "testdata/operations.c", "-O1", "-w"), vm.Config{})
	untouched := m.Run([]byte{'m', 0, largest, 'm', 0, largest, 'f', 0, 0}).Cost
	for range 2 {
		if touched := m.Run([]byte{'m', 0, largest, 't', 0, 0, 'f', 0, 0}).Cost; touched < untouched+pages*1000 || untouched > pages*200 {
			t.Errorf("a run costs %d if it touches %d pages, and else %d", touched, pages, untouched)
		}
	}
}

func TestReleasedMemoryStaysPoisonedAndUsable(t *testing.T) {
	binary := testprog.Build(t, "testdata/operations.c", "-O1", "-w")
	var output bytes.Buffer
	for _, mode := range modes {
		m := newMachine(t, binary, vm.Config{Mode: mode, Stdout: &output})
		var first string
		for range 2 {
			output.Reset()
			requireClean(t, m.Run([]byte("g\x08\x00g\x09\x00")))
			first = cmp.Or(first, output.String())
			requireSameLines(t, output.String(), first)
			for input, want := range map[string]vm.Kind{"g\x08\x00s..": vm.HeapUseAfterFree, "g\x08\x00g\x09\x00o\x09.": vm.HeapBufferOverflow} {
				if r := m.Run([]byte(input)); len(r.Errors) != 1 || r.Errors[0].Kind != want {
					t.Errorf("%q gives %+v, want a %s", input, r.Errors, want)
				}
			}
		}
	}
}
