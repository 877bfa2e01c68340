package vm_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/vm"
)

var modes = map[string]vm.Mode{"fast": vm.Fast, "exact": vm.Exact}

// newMachine starts a binary that takes its input on standard input.
func newMachine(tb testing.TB, binary string, config vm.Config) *vm.Machine {
	tb.Helper()
	var err error
	if config.Program, err = program.Load(binary, os.Environ()); err != nil {
		tb.Fatal(err)
	}
	config.Args = append([]string{binary}, config.Args...)
	m, err := vm.New(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(m.Close)
	return m
}

// runNatively returns what a binary prints, and its exit status, which is -1 after a signal.
func runNatively(tb testing.TB, binary, input string) (stdout, stderr string, status int) {
	tb.Helper()
	var out, diagnostics bytes.Buffer
	cmd := exec.Command(binary)
	cmd.Env = []string{"ASAN_OPTIONS=detect_leaks=0:handle_abort=1:handle_sigill=1:allocator_may_return_null=1"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader([]byte(input)), &out, &diagnostics
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		tb.Fatal(err)
	}
	return out.String(), diagnostics.String(), cmd.ProcessState.ExitCode()
}

// requireClean fails the test unless a run exited with status 0 and no error.
func requireClean(tb testing.TB, r *vm.Result) {
	tb.Helper()
	if r.End != vm.Exited || r.Status != 0 || len(r.Errors) > 0 {
		tb.Fatalf("end %d, status %d, failure %v, errors %+v", r.End, r.Status, r.Failure, r.Errors)
	}
}

// requireSameLines names the first line on which two outputs differ.
func requireSameLines(tb testing.TB, got, want string) {
	tb.Helper()
	gotLines, wantLines := bytes.Split([]byte(got), []byte("\n")), bytes.Split([]byte(want), []byte("\n"))
	for i := range min(len(gotLines), len(wantLines)) {
		if !bytes.Equal(gotLines[i], wantLines[i]) {
			tb.Fatalf("line %d:\n     got %s\nnatively %s", i+1, gotLines[i], wantLines[i])
		}
	}
	if len(gotLines) != len(wantLines) || want == "" {
		tb.Fatalf("got %d lines, natively %d", len(gotLines), len(wantLines))
	}
}

// functions returns the names on a stack, leaving out the runtime's.
func functions(stack []program.Location) (names []string) {
	for _, loc := range stack {
		if loc.Module != nil && !loc.Module.RuntimeAt(loc.Addr) {
			for _, frame := range loc.Module.Symbolize(loc.Addr) {
				names = append(names, frame.Function)
			}
		}
	}
	return names
}
