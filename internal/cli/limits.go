package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"symfuzz/internal/finding"
	"symfuzz/internal/intake"
	"symfuzz/internal/suppress"
	"symfuzz/internal/vm"
)

// defaultMemoryMB is the same for every command, so that a replay is refused no memory that its campaign had.
const defaultMemoryMB = vm.DefaultMemoryLimit >> 20

// limitFlags are the limits, the optional checks and the channel for one run of the program.
type limitFlags struct {
	milliseconds, megabytes uint32
	checks, suppressions    []string
	input                   inputFlags
	mustEnd                 bool // the time limit cannot be turned off
}

func (f *limitFlags) register(cmd *cobra.Command, timeout time.Duration) {
	usage := "end a run after `MS` milliseconds"
	if f.mustEnd = timeout > 0; !f.mustEnd {
		usage += " (default no limit, or 1000 with --check hangs)"
	}
	cmd.Flags().Uint32VarP(&f.milliseconds, "timeout", "t", uint32(timeout.Milliseconds()), usage)
	cmd.Flags().Uint32VarP(&f.megabytes, "memory", "m", defaultMemoryMB, "let a run use `MB` mebibytes of memory")
	cmd.Flags().StringSliceVar(&f.checks, "check", nil, "also report `KIND`: leaks, uninitialized, hangs or memory (repeatable, or with commas)")
	cmd.Flags().StringArrayVar(&f.suppressions, "suppressions", nil, "take the errors that `FILE` lists for no findings: lines of KIND:PATTERN, or Valgrind's blocks (repeatable)")
	f.input.register(cmd)
}

// command finds the program that args name.
func (f *limitFlags) command(cmd *cobra.Command, args []string) (finding.Command, error) {
	if f.megabytes == 0 {
		return finding.Command{}, errors.New("-m must be at least 1")
	}
	if f.mustEnd && f.milliseconds == 0 {
		return finding.Command{}, errors.New("-t must be at least 1, or one endless run would stop the campaign")
	}
	checks, err := vm.ParseChecks(f.checks)
	if err != nil {
		return finding.Command{}, fmt.Errorf("--check: %w", err)
	}
	if checks&vm.CheckHangs != 0 && f.milliseconds == 0 {
		f.milliseconds = uint32(campaignTimeout.Milliseconds()) // with no limit, no run would be a hang
	}
	command := finding.Command{
		Args: args, Env: os.Environ(), Checks: checks,
		MemoryLimit: uint64(f.megabytes) << 20, Timeout: time.Duration(f.milliseconds) * time.Millisecond,
	}
	for _, path := range f.suppressions {
		rules, err := readSuppressions(cmd, path)
		if err != nil {
			return command, fmt.Errorf("--suppressions %s: %w", path, err)
		}
		command.Suppressions = append(command.Suppressions, rules...)
	}
	err = f.input.complete(cmd, &command)
	return command, err
}

func readSuppressions(cmd *cobra.Command, path string) (suppress.List, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := intake.ReadText(file)
	if err != nil {
		return nil, err
	}
	rules, skipped, err := suppress.Parse(text)
	if skipped != "" {
		note(cmd, path+": "+skipped)
	}
	return rules, err
}
