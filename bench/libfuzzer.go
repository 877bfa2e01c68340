package main

import (
	"context"
	"crypto/sha1"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/mutate"
)

const (
	// libFuzzerSanitizer leaves leaks alone and limits an allocation, as SymFuzz does by default; -malloc_limit_mb
	// has no effect with -detect_leaks=0. Symbols would add a tenth of a second or so to each crash.
	libFuzzerSanitizer = "ASAN_OPTIONS=detect_leaks=0:max_allocation_size_mb=1024:symbolize=0"
	// seedsPerTrial keeps the random seeds of one trial's processes apart from those of the next.
	seedsPerTrial = 1_000_000
)

var (
	// runCount matches the count of the final statistics, and that of a status line, for a process that died without them.
	runCount = regexp.MustCompile(`(?m)^(?:stat::number_of_executed_units: |#)(\d+)\s`)
	// fatalInput matches the name of the input that ended a process. That ends in its SHA-1, which is its name in a corpus.
	fatalInput = regexp.MustCompile(`(?m)Test unit written to .*-([0-9a-f]{40})$`)
)

// libFuzzerCommand makes the corpus from the seeds, and returns a command that lacks only -seed.
// It has no -max_total_time, which takes whole seconds and runs for one more.
func libFuzzerCommand(ctx context.Context, c campaign, f *fuzzer) (*exec.Cmd, error) {
	program, err := c.subject.build(ctx, libFuzzer)
	if err != nil {
		return nil, err
	}
	seeds, err := os.ReadDir(f.seeds())
	if err != nil {
		return nil, err
	}
	for _, file := range seeds {
		seed, err := os.ReadFile(filepath.Join(f.seeds(), file.Name()))
		if err == nil {
			err = results.WriteFile(filepath.Join(f.shelf(queueShelf), fmt.Sprintf("%x", sha1.Sum(seed))), seed)
		}
		if err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(program, f.shelf(queueShelf), "-artifact_prefix="+f.shelf(crashShelf)+"/",
		fmt.Sprint("-max_len=", mutate.MaxInputSize), fmt.Sprint("-timeout=", runLimit.Seconds()), "-detect_leaks=0", "-print_funcs=0", "-print_final_stats=1")
	if c.tool == valueProfile {
		cmd.Args = append(cmd.Args, "-use_value_profile=1")
	}
	cmd.Env = append(cleanEnvironment(), libFuzzerSanitizer)
	return cmd, os.Mkdir(f.shelf(crashShelf), 0o755)
}

// measureLibFuzzer starts a new process on the same corpus whenever a crash, a timeout or a lack of memory ends one.
func measureLibFuzzer(ctx context.Context, f *fuzzer, c campaign) (*results.Throughput, error) {
	t, first := &results.Throughput{}, f.cmd
	ctx, release := context.WithTimeoutCause(ctx, c.limit, os.ErrDeadlineExceeded)
	defer release()
	for ; ; t.Restarts++ {
		// With the same random seed, it could walk into the same crash each time.
		f.cmd = exec.Command(first.Path, slices.Concat(first.Args[1:], []string{fmt.Sprint("-seed=", c.trial*seedsPerTrial+t.Restarts)})...)
		f.cmd.Env = first.Env
		if err := f.start(); err != nil {
			return nil, err
		}
		select {
		case <-f.exited:
		case <-ctx.Done():
			f.interrupt() // it prints its statistics at once
		}
		f.stop()
		log, err := os.ReadFile(f.log())
		if err != nil {
			return nil, err
		}
		runs := countRuns(log)
		t.Execs, t.PeakMB = t.Execs+runs, max(t.PeakMB, peakMB(f.cmd.ProcessState))
		switch cause := context.Cause(ctx); {
		case cause != nil && !errors.Is(cause, os.ErrDeadlineExceeded):
			return nil, cause
		case cause != nil && t.Execs > 0:
			t.Seconds = c.limit.Seconds()
			return t, nil
		case runs == 0 || f.cmd.ProcessState.Success():
			return nil, commandError(f.cmd, fmt.Errorf("%v after %d runs", f.cmd.ProcessState, runs), log)
		}
		// A wild read can pass in one process and fail in the next. Left in the corpus, its input could end every later one.
		if match := fatalInput.FindSubmatch(log); match != nil {
			if err := os.Remove(filepath.Join(f.shelf(queueShelf), string(match[1]))); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
}

// countRuns reads one process's log.
func countRuns(log []byte) (runs uint64) {
	for _, match := range runCount.FindAllSubmatch(log, -1) {
		count, _ := strconv.ParseUint(string(match[1]), 10, 64)
		runs = max(runs, count)
	}
	return runs
}

// libFuzzerVersion goes by the compiler that made a build, since libFuzzer is a part of that.
func libFuzzerVersion(program string) string {
	var comment []byte
	if file, err := elf.Open(program); err == nil {
		defer file.Close()
		if section := file.Section(".comment"); section != nil {
			comment, _ = section.Data()
		}
	}
	if clang := regexp.MustCompile(`clang version [\d.]+`).Find(comment); clang != nil {
		return fmt.Sprintf("libFuzzer of %s", clang)
	}
	return "libFuzzer"
}
