package vm_test

import (
	"encoding/hex"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// strayCode is machine code that would harm the host if it ran as it stands.
var strayCode = map[string]string{
	"wrgsbase rax":                         "f3480faed8",
	"mov gs, eax":                          "8ee8",
	"mov gs:[0], rax":                      "654889042500000000",
	"int 0x80":                             "cd80",
	"sysenter":                             "0f34",
	"retf":                                 "cb",
	"maskmovdqu to a host address":         "48bf0000000000700000660f76c9660ff7c1",
	"rep stosb from below zero":            "48c7c7000000f848c7c100000001f3aa",
	"store below zero":                     "48c7c0000000f8488900",
	"store at an absolute negative place":  "48890425000000f8",
	"store far from rsp":                   "4889842400000090",
	"store far from rip":                   "48890500000080",
	"bts with a huge bit offset":           "48b80000000000100000480fab0424",
	"walk rsp down, then push":             "b9000010004881ec00300000ffc975f550",
	"rsp into the host, then push":         "48bc00000000c000000050",
	"pop for ever":                         "58ebfd",
	"push for ever":                        "50ebfd",
	"return with a misaligned stack":       "4883ec04c3",
	"set the trap flag, then fault":        "68000104009d0f0b",
	"unmask SSE exceptions, divide by 0":   "6a000fae14240f57c0f30f5ec0",
	"set the direction flag, then fault":   "fd0f0b",
	"jump into the translator's addresses": "48b80000000000100000ffe0",
}

func newCodeRunner(tb testing.TB, binary string, mode vm.Mode) *vm.Machine {
	m := newMachine(tb, binary, vm.Config{Mode: mode})
	m.SetLoopLimit(1 << 21)
	return m
}

// requireHealthy fails if a machine can no longer run a plain return.
func requireHealthy(tb testing.TB, m *vm.Machine) {
	tb.Helper()
	requireClean(tb, m.Run(nil))
}

func TestStrayCodeEndsOnlyItsOwnRun(t *testing.T) {
	binary := testprog.Build(t, "testdata/run_input.c", "-O1")
	for modeName, mode := range modes {
		m := newCodeRunner(t, binary, mode)
		for name, text := range strayCode {
			code, _ := hex.DecodeString(text)
			if r := m.Run(code); r.End != vm.Crashed && r.End != vm.Failed {
				t.Errorf("%s, %s: ended as %d with status %d", modeName, name, r.End, r.Status)
			}
			requireHealthy(t, m)
		}
	}
}

// TestRandomCodeOnSeveralThreads runs noise on machines side by side, while the garbage collector signals their threads.
func TestRandomCodeOnSeveralThreads(t *testing.T) {
	testprog.Slow(t)
	binary := testprog.Build(t, "testdata/run_input.c", "-O1")
	var workers sync.WaitGroup
	machines := []*vm.Machine{newCodeRunner(t, binary, vm.Fast), newCodeRunner(t, binary, vm.Exact), newCodeRunner(t, binary, vm.Fast)}
	for seed, m := range machines {
		workers.Go(func() {
			noise, code := rand.NewChaCha8([32]byte{byte(seed)}), make([]byte, 24)
			for i := range 600 {
				_, _ = noise.Read(code)
				m.Run(code)
				if i%50 == 0 {
					runtime.GC()
				}
			}
		})
	}
	workers.Wait()
	for _, m := range machines {
		requireHealthy(t, m)
	}
}

func FuzzGuestCode(f *testing.F) {
	for _, text := range strayCode {
		code, _ := hex.DecodeString(text)
		f.Add(code)
	}
	m := newCodeRunner(f, testprog.Build(f, "testdata/run_input.c", "-O1"), vm.Fast)
	f.Fuzz(func(t *testing.T, code []byte) {
		m.Run(code)
		requireHealthy(t, m)
	})
}
