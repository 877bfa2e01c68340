package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Files in programFolder.
const (
	harnessSuffix = "_harness.c"    // follows the library's name
	harnessDriver = "run_harness.c" // has a main that reads a file
)

var (
	// headerLibraries come as system headers, so the benchmark builds them.
	headerLibraries = []string{"stb_image", "stb_truetype"}
	// readyLibraries are built by the user, in the folder that --harnesses names.
	readyLibraries = []string{"libpng", "libyaml", "lua"}
)

func (s *session) planHarnesses(p part) (jobs []job, err error) {
	for _, name := range headerLibraries {
		harness := subject{name: name, build: s.harnessBuilder(name), seeds: seedsOf(name)}
		jobs = append(jobs, s.planThroughput(p, harness, nil, harness.countCoverage)...)
	}
	if s.harnesses == "" {
		progress("%s: %s are left out, for lack of --harnesses", p.name, strings.Join(readyLibraries, ", "))
		return jobs, nil
	}
	if _, err := os.ReadDir(s.harnesses); err != nil {
		return nil, fmt.Errorf("--harnesses: %w", err)
	}
	for _, name := range readyLibraries {
		if s.wants(name) {
			jobs = append(jobs, s.planReadyHarness(p, name)...)
		}
	}
	return jobs, nil
}

// planReadyHarness leaves out the tools whose builds are missing.
func (s *session) planReadyHarness(p part, library string) []job {
	dir := filepath.Join(s.harnesses, library)
	harness := subject{name: library, build: prebuilt(filepath.Join(dir, "{}")), seeds: seedsOf(library)}
	tools := p.tools
	p.tools = nil
	for _, name := range tools {
		var missing []string
		for _, v := range append(tool(name).builds(), covered) {
			if !isExecutable(filepath.Join(dir, string(v))) {
				missing = append(missing, "the executable "+string(v))
			}
		}
		if missing == nil {
			p.tools = append(p.tools, name)
		} else {
			progress("%s: %s is left out for %s, since %s lacks %s", p.name, library, name, dir, strings.Join(missing, ", "))
		}
	}
	return s.planThroughput(p, harness, nil, harness.countCoverage)
}

// harnessBuilder uses clang for every variant. With -fsanitize=fuzzer, AFL++ links its own driver,
// which has persistent mode and takes the inputs from shared memory.
func (s *session) harnessBuilder(name string) builder {
	source := filepath.Join(programFolder, name+harnessSuffix)
	return func(ctx context.Context, v variant) (string, error) {
		r := aflRecipe(v, "afl-clang-fast", "-fsanitize=fuzzer", source, "-lm")
		switch v {
		case plain:
			r = recipe{command: []string{"clang", "-g", "-O2", "-shared", "-fPIC", source, "-lm"}}
		case libFuzzer:
			r = recipe{command: []string{"clang", "-g", "-O2", "-fsanitize=fuzzer,address", source, "-lm"}}
		case covered:
			driver := filepath.Join(programFolder, harnessDriver)
			r = recipe{command: []string{
				"clang", "-O1", "-fprofile-instr-generate", "-fcoverage-mapping", "--no-system-header-prefix=stb/", source, driver, "-lm",
			}}
		}
		return s.compile(ctx, name+"-"+string(v), r)
	}
}
