package vm_test

import (
	"bytes"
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
