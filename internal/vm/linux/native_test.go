package linux_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

var (
	arguments   = []string{"one", "", "two words"}
	environment = []string{"LC_ALL=C", "EMPTY="}
)

// A build is one way to compile and link a test program.
type build struct {
	compiler string
	flags    string
}

var (
	dynamic    = build{"gcc", "-pie"}
	musl       = build{"musl-gcc", "-static"}
	everyBuild = []build{dynamic, musl, {"gcc", "-no-pie"}, {"gcc", "-static"}, {"gcc", "-static-pie"}, {"musl-gcc", "-pie"}}
)

func (b build) compile(t *testing.T, name string) string {
	t.Helper()
	return testprog.BuildWith(t, b.compiler, filepath.Join("testdata", name+".c"), b.flags, "-w", "-lm")
}

// A machine is a vm.Machine that keeps what its program prints.
type machine struct {
	*vm.Machine
	output  bytes.Buffer
	notices []string
}

func start(t *testing.T, path string, mode vm.Mode) *machine {
	t.Helper()
	prog, err := program.Load(path, environment)
	if err != nil {
		t.Fatal(err)
	}
	m := &machine{}
	m.Machine, err = vm.New(vm.Config{
		Program: prog, Args: append([]string{path}, arguments...), Env: environment, Mode: mode,
		Stdout: &m.output, MemoryLimit: 256 << 20, Timeout: time.Minute,
		Notice: func(text string) { m.notices = append(m.notices, text) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

// runNatively returns the program's output, and its status as a shell gives it.
func runNatively(t *testing.T, path, input string) (string, int) {
	t.Helper()
	cmd := exec.Command(path, arguments...)
	cmd.Env, cmd.Stdin = environment, strings.NewReader(input)
	output, err := cmd.Output()
	if _, ended := errors.AsType[*exec.ExitError](err); err != nil && !ended {
		t.Fatal(err)
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return string(output), 128 + int(status.Signal())
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func compareLines(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("\n got %s\nwant %s", gotLines[i], wantLines[i])
		}
	}
	if len(gotLines) != len(wantLines) {
		t.Errorf("got %d lines, want %d", len(gotLines), len(wantLines))
	}
}

func TestAgainstTheRealKernel(t *testing.T) {
	testprog.Slow(t)
	both := []build{dynamic, musl}
	for name, builds := range map[string][]build{
		"startup": everyBuild, "process": {dynamic}, "files": both, "directories": both, "memory": both,
		"pipes": both, "signals": both, "threads": both, "sockets": both, "children": everyBuild,
	} {
		for _, b := range builds {
			t.Run(fmt.Sprintf("%s/%s%s", name, b.compiler, b.flags), func(t *testing.T) {
				path := b.compile(t, name)
				unchanged := linux.WatchHostTree(t, linux.MakeHostTree(t))
				m := start(t, path, vm.Exact)
				result := m.Run([]byte("input"))
				unchanged(t)

				want, wantStatus := runNatively(t, path, "input")
				compareLines(t, m.output.String(), want)
				if result.End != vm.Exited || result.Status != wantStatus || len(result.Errors) > 0 {
					t.Errorf("want status %d, got %+v; notices %q", wantStatus, result, m.notices)
				}
			})
		}
	}
}

func TestEveryRunStartsFromTheSnapshot(t *testing.T) {
	path := dynamic.compile(t, "repeat")
	linux.MakeHostTree(t)
	var first string
	for _, mode := range []vm.Mode{vm.Fast, vm.Exact} {
		m := start(t, path, mode)
		for range 3 {
			m.output.Reset()
			if result := m.Run([]byte("x")); result.End != vm.Exited || strings.Contains(m.output.String(), "= -1 (") {
				t.Fatalf("%+v after\n%s", result, &m.output)
			}
			if first == "" {
				first = m.output.String()
			}
			compareLines(t, m.output.String(), first)
		}
	}
}

func TestIPv6AgainstTheRealKernel(t *testing.T) {
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skip("this host has no IPv6 loopback to compare with")
	}
	probe.Close()
	path := dynamic.compile(t, "sockets")
	linux.MakeHostTree(t)
	m := start(t, path, vm.Exact)
	m.Run([]byte("6"))
	want, _ := runNatively(t, path, "6")
	compareLines(t, m.output.String(), want)
}

// Later runs take over the address spaces of earlier ones' children.
func TestChildrenRepeat(t *testing.T) {
	testprog.Slow(t)
	path := dynamic.compile(t, "children")
	linux.MakeHostTree(t)
	var first string
	for _, mode := range []vm.Mode{vm.Fast, vm.Exact} {
		m := start(t, path, mode)
		var hits []vm.Hit
		for run := range 4 {
			m.output.Reset()
			result := m.Run([]byte("x"))
			if first = cmp.Or(first, m.output.String()); run == 0 {
				hits = slices.Clone(result.Hits)
			}
			if compareLines(t, m.output.String(), first); result.Status != 9 || len(result.Errors) > 0 || !slices.Equal(result.Hits, hits) {
				t.Fatalf("run %d: %+v, after the hits %v", run, result, hits)
			}
		}
	}
}

func TestEndings(t *testing.T) {
	path := dynamic.compile(t, "endings")
	linux.MakeHostTree(t)
	m := start(t, path, vm.Exact)
	for _, c := range []struct {
		input, name string
		end         vm.End
		notice      string
	}{
		{"a", "an abort with a handler", vm.Crashed, ""},
		{"d", "a deadlock", vm.Hung, ""},
		{"f", "a namespace", vm.Failed, "in main at endings.c:14, the program started a process that shares"},
		{"m", "a huge mapping", vm.OutOfMemory, "address space"},
		{"w", "a huge file", vm.OutOfMemory, "256 MiB"},
		{"s", "an abort for want of a network", vm.Failed, "in main at endings.c:17, the program tried to reach another machine"},
		{"n", "a null pointer for want of a network", vm.Failed, "that does not count as its bug"},
		{"h", "a fault with a handler", vm.Crashed, ""},
		{"p", "mprotect on the heap", vm.Exited, "no effect"},
		{"u", "looking up a user", vm.Exited, ""},
	} {
		m.notices = nil
		result, notices := m.Run([]byte(c.input)), strings.Join(m.notices, "\n")
		if result.Failure != nil {
			notices += result.Failure.Error()
		}
		if result.End != c.end || (len(result.Errors) > 0) != (c.end == vm.Crashed) {
			t.Errorf("%s: %+v", c.name, result)
		}
		if strings.Count(notices, c.notice) != 1 {
			t.Errorf("%s: notices %q, want %q", c.name, notices, c.notice)
		}
	}
}

func TestProgramThatNeedsLazyBinding(t *testing.T) {
	library := testprog.Build(t, testprog.Source(t, "lazy.c", "void missing(void); int pick(int c) { if (c == '!') missing(); return c; }"),
		"-shared", "-fPIC", "-Wl,-z,lazy")
	path := testprog.Build(t, testprog.Source(t, "main.c", "int pick(int), getchar(void); int main(void) { return pick(getchar()); }"),
		library, "-Wl,--allow-shlib-undefined")
	if result := start(t, path, vm.Fast).Run([]byte("a")); result.End != vm.Exited || result.Status != 'a' {
		t.Errorf("%+v", result)
	}
}
