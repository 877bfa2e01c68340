package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"symfuzz/internal/finding"
	"symfuzz/internal/vm"
)

// defaultMemoryMB is the same for every command, so that a replay is refused no memory that its campaign had.
const defaultMemoryMB = vm.DefaultMemoryLimit >> 20

// limitFlags are the limits, the optional checks and the channel for one run of the program.
type limitFlags struct {
	milliseconds, megabytes uint32
	checks                  []string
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
	err = f.input.complete(cmd, &command)
	return command, err
}
