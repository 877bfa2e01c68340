package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"

	"symfuzz/internal/finding"
	"symfuzz/internal/gdbserver"
	"symfuzz/internal/report"
	"symfuzz/internal/rootcause"
	"symfuzz/internal/store"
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

// mostExplained bounds the findings of one run that get their root causes, since a run may leak from hundreds of places.
const mostExplained = 8

type replayOptions struct {
	inputs    []string
	json, gdb bool
	limits    limitFlags
}

func newReplayCommand() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   replayName + " [--input FILE|CORPUS] [--json | --gdb] [flags] -- PROGRAM [ARG...]",
		Short: "Run a program on an input or a corpus, and report its errors",
		Long: `Run a program on one input, with the checks of a campaign, and pass on its output and exit
status. In the arguments, @@ stands for the input's path; without it the input is standard input.
Given a folder or several inputs, it runs each in silence, and names those that fail.

It prints a report of each finding, and then exits with 1. It exits with 124 past a limit,
and with 125 on a failure of its own.`,
		Example: `  symfuzz replay --input symfuzz-out/default/crashes/id:000000* -- ./program @@
  symfuzz replay --input regressions -- ./program @@
  gdb -ex 'target remote | symfuzz replay --gdb --input crash.bin -- ./program @@' ./program`,
		Args:                  needProgram,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	cmd.Flags().StringArrayVar(&o.inputs, "input", nil, "run `FILE`, or each input of a folder or a campaign (repeatable; default standard input)")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the result as JSON, and what the program prints to standard error")
	cmd.Flags().BoolVar(&o.gdb, "gdb", false, "speak GDB's remote protocol on standard input and output")
	o.limits.register(cmd, 0)
	return cmd
}

func (o *replayOptions) run(cmd *cobra.Command, args []string) error {
	command, err := o.limits.command(cmd, args)
	if err != nil {
		return err
	}
	var paths []string
	if o.inputs = slices.DeleteFunc(o.inputs, func(path string) bool { return path == "" }); len(o.inputs) > 0 {
		if paths, err = store.ListInputs(o.inputs); err != nil {
			return fmt.Errorf("--input: %w", err)
		}
	}
	switch many := isCorpus(o.inputs, paths); {
	case o.gdb && (many || paths == nil || o.json):
		return errors.New("--gdb has standard input and output for itself, and debugs one run; name one file with --input, and leave out --json")
	case o.gdb:
		return serveGDB(cmd, command, paths[0])
	case many:
		return o.replayAll(cmd, command, paths)
	case paths != nil:
		return o.replayOne(cmd, command, paths[0])
	}
	return o.replayOne(cmd, command, "")
}

func serveGDB(cmd *cobra.Command, command finding.Command, path string) error {
	input, err := readInputFile(path)
	if err = cmp.Or(err, checkFits(command, input)); err != nil {
		return fmt.Errorf("--input: %w", err)
	}
	signal.Ignore(os.Interrupt) // GDB passes on a Ctrl-C in its own way
	return gdbserver.Serve(cmd.InOrStdin(), cmd.OutOrStdout(), gdbserver.Config{Machine: command.Machine(path), Input: input, Examine: func() ([]*finding.Finding, error) {
		config := command.Machine(path)
		config.Notice, config.Timeout = func(text string) { note(cmd, text) }, cmp.Or(config.Timeout, minimizeTimeout)
		examiner, err := triage.NewExaminer(config, nil)
		if err != nil {
			return nil, err
		}
		defer examiner.Close()
		findings, ending := examiner.Examine(input)
		if explain(config, input, findings); ending.End == vm.Hung && findings == nil {
			note(cmd, "the run passes the time limit, so GDB will stop at no finding after that; -t raises the limit")
		}
		return findings, nil
	}})
}

func explain(config vm.Config, input []byte, findings []*finding.Finding) {
	causes := rootcause.New(config, new(finding.Sources))
	defer causes.Close()
	for _, f := range findings[:min(len(findings), mostExplained)] {
		causes.Explain(f, input)
	}
}

func checkFits(command finding.Command, input []byte) error {
	if command.Input.IsString() && len(input) > linux.MaxString {
		return fmt.Errorf("the input has %d bytes, and Linux allows an argument or a variable only %d", len(input), linux.MaxString)
	}
	return nil
}

// replayOne reads standard input if the path is "".
func (o *replayOptions) replayOne(cmd *cobra.Command, command finding.Command, path string) error {
	source := cmd.InOrStdin()
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("--input: %w", err)
		}
		defer file.Close()
		source = file
	}
	config := command.Machine(cmp.Or(path, finding.UnnamedInput))
	if config.Stdout, config.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr(); o.json {
		config.Stdout = config.Stderr
	}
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
	if err := checkFits(command, input); err != nil {
		return err
	}
	findings, ending := examiner.Examine(input)
	if explain(config, input, findings); o.json {
		if err := report.ReplayJSON(cmd.OutOrStdout(), []report.Replay{{Input: path, Findings: findings, Ending: ending}}, new(finding.Sources)); err != nil {
			return err
		}
	}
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
	for _, rule := range ending.Suppressed {
		note(cmd, "an error is suppressed by "+rule.Name)
	}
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
