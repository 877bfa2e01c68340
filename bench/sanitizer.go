package main

import (
	"context"
	"path/filepath"
)

// planSanitized gives SymFuzz the sanitizer's build too. The harness is renamed, so that both tools run a main that reads a file.
func (s *session) planSanitized(p part) (jobs []job, err error) {
	for _, name := range headerLibraries {
		args := []string{
			"-DLLVMFuzzerTestOneInput=test_one_input", filepath.Join(programFolder, name+harnessSuffix), filepath.Join(programFolder, harnessDriver), "-lm",
		}
		build := func(ctx context.Context, v variant) (string, error) {
			r := aflRecipe(v, "afl-clang-fast", args...)
			if v == plain {
				r = recipe{command: append([]string{"clang", "-g", "-O2", "-fsanitize=address"}, args...)}
			}
			return s.compile(ctx, name+"-main-"+string(v), r)
		}
		jobs = append(jobs, s.planThroughput(p, subject{name: name, build: build, args: []string{"@@"}, seeds: seedsOf(name)}, nil, nil)...)
	}
	return jobs, nil
}
