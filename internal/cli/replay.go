package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"symfuzz/internal/finding"
	"symfuzz/internal/report"
	"symfuzz/internal/vm"
)

// replay's own exit statuses are those of timeout(1), which also runs a program and passes on its status.
const (
	exitPastLimit     = 124
	exitReplayTrouble = 125
)

const replayName = "replay"

// unnamedInput is what @@ becomes when the input comes from standard input. No such file needs to exist.
const unnamedInput = ".cur_input"

// maxReplayInput keeps an endless stream from using up the host's memory. The guest could not hold more.
const maxReplayInput = 1 << 30

type replayOptions struct {
	input  string
	limits limitFlags
}

func newReplayCommand() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   replayName + " [--input FILE] [flags] -- PROGRAM [ARG...]",
		Short: "Run a program once, with every check on",
		Long: `Run a program once, with every check on, and pass on its output and exit status.
In the arguments, @@ stands for the input's path; without it the input is standard input.

On a finding it prints a report and exits with 1. It exits with 124 past a limit,
and with 125 on a failure of its own.`,
		Example:               "  symfuzz replay --input symfuzz-out/default/crashes/id:000000* -- ./program @@",
		Args:                  needProgram,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	cmd.Flags().StringVar(&o.input, "input", "", "take the input from `FILE` (default standard input)")
	o.limits.register(cmd, 0)
	return cmd
}

func (o *replayOptions) run(cmd *cobra.Command, args []string) error {
	command, err := o.limits.command(args)
	if err != nil {
		return err
	}
	source, path := cmd.InOrStdin(), unnamedInput
	if o.input != "" {
		file, err := os.Open(o.input)
		if err != nil {
			return fmt.Errorf("--input: %w", err)
		}
		defer file.Close()
		source, path = file, o.input
	}
	config := command.Machine(path)
	config.Stdout, config.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	config.Notice = func(text string) { note(cmd, text) }
	machine, err := vm.New(config)
	if err != nil {
		return err
	}
	defer machine.Close()

	// A program that never asks for its input must not make the user wait at a terminal.
	var input []byte
	if machine.ReadsInput() {
		if input, err = readInput(source); err != nil {
			return err
		}
	}
	return o.conclude(cmd, machine.Explain(input))
}

func readInput(source io.Reader) ([]byte, error) {
	input, err := io.ReadAll(io.LimitReader(source, maxReplayInput+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the input: %w", err)
	}
	if len(input) > maxReplayInput {
		return nil, fmt.Errorf("the input is longer than the limit of %d GiB", maxReplayInput>>30)
	}
	return input, nil
}

func (o *replayOptions) conclude(cmd *cobra.Command, result *vm.Result) error {
	stderr := cmd.ErrOrStderr()
	if f := finding.Describe(result); f != nil {
		report.Finding(stderr, f)
		return exitStatus(exitFinding)
	}
	switch result.End {
	case vm.Failed:
		return result.Failure
	case vm.Hung:
		fmt.Fprintln(stderr, "symfuzz: the program did not finish; -t sets the time limit")
		return exitStatus(exitPastLimit)
	case vm.OutOfMemory:
		fmt.Fprintf(stderr, "symfuzz: the program asked for more memory than the limit of %d MiB; -m sets it\n", o.limits.megabytes)
		return exitStatus(exitPastLimit)
	}
	return exitStatus(result.Status)
}
