package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"symfuzz/bench/internal/results"
)

// coverageLimit is the time that either fuzzer gives a run.
const coverageLimit = time.Second

// harnessed lists the libraries that have a harness in programFolder.
var harnessed = []string{"stb_image", "stb_truetype"}

func (s *session) planHarnesses(p part) (jobs []job, err error) {
	for _, name := range harnessed {
		harness := subject{name: name, build: s.harnessBuilder(name), seeds: seedsOf(name)}
		jobs = append(jobs, s.planThroughput(p, harness, nil, harness.countLines)...)
	}
	return jobs, nil
}

// harnessBuilder uses clang for every variant. With -fsanitize=fuzzer, AFL++ links its own driver,
// which has persistent mode and takes the inputs from shared memory.
func (s *session) harnessBuilder(name string) builder {
	source := filepath.Join(programFolder, name+"_harness.c")
	return func(ctx context.Context, v variant) (string, error) {
		r := aflRecipe(v, "afl-clang-fast", "-fsanitize=fuzzer", source, "-lm")
		switch v {
		case plain:
			r = recipe{command: []string{"clang", "-g", "-O2", "-shared", "-fPIC", source, "-lm"}}
		case covered:
			driver := filepath.Join(programFolder, "run_harness.c")
			r = recipe{command: []string{
				"clang", "-O1", "-fprofile-instr-generate", "-fcoverage-mapping", "--no-system-header-prefix=stb/", source, driver, "-lm",
			}}
		}
		return s.compile(ctx, name+"-"+string(v), r)
	}
}

// countLines runs a fuzzer's queue and crashes on a coverage build. A run that dies or hangs there adds nothing.
func (p subject) countLines(ctx context.Context, f *fuzzer, t *results.Throughput) error {
	program, err := p.build(ctx, covered)
	if err != nil {
		return err
	}
	raw, merged := filepath.Join(f.dir, "profiles"), filepath.Join(f.dir, "profile")
	for _, input := range slices.Concat(f.inputs(queueShelf), f.inputs(crashShelf)) {
		limited, cancel := context.WithTimeout(ctx, coverageLimit)
		cmd := exec.CommandContext(limited, program, input)
		cmd.Env = append(os.Environ(), "LLVM_PROFILE_FILE="+filepath.Join(raw, "%m.profraw")) // %m adds to one file
		err := cmd.Run()
		cancel()
		if _, died := errors.AsType[*exec.ExitError](err); err != nil && !died && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	if _, err := output(exec.CommandContext(ctx, "llvm-profdata", "merge", "-o", merged, raw)); err != nil {
		return err
	}
	text, err := output(exec.CommandContext(ctx, "llvm-cov", "export", "-summary-only", "-instr-profile", merged, program))
	if err != nil {
		return err
	}
	var export struct {
		Data []struct {
			Files []struct {
				Filename string
				Summary  struct{ Lines struct{ Count, Covered int } }
			}
		}
	}
	if err := json.Unmarshal(text, &export); err != nil {
		return fmt.Errorf("llvm-cov: %w", err)
	}
	for _, data := range export.Data {
		for _, file := range data.Files {
			if filepath.Base(file.Filename) == p.name+".h" {
				t.Lines, t.TotalLines = file.Summary.Lines.Covered, file.Summary.Lines.Count
				return nil
			}
		}
	}
	return fmt.Errorf("llvm-cov reports nothing for %s.h", p.name)
}
