package main

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/program"
)

// analyzed are installed programs with from 1 to 25 MB of code.
var analyzed = []string{"bash", "perl", "cc1"}

// planAnalyses measures each program with a target, and with none, when SymFuzz ranks the sites itself.
func (s *session) planAnalyses(p part) (jobs []job, err error) {
	if !slices.Contains(p.tools, "symfuzz") {
		return nil, nil
	}
	for _, name := range analyzed {
		path, err := findProgram(name)
		if err != nil {
			progress("%s: %s is left out, as it is not installed", p.name, name)
			continue
		}
		for _, mode := range []string{"target", "no-target"} {
			jobs = append(jobs, job{mode, []string{name}, func(ctx context.Context, _ int, _ []string) ([]outcome, error) {
				ctx, cancel := context.WithTimeout(ctx, p.budget)
				defer cancel()
				return s.analyze(ctx, path, mode == "target")
			}})
		}
	}
	return jobs, nil
}

// findProgram looks among GCC's own programs, and then on PATH.
func findProgram(name string) (string, error) {
	path, err := exec.Command("gcc", "-print-prog-name="+name).Output()
	if err != nil {
		return "", err
	}
	return exec.LookPath(strings.TrimSpace(string(path)))
}

func (s *session) analyze(ctx context.Context, path string, aimed bool) ([]outcome, error) {
	size, err := codeSize(path)
	if err != nil {
		return nil, err
	}
	args := []string{"analyze"}
	if aimed {
		target, err := middleFunction(path)
		if err != nil {
			return nil, err
		}
		args = append(args, "--target", fmt.Sprintf("%#x", target))
	}
	cmd := exec.CommandContext(ctx, s.symfuzz, append(args, "--", path)...)
	began := time.Now()
	if _, err := output(cmd); err != nil {
		return nil, err
	}
	a := results.Analysis{CodeMB: float64(size) / megabyte, Seconds: time.Since(began).Seconds(), PeakMB: peakMB(cmd.ProcessState)}
	return []outcome{{
		Record: results.Record{Command: cmd.Args, Analysis: &a},
		note:   fmt.Sprintf("%.2f s and %.0f MB for %.1f MB of code", a.Seconds, a.PeakMB, a.CodeMB),
	}}, nil
}

// codeSize counts the bytes of code that SymFuzz analyzes: the program's, and its libraries' except for the C and C++ runtime.
func codeSize(path string) (size uint64, err error) {
	loaded, err := program.Load(path, os.Environ())
	if err != nil {
		return 0, err
	}
	for _, module := range loaded.Modules() {
		if module != loaded.Main && module.Runtime() {
			continue
		}
		file, err := elf.Open(module.Path)
		if err != nil {
			return 0, err
		}
		for _, section := range file.Sections {
			if section.Flags&elf.SHF_EXECINSTR != 0 {
				size += section.Size
			}
		}
		file.Close()
	}
	return size, nil
}

// middleFunction returns the address of the median exported function, as an arbitrary target.
func middleFunction(path string) (uint64, error) {
	file, err := elf.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	addresses := []uint64{file.Entry}
	for _, symbol := range symbols {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Section != elf.SHN_UNDEF {
			addresses = append(addresses, symbol.Value)
		}
	}
	slices.Sort(addresses)
	return addresses[len(addresses)/2], nil
}
