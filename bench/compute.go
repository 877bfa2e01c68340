package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/program"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

// computation is a program that works through a file several times, and prints a checksum.
type computation struct {
	name, source, library string
	rounds                int // enough for a native run of some tenths of a second
	input                 func() ([]byte, error)
}

var computations = []computation{
	{"png", "decode_image.c", "-lm", 20, pngInput},
	{"jpeg", "decode_image.c", "-lm", 40, jpegInput},
	{"expat", "parse_xml.c", "-lexpat", 40, xmlInput},
	{"json", "parse_json.c", "-lm", 40, jsonInput},
}

func (s *session) planComputations(p part) (jobs []job, err error) {
	if !slices.Contains(p.tools, "symfuzz") {
		return nil, nil
	}
	for _, c := range computations {
		jobs = append(jobs, job{"symfuzz", []string{c.name}, func(ctx context.Context, _ int, _ []string) ([]outcome, error) {
			ctx, cancel := context.WithTimeout(ctx, p.budget)
			defer cancel()
			return s.compute(ctx, c)
		}})
	}
	return jobs, nil
}

func (s *session) compute(ctx context.Context, c computation) ([]outcome, error) {
	path, err := s.compile(ctx, c.name, recipe{command: []string{"gcc", "-g", "-O2", filepath.Join(programFolder, c.source), c.library}})
	if err != nil {
		return nil, err
	}
	input, err := c.input()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(s.scratch, c.name)
	if err := results.WriteFile(file, input); err != nil {
		return nil, err
	}
	native := exec.CommandContext(ctx, path, file, fmt.Sprint(c.rounds))
	want, err := output(native)
	if err != nil {
		return nil, err
	}
	times := results.Computation{Native: (native.ProcessState.UserTime() + native.ProcessState.SystemTime()).Seconds()}
	if times.Checked, err = runChecked(ctx, native.Args, input, want); err != nil {
		return nil, err
	}
	return []outcome{{
		Record: results.Record{Command: native.Args, Computation: &times},
		note:   fmt.Sprintf("%.3f s, %.2f times native", times.Checked, times.Checked/times.Native),
	}}, nil
}

// runChecked returns the processor seconds of a run on the machine that fuzzes, with its edge counters and checks.
// It times the second run, since in a campaign all but the first find their code translated.
func runChecked(ctx context.Context, args []string, input, want []byte) (seconds float64, err error) {
	loaded, err := program.Load(args[0], nil)
	if err != nil {
		return 0, err
	}
	var got bytes.Buffer
	machine, err := vm.New(vm.Config{Program: loaded, Args: args, Input: linux.Channel{Via: linux.ViaFile, Path: args[1]}, Stdout: &got, Mode: vm.Fast, Cancel: ctx.Done()})
	if err != nil {
		return 0, err
	}
	defer machine.Close()
	machine.SetLoopLimit(math.MaxUint32)
	for range 2 {
		got.Reset()
		before := processorTime(unix.RUSAGE_SELF)
		result := machine.Run(input)
		seconds = (processorTime(unix.RUSAGE_SELF) - before).Seconds()
		if result.End != vm.Exited || result.Status != 0 || len(result.Errors) > 0 || !bytes.Equal(got.Bytes(), want) {
			return 0, fmt.Errorf("the checked run printed %q, not %q, with the ending %d, the status %d and the errors %v",
				got.Bytes(), want, result.End, result.Status, result.Errors)
		}
	}
	return seconds, nil
}
