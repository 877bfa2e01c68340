package vm_test

import (
	"bytes"
	"testing"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

func TestReplacedFunctionsAgreeWithTheCLibrary(t *testing.T) {
	testprog.Slow(t)
	binary := testprog.Build(t, "testdata/strings.c", "-O1", "-fno-builtin", "-w")
	want, _, _ := runNatively(t, binary, "")
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			var got bytes.Buffer
			m := newMachine(t, binary, vm.Config{Mode: mode, Stdout: &got})
			for range 2 {
				got.Reset()
				requireClean(t, m.Run(nil))
				requireSameLines(t, got.String(), want)
			}
		})
	}
}
