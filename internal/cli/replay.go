package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"symfuzz/internal/finding"
	"symfuzz/internal/report"
	"symfuzz/internal/triage"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

// replay's own exit statuses are those of timeout(1), which also runs a program and passes on its status.
const (
	exitPastLimit     = 124
	exitReplayTrouble = 125
)

const replayName = "replay"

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
		Short: "Run a program on one input, and report its errors",
		Long: `Run a program on one input, with the checks of a campaign, and pass on its output and exit
status. In the arguments, @@ stands for the input's path; without it the input is standard input.

It prints a report of each finding, and then exits with 1. It exits with 124 past a limit,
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
	command, err := o.limits.command(cmd, args)
	if err != nil {
		return err
	}
	source, path := cmd.InOrStdin(), finding.UnnamedInput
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
	config.Dialogue = func(fromPeer bool, data []byte) { report.Message(cmd.ErrOrStderr(), fromPeer, data) }
	config.Notice = func(text string) { note(cmd, text) }
	examiner, err := triage.NewExaminer(config, nil)
	if err != nil {
		return err
	}
	defer examiner.Close()

	// A program that never asks for its input must not make the user wait at a terminal.
	var input []byte
	if examiner.ReadsInput() {
		if input, err = readInput(source); err != nil {
			return err
		}
	}
	if command.Input.IsString() && len(input) > linux.MaxString {
		return fmt.Errorf("the input has %d bytes, and Linux allows an argument or a variable only %d", len(input), linux.MaxString)
	}
	findings, ending := examiner.Examine(input)
	return o.conclude(cmd, findings, ending)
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

func (o *replayOptions) conclude(cmd *cobra.Command, findings []*finding.Finding, ending triage.Ending) error {
	stderr := cmd.ErrOrStderr()
	for i, f := range findings {
		if i > 0 {
			fmt.Fprintln(stderr)
		}
		report.Finding(stderr, f)
	}
	if len(findings) > 0 {
		return exitStatus(exitFinding)
	}
	switch ending.End {
	case vm.Failed:
		return ending.Failure
	case vm.Hung:
		fmt.Fprintln(stderr, "symfuzz: the program did not finish; -t sets the time limit")
		return exitStatus(exitPastLimit)
	case vm.OutOfMemory:
		if ending.Refusal != "" {
			fmt.Fprintln(stderr, "symfuzz: the run has met a limit of SymFuzz's own, which the note above names")
			return exitStatus(exitPastLimit)
		}
		fmt.Fprintf(stderr, "symfuzz: the program asked for more memory than the limit of %d MiB; -m sets it\n", o.limits.megabytes)
		return exitStatus(exitPastLimit)
	}
	return exitStatus(ending.Status)
}
