package triage

import (
	"bytes"
	"strings"
	"testing"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

func TestRustPanicsAreFindingsInTheProgramsOwnCode(t *testing.T) {
	testprog.Slow(t)
	for _, flags := range []string{"", "-O", "-O -Cpanic=abort", "-O -Cstrip=debuginfo"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			path := testprog.Build(t, fixtures+"ledger.rs", strings.Fields(flags)...)
			prog, err := program.Load(path, nil)
			if err != nil {
				t.Fatal(err)
			}
			replay := finding.Command{Program: prog, Args: []string{path}}.Machine("")
			fuzzing := replay
			var printed bytes.Buffer
			replay.Stderr, fuzzing.Mode = &printed, vm.Fast
			for _, config := range []vm.Config{replay, fuzzing} {
				machine, err := vm.New(config)
				if err != nil {
					t.Fatal(err)
				}
				defer machine.Close()
				for input, function := range map[string]string{"i": "::row", "u": "::closing", "p": "::audit"} {
					if f := finding.Describe(machine.Run([]byte(input))); len(f) != 1 || f[0].Kind != vm.Panic || !strings.HasSuffix(f[0].Site().Function, function) {
						t.Errorf("%q: got %+v, want a panic in %s", input, f, function)
					}
				}
				clean := "xer"
				if strings.Contains(flags, "abort") {
					clean = "xe" // such a build cannot unwind
				}
				for _, input := range []byte(clean) {
					if f := finding.Describe(machine.Run([]byte{input})); f != nil {
						t.Errorf("%q: got %+v", input, f)
					}
				}
			}
			if !strings.Contains(printed.String(), "only 1 rows") {
				t.Errorf("the message is missing from %q", &printed)
			}
		})
	}
}

func TestAStrippedRustProgramGetsANotice(t *testing.T) {
	path := testprog.Build(t, fixtures+"ledger.rs", "-O", "-Cstrip=symbols")
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	config, notices := finding.Command{Program: prog, Args: []string{path}}.Machine(""), ""
	config.Notice = func(text string) { notices += text }
	machine, err := vm.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer machine.Close()
	if !strings.Contains(notices, "seen only if it aborts") {
		t.Errorf("got %q", notices)
	}
}
