package symex

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/cfg"
	"symfuzz/internal/guide"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// search is an engine with a host that replays on a machine of its own, and keeps nothing.
type search struct {
	*Engine
	judge   *vm.Machine
	targets []target.Target
	// exposing has the input that exposed each target, and kinds the errors seen anywhere.
	exposing map[int][]byte
	kinds    map[string]bool
	tried    [][]byte
}

// newSearch aims at ordered sites, or with no specs at nothing. The input is a file if an argument is "@@".
func newSearch(tb testing.TB, binary string, args, specs []string) *search {
	tb.Helper()
	check := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	prog, err := program.Load(binary, nil)
	check(err)
	s := &search{exposing: map[int][]byte{}, kinds: map[string]bool{}}
	if len(specs) > 0 {
		s.targets, _, err = target.Resolve(prog, specs, true)
		check(err)
	}
	graph, err := cfg.Build(prog, target.Modules(s.targets)...)
	check(err)
	config := vm.Config{Program: prog, Args: append([]string{binary}, args...), Mode: vm.Exact, Probes: probes(s.targets), MemoryLimit: 256 << 20}
	if at := slices.Index(config.Args, "@@"); at >= 0 {
		config.InputPath = filepath.Join(tb.TempDir(), "input")
		config.Args[at] = config.InputPath
	}
	s.judge, err = vm.New(config)
	check(err)
	tb.Cleanup(func() { s.judge.Close() })
	s.judge.SetLoopLimit(loopLimit)
	s.Engine, err = New(Config{VM: config, Guide: guide.New(graph, s.targets), Targets: s.targets})
	check(err)
	tb.Cleanup(s.Close)
	return s
}

func (s *search) Try(input []byte) bool {
	s.tried = append(s.tried, slices.Clone(input))
	result := s.judge.Explain(input)
	if len(result.Errors) == 0 {
		return false
	}
	s.kinds[string(result.Errors[0].Kind)] = true
	for i, t := range s.targets {
		if result.Stages[i] >= len(t.Sites)-1 && t.ExposedBy(result.Errors[0].Stack) && s.Wanted(i) {
			s.exposing[i] = slices.Clone(input)
		}
	}
	return false
}

func (s *search) Covered(_, _ program.Location) bool { return false }
func (s *search) Wanted(target int) bool             { return s.exposing[target] == nil }

// until works from a seed, one task at a time, until done or for a number of runs. It reports whether the engine ran dry.
func (s *search) until(seed []byte, runs int, done func() bool) (idle bool) {
	s.Add(seed)
	for !idle && !done() && s.counts.Runs < runs {
		idle = s.Work(context.Background(), time.Nanosecond, s)
	}
	return idle
}

// expose returns an input that exposes the target within a number of runs.
func (s *search) expose(tb testing.TB, seed []byte, runs int) []byte {
	tb.Helper()
	s.until(seed, runs, func() bool { return !s.Wanted(0) })
	if s.Wanted(0) {
		tb.Fatalf("not exposed: %+v", s.Stats())
	}
	tb.Logf("exposed after %d runs", s.counts.Runs)
	return s.exposing[0]
}

// prelude reads standard input into in and n, and then runs the fixture's function test.
const prelude = `
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static unsigned char in[4096];
static long n;
static volatile long sink;
static uint32_t u32(int at) { uint32_t v; memcpy(&v, in + at, 4); return v; }
void test(void);
int main(void) { n = read(0, in, sizeof in - 1); test(); return 0; }
`

// fixture compiles a program, and returns its source file and binary and the specs of its lines marked SITE.
func fixture(tb testing.TB, text string, flags ...string) (source, binary string, specs []string) {
	tb.Helper()
	text = prelude + text
	for i, line := range strings.Split(text, "\n") {
		if strings.Contains(line, "// SITE") {
			specs = append(specs, "fixture.c:"+strconv.Itoa(i+1))
		}
	}
	source = testprog.Source(tb, "fixture.c", text)
	return source, testprog.Build(tb, source, flags...), specs
}

func readFile(tb testing.TB, path ...string) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}
