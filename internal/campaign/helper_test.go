package campaign

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/fuzz/stage"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
	"symfuzz/internal/testprog"
	"symfuzz/internal/triage"
	"symfuzz/internal/verdict"
)

// quiet is a Listener that ignores everything.
type quiet struct{}

func (quiet) Note(string)                       {}
func (quiet) Reached(verdict.TargetState)       {}
func (quiet) Found(triage.Found, time.Duration) {}
func (quiet) Progress(Status)                   {}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// configure describes a campaign of one worker. It aims at ordered sites, or with no specs at nothing.
func configure(tb testing.TB, command, specs []string, seeds ...string) Config {
	tb.Helper()
	prog, err := program.Load(command[0], nil)
	check(tb, err)
	config := Config{
		Command:  finding.Command{Program: prog, Args: command, MemoryLimit: 256 << 20, Timeout: 100 * time.Millisecond},
		Listener: quiet{}, Schedule: schedule.Auto, Workers: 1, Seed: 1, Until: UntilExposed, Start: time.Now(),
	}
	if len(specs) > 0 {
		config.Targets, _, err = target.Resolve(prog, specs, true)
		check(tb, err)
	}
	for _, seed := range seeds {
		config.Seeds = append(config.Seeds, store.SeedFile{Path: "seed", Data: []byte(seed)})
	}
	return config
}

// without turns techniques off by name.
func (c Config) without(tb testing.TB, names ...string) Config {
	tb.Helper()
	off, err := technique.Parse(names)
	check(tb, err)
	c.Disabled |= off
	return c
}

// solving turns the fuzzer off.
func (c Config) solving() Config {
	c.Disabled |= stage.Mutations
	return c
}

// stepped is a campaign whose turns the test gives. It ends by work and not by the clock, so a slow host fails no test.
type stepped struct {
	*campaign
	tb  testing.TB
	ctx context.Context
}

func begin(tb testing.TB, config Config) stepped {
	tb.Helper()
	var err error
	if config.Store == nil {
		config.Store, err = store.Open(tb.TempDir(), "default")
		check(tb, err)
		tb.Cleanup(config.Store.Close)
	}
	ctx, stop := context.WithCancelCause(tb.Context())
	c := newCampaign(config, stop)
	tb.Cleanup(c.close)
	check(tb, c.setUp(ctx))
	check(tb, c.workers[0].loadCorpus(ctx))
	return stepped{c, tb, ctx}
}

func never() bool { return false }

// until gives the workers turns until done, and reports whether that came before the campaign had ended or done some work.
func (s stepped) until(work time.Duration, done func() bool) bool {
	for turn := 0; !done(); turn++ {
		if s.ctx.Err() != nil || s.state.TotalWork() > work || !s.workers[turn%len(s.workers)].budget.Next() {
			if failure := s.failure.Load(); failure != nil {
				s.tb.Fatal(*failure)
			}
			return false
		}
	}
	return true
}

// expose returns the input that exposes the first target within some work, or nil.
func (s stepped) expose(work time.Duration) []byte {
	defer func() { s.tb.Logf("with %q off: %v of work", s.Disabled&^stage.Mutations, s.state.TotalWork()) }()
	if s.until(work, func() bool { return s.snapshot().Targets[0].Exposed }) {
		for _, f := range s.snapshot().Findings {
			if len(f.Targets) > 0 {
				return readFile(s.tb, f.Path)
			}
		}
	}
	return nil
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
