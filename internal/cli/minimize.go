package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"symfuzz/internal/finding"
	"symfuzz/internal/report"
	"symfuzz/internal/store"
	"symfuzz/internal/triage"
	"symfuzz/internal/vm"
)

// minimizeBudget bounds the work of shrinking an input, and again that of finding the bytes that decide it.
const minimizeBudget = 30 * time.Second

// minimizeTimeout is the limit for one run, as when a campaign examines an error.
const minimizeTimeout = 10 * campaignTimeout

type minimizeOptions struct {
	inputs []string
	output string
	limits limitFlags
}

func newMinimizeCommand() *cobra.Command {
	var o minimizeOptions
	cmd := &cobra.Command{
		Use:   "minimize --input FILE|CORPUS -o FILE|CORPUS [flags] -- PROGRAM [ARG...]",
		Short: "Shrink an input and keep its finding, or a corpus and keep its coverage",
		Long: `Remove what can be removed from an input while each of its errors keeps its kind and its stack,
and say which of the remaining bytes decide them. In the arguments, @@ stands for the input's
path; without it the input is standard input.

Given a folder or several inputs, it copies those that their coverage needs to a new folder.

It exits with 0 when it has written the result, and with 2 otherwise.`,
		Example: `  symfuzz minimize --input crash.bin -o small.bin -- ./program @@
  symfuzz minimize --input corpus --input symfuzz-out -o smaller -- ./program @@`,
		Args:                  needProgram,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	cmd.Flags().StringArrayVar(&o.inputs, "input", nil, "shrink `FILE`, or a folder or a campaign as a corpus (repeatable)")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "write the result to `FILE`, or to that folder for a corpus")
	o.limits.register(cmd, minimizeTimeout)
	return cmd
}

func (o *minimizeOptions) run(cmd *cobra.Command, args []string) error {
	if o.inputs == nil || o.output == "" {
		return errors.New("minimize needs the input to shrink and a file for the result; name them with --input and -o")
	}
	paths, err := store.ListInputs(o.inputs)
	if err != nil {
		return fmt.Errorf("--input: %w", err)
	}
	command, err := o.limits.command(cmd, args)
	if err != nil {
		return err
	}
	if isCorpus(o.inputs, paths) {
		return o.runOnCorpus(cmd, command, paths)
	}
	return o.runOnFile(cmd, command, paths[0])
}

// isCorpus reports whether the flags have named anything but one file.
func isCorpus(named, paths []string) bool { return len(named) > 1 || !slices.Equal(named, paths) }

func (o *minimizeOptions) runOnFile(cmd *cobra.Command, command finding.Command, path string) error {
	input, err := readInputFile(path)
	if err != nil {
		return fmt.Errorf("--input: %w", err)
	}
	if command.ChoosesPath() && filepath.Ext(o.output) == "" {
		command.Extension = extensionOf(path)
	}
	// The program can see its input's path, and the result is to be replayed from this one.
	config := command.Machine(o.output)
	config.Notice = func(text string) { note(cmd, text) }
	examiner, err := triage.NewExaminer(config, nil)
	if err != nil {
		return err
	}
	defer examiner.Close()
	findings, _ := examiner.Examine(input)
	if findings = finding.Reportable(findings); findings == nil {
		return fmt.Errorf("%s shows no error, so there is nothing to keep; `symfuzz replay` shows what the program does with it", path)
	}
	if findings[0].PastTimeLimit {
		return fmt.Errorf("%s runs past the time limit, and so would each try at shrinking it; it is not minimized, and -t raises the limit", path)
	}

	small, finished := examiner.Minimize(input, minimizeBudget, findings...)
	if !finished {
		note(cmd, "the work limit ended the search; minimizing the result again may shrink it further")
	}
	if err := confirmAll(config, small, findings); err != nil {
		return err
	}
	if err := os.WriteFile(o.output, small, 0o666); err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	offsets, known := examiner.DecidingBytes(small, minimizeBudget, findings...)
	return printResult(cmd, func(w io.Writer) {
		for _, f := range findings {
			fmt.Fprintln(w, report.Headline(f))
			if caveat := f.Caveat(); caveat != "" {
				fmt.Fprintln(w, " ", caveat)
			}
		}
		fmt.Fprintf(w, "%s: %d of %d bytes; %s\n", report.Escape(o.output), len(small), len(input), report.Deciding(store.Spans(offsets), known))
	})
}

// confirmAll checks that a replay of the input would show each of the findings.
func confirmAll(config vm.Config, input []byte, findings []*finding.Finding) error {
	config.Notice = nil
	fresh, err := triage.NewExaminer(config, nil)
	if err != nil {
		return err
	}
	defer fresh.Close()
	shown, _ := fresh.Examine(input)
	if slices.ContainsFunc(findings, func(f *finding.Finding) bool { return !slices.ContainsFunc(shown, f.SameAs) }) {
		return errors.New("a fresh run of the shrunk input shows another finding, so nothing is written")
	}
	return nil
}

func readInputFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readInput(file)
}
