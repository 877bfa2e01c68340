package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"symfuzz/internal/testprog"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"symfuzz": main})
}

// TestScripts runs the command as a user would. The scripts find the programs of testdata/programs
// and of examples in $BIN, each also built with AddressSanitizer as NAME-asan, to judge the findings.
func TestScripts(t *testing.T) {
	testprog.Slow(t)
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	sources, _ := filepath.Glob("testdata/programs/*.c")
	for _, source := range append(sources, filepath.Join(examples, "tickets.c")) {
		name := filepath.Join(bin, strings.TrimSuffix(filepath.Base(source), ".c"))
		err := errors.Join(
			os.Rename(testprog.Build(t, source, "-O1"), name),
			os.Rename(testprog.Build(t, source, "-O1", "-fsanitize=address"), name+"-asan"))
		if err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "BIN="+bin, "TESTDATA="+testdata, "EXAMPLES="+examples, "ASAN_OPTIONS=detect_leaks=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await},
	})
}

// exits runs "exits STATUS PROGRAM [ARG...]", and checks the exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// await runs "await PATTERN [REGEXP]", which waits until a file matches the pattern, and its content the expression.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		files, _ := filepath.Glob(ts.MkAbs(args[0]))
		if len(files) > 0 && (len(args) == 1 || regexp.MustCompile(args[1]).MatchString(ts.ReadFile(files[0]))) {
			return
		}
	}
	ts.Fatalf("%q never appeared", args)
}
