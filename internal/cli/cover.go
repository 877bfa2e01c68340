package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"symfuzz/internal/cover"
	"symfuzz/internal/finding"
	"symfuzz/internal/report"
	"symfuzz/internal/store"
	"symfuzz/internal/vm"
)

type coverOptions struct {
	corpus []string
	lcov   string
	limits limitFlags
}

func newCoverCommand() *cobra.Command {
	var o coverOptions
	cmd := &cobra.Command{
		Use:   "cover -i CORPUS [--lcov FILE] [flags] -- PROGRAM [ARG...]",
		Short: "Show the lines and functions that a corpus or a campaign runs",
		Long: `Run each input, and count the lines and the functions that ran in each source file. The program
needs debug information, and no instrumentation. In the arguments, @@ stands for the input's path;
without it the input is standard input.

It exits with 0 when it has written the result, and with 2 otherwise.`,
		Example: `  symfuzz cover -i seeds -- ./program @@
  symfuzz cover -i symfuzz-out --lcov lines.info -- ./program @@ && genhtml -o coverage lines.info`,
		Args:                  needProgram,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	cmd.Flags().StringArrayVarP(&o.corpus, "input", "i", nil, "run the file, the folder or the campaign `CORPUS` (repeatable)")
	cmd.Flags().StringVar(&o.lcov, "lcov", "", "also write an lcov tracefile to `FILE` (- is standard output, in the place of the table)")
	o.limits.register(cmd, minimizeTimeout)
	return cmd
}

func (o *coverOptions) run(cmd *cobra.Command, args []string) error {
	if o.corpus == nil {
		return errors.New("cover needs inputs to run; name a folder of them, or a campaign's, with -i")
	}
	paths, err := store.ListInputs(o.corpus)
	if err != nil {
		return fmt.Errorf("-i: %w", err)
	}
	command, err := o.limits.command(cmd, args)
	if err != nil {
		return err
	}
	lines := cover.NewLines(command.Program)
	if len(lines.Files()) == 0 {
		return fmt.Errorf("%s has no line information; rebuild it with -g and do not strip it", args[0])
	}
	if err := runCorpus(cmd, command, paths, func(_ int, _ []byte, m *vm.Machine) { lines.Add(m) }); err != nil {
		return err
	}
	if o.lcov != standardOutput {
		err = report.CoverageTable(cmd.OutOrStdout(), lines.Files())
	}
	return cmp.Or(err, writeReport(cmd, "--lcov", o.lcov, func(w io.Writer) error { return report.Lcov(w, lines.Files()) }))
}

// runCorpus runs each of some files on a Fast machine that lists instructions, and tells of the runs that did not end by themselves.
func runCorpus(cmd *cobra.Command, command finding.Command, paths []string, ran func(index int, input []byte, m *vm.Machine)) error {
	if command.ChoosesPath() {
		command.Extension = sharedExtension(paths)
	}
	config := command.Machine(finding.UnnamedInput)
	config.Mode, config.ListInstructions, config.Notice = vm.Fast, true, func(text string) { note(cmd, text) }
	machine, err := vm.New(config)
	if err != nil {
		return err
	}
	defer machine.Close()
	if !machine.ReadsInput() {
		note(cmd, ignoresInput(command))
	}
	var unfinished []string
	for i, path := range paths {
		input, err := readInputFile(path)
		if err != nil {
			return err
		}
		if end := machine.Run(input).End; end != vm.Exited {
			unfinished = append(unfinished, path)
		}
		ran(i, input, machine)
	}
	if unfinished != nil {
		note(cmd, fmt.Sprintf("runs that ended at an error or a limit: %d of %d, such as that of %s; `symfuzz replay` tells why", len(unfinished), len(paths), unfinished[0]))
	}
	return nil
}

func ignoresInput(command finding.Command) string {
	return command.Args[0] + " ends without reading its input, so all inputs give the same run; if it takes a file name, put @@ in its arguments"
}
