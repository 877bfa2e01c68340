// Package cli is the command line: its flags, messages and exit statuses.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"symfuzz/internal/report"
)

// The exit statuses of every command but replay, which passes on the program's own.
const (
	exitClean   = 0
	exitFinding = 1
	exitTrouble = 2
)

// exitStatus is returned by a command that has said all it has to say, and ends with that status.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// Main runs the command that args name, and returns the process's exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return execute(context.Background(), args, stdin, stdout, stderr)
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitClean
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(stderr, "symfuzz:", report.EscapeLines(err.Error()))
	if cmd.Name() == replayName {
		return exitReplayTrouble
	}
	return exitTrouble
}

// The help lists the commands in the order in which they are added.
func init() { cobra.EnableCommandSorting = false }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "symfuzz",
		Short: "Find an input that triggers a suspected bug in an unmodified x86-64 Linux binary",
		Long: `SymFuzz finds an input that triggers a suspected bug in an unmodified x86-64 Linux binary.
It fuzzes toward the place you name, solves the conditions that mutation cannot pass,
and checks memory accesses as the program runs. No rebuild and no harness are needed.`,
		Example: `  symfuzz fuzz --target parser.c:120 -i seeds -- ./program @@         # aim at a line
  symfuzz fuzz --targets asan.log -i seeds -- ./program @@            # reproduce a crash report
  git diff HEAD~1 | symfuzz fuzz --targets - -V 300 -- ./program @@   # test a patch
  symfuzz report symfuzz-out --html report.html                       # see what came of it`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(newFuzzCommand(), newSolveCommand(), newAnalyzeCommand(), newReplayCommand(), newMinimizeCommand(), newCoverCommand(), newStatusCommand(), newReportCommand())
	for _, cmd := range root.Commands() {
		cmd.Flags().SetInterspersed(!strings.Contains(cmd.Use, "PROGRAM")) // what follows PROGRAM is its own, even without `--`
		completeFlags(cmd)
		noteRepeats(cmd)
	}
	return root
}

// note tells the user something that is not the command's result.
func note(cmd *cobra.Command, text string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "note:", report.EscapeLines(text))
}

// printResult writes to standard output, and fails if any of that is lost.
func printResult(cmd *cobra.Command, write func(io.Writer)) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	write(out)
	if err := out.Flush(); err != nil {
		return fmt.Errorf("cannot print the result: %w", err)
	}
	return nil
}

// needProgram checks the arguments of a command that ends in "-- PROGRAM [ARG...]".
func needProgram(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no program given; name it last, as in `%s -- ./program`", cmd.CommandPath())
	}
	if cmd.ArgsLenAtDash() < 0 && slices.Contains(args, "--") {
		return fmt.Errorf("%q stands before `--` but belongs to no flag; see `%s --help`", args[0], cmd.CommandPath())
	}
	return nil
}
