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

// runLimit is the time that each fuzzer gives a run.
const runLimit = time.Second

// countCoverage runs a fuzzer's queue and crashes on a coverage build. A run that dies or hangs there adds nothing.
func (p subject) countCoverage(ctx context.Context, f *fuzzer, t *results.Throughput) error {
	program, err := p.build(ctx, covered)
	if err != nil {
		return err
	}
	raw, merged := filepath.Join(f.dir, "profiles"), filepath.Join(f.dir, "profile")
	for _, input := range slices.Concat(f.inputs(queueShelf), f.inputs(crashShelf)) {
		limited, cancel := context.WithTimeout(ctx, runLimit)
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
	export, err := output(exec.CommandContext(ctx, "llvm-cov", "export", "-summary-only", "-instr-profile", merged, program))
	if err != nil {
		return err
	}
	return p.addCoverage(export, t)
}

// addCoverage sums llvm-cov's figures for the library, which is every file but the harness and its driver.
func (p subject) addCoverage(text []byte, t *results.Throughput) error {
	type tally struct{ Count, Covered int }
	var export struct {
		Data []struct {
			Files []struct {
				Filename string
				Summary  struct{ Lines, Branches tally }
			}
		}
	}
	if err := json.Unmarshal(text, &export); err != nil {
		return fmt.Errorf("llvm-cov: %w", err)
	}
	ours := []string{p.name + harnessSuffix, harnessDriver, "read_file.h"}
	for _, data := range export.Data {
		for _, file := range data.Files {
			if !slices.Contains(ours, filepath.Base(file.Filename)) {
				lines, branches := file.Summary.Lines, file.Summary.Branches
				t.Lines, t.TotalLines = t.Lines+lines.Covered, t.TotalLines+lines.Count
				t.Branches, t.TotalBranches = t.Branches+branches.Covered, t.TotalBranches+branches.Count
			}
		}
	}
	if t.TotalBranches == 0 {
		return fmt.Errorf("llvm-cov finds no branch of %s; build the library too with -fprofile-instr-generate -fcoverage-mapping", p.name)
	}
	return nil
}
