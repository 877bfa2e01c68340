package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"symfuzz/bench/internal/results"
)

// tool is a fuzzer with its settings: afl, afl-noasan, afl-nocmplog, libfuzzer, libfuzzer-valueprofile,
// symfuzz, a schedule of SymFuzz's with or without -nosolver, or no-TECHNIQUE.
type tool string

func (t tool) isAFL() bool { return t == "afl" || t == "afl-noasan" || t == "afl-nocmplog" }

const valueProfile = "libfuzzer-valueprofile"

func (t tool) isLibFuzzer() bool { return t == "libfuzzer" || t == valueProfile }

// builds returns the variants that a tool runs.
func (t tool) builds() []variant {
	switch {
	case t.isLibFuzzer():
		return []variant{libFuzzer}
	case t == "afl":
		return []variant{aflASan, aflCmpLog}
	case t == "afl-nocmplog":
		return []variant{aflASan}
	case t == "afl-noasan":
		return []variant{aflPlain}
	}
	return []variant{plain}
}

var aflVersion = sync.OnceValue(func() string {
	help, _ := exec.Command("afl-fuzz", "-h").Output() // it exits with 1
	return "AFL++ " + string(regexp.MustCompile(`\d+\.\d+\w`).Find(help))
})

// campaign is one run of a fuzzer.
type campaign struct {
	tool    tool
	subject subject
	aim     []string
	trial   int
	limit   time.Duration // after which the fuzzer stops by itself
	// trusted lets SymFuzz stop once it calls its targets exposed, as it does for a user.
	// Otherwise the judge says when to stop, since it may ask more of a finding than SymFuzz does.
	trusted bool
}

// prepare builds what a campaign needs, and returns its command and a new folder with its seeds.
func (s *session) prepare(ctx context.Context, c campaign) (*fuzzer, error) {
	dir, err := os.MkdirTemp(s.scratch, "trial")
	if err != nil {
		return nil, err
	}
	f := &fuzzer{dir: dir, litter: c.subject.litter, tool: c.tool}
	if err := copySeeds(c.subject.seeds, f.seeds()); err != nil {
		return nil, err
	}
	common := []string{"-i", f.seeds(), "-o", filepath.Dir(f.instance()), "-V", fmt.Sprint(math.Ceil(c.limit.Seconds()))}
	switch {
	case c.tool.isAFL():
		f.cmd, err = aflCommand(ctx, c, common)
	case c.tool.isLibFuzzer():
		f.cmd, err = libFuzzerCommand(ctx, c, f)
	default:
		f.cmd, err = s.symFuzzCommand(ctx, c, common)
	}
	return f, err
}

func (s *session) symFuzzCommand(ctx context.Context, c campaign, common []string) (*exec.Cmd, error) {
	program, err := c.subject.command(ctx, plain)
	if err != nil {
		return nil, err
	}
	args := []string{"fuzz", "-j", "1", "-s", fmt.Sprint(c.trial)}
	if !c.trusted {
		args = append(args, "--until", "time")
	}
	schedule, alone := strings.CutSuffix(string(c.tool), "-nosolver")
	if off := c.tool.disabled(); off != nil {
		args = append(args, "--disable", strings.Join(off, ","))
	} else if schedule != "symfuzz" {
		args = append(args, "--schedule", schedule)
	}
	if alone {
		args = append(args, "--no-symbolic")
	}
	cmd := exec.Command(s.symfuzz, slices.Concat(args, c.aim, common, s.flags, []string{"--"}, program)...)
	cmd.Env = cleanEnvironment()
	return cmd, nil
}

// aflCommand gives no -s, since with a fixed seed AFL++ stops preferring fast inputs.
// It gives the sanitizers no options either: AFL++'s own turn off the search for leaks, and make MemorySanitizer's errors crashes.
func aflCommand(ctx context.Context, c campaign, args []string) (*exec.Cmd, error) {
	builds := c.tool.builds()
	if slices.Contains(builds, aflCmpLog) {
		cmplog, err := c.subject.build(ctx, aflCmpLog)
		if err != nil {
			return nil, err
		}
		args = append(args, "-c", cmplog, "-l", "2AT")
	}
	program, err := c.subject.command(ctx, builds[0])
	if err != nil {
		return nil, err
	}
	if extension := program.Extension(); extension != "" {
		args = append(args, "-e", strings.TrimPrefix(extension, "."))
	}
	cmd := exec.Command("afl-fuzz", slices.Concat(args, []string{"-m", "none", "--"}, program.With("@@"))...)
	cmd.Env = append(cleanEnvironment(), "AFL_NO_UI=1", "AFL_NO_AFFINITY=1", "AFL_SKIP_CPUFREQ=1")
	return cmd, nil
}

func copySeeds(pattern, to string) error {
	paths, _ := filepath.Glob(pattern)
	if paths == nil {
		return fmt.Errorf("there is no seed at %s", pattern)
	}
	for _, path := range paths {
		seed, err := os.ReadFile(path)
		if err == nil {
			err = results.WriteFile(filepath.Join(to, filepath.Base(path)), seed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
