package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"symfuzz/internal/report"
	"symfuzz/internal/store"
	"symfuzz/internal/triage"
)

// minimizeBudget bounds the work of shrinking an input, and again that of finding the bytes that decide it.
const minimizeBudget = 30 * time.Second

// minimizeTimeout is the limit for one run, as when a campaign examines an error.
const minimizeTimeout = 10 * campaignTimeout

type minimizeOptions struct {
	input, output string
	limits        limitFlags
}

func newMinimizeCommand() *cobra.Command {
	var o minimizeOptions
	cmd := &cobra.Command{
		Use:   "minimize --input FILE -o FILE [flags] -- PROGRAM [ARG...]",
		Short: "Shrink an input, and keep its finding",
		Long: `Remove what can be removed from an input while its first error keeps its kind and its stack,
and say which of the remaining bytes decide it. In the arguments, @@ stands for the input's
path; without it the input is standard input.

It exits with 0 when it has written the result, and with 2 otherwise.`,
		Example:               "  symfuzz minimize --input crash.bin -o small.bin -- ./program @@",
		Args:                  needProgram,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	cmd.Flags().StringVar(&o.input, "input", "", "shrink `FILE`")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "write the result to `FILE`")
	o.limits.register(cmd, minimizeTimeout)
	return cmd
}

func (o *minimizeOptions) run(cmd *cobra.Command, args []string) error {
	if o.input == "" || o.output == "" {
		return errors.New("minimize needs the input to shrink and a file for the result; name them with --input and -o")
	}
	input, err := readInputFile(o.input)
	if err != nil {
		return fmt.Errorf("--input: %w", err)
	}
	command, err := o.limits.command(args)
	if err != nil {
		return err
	}
	// The program can see its input's path, and the result is to be replayed from this one.
	config := command.Machine(o.output)
	config.Notice = func(text string) { note(cmd, text) }
	examiner, err := triage.NewExaminer(config, nil)
	if err != nil {
		return err
	}
	defer examiner.Close()
	original := examiner.Examine(input)
	if original == nil {
		return fmt.Errorf("%s shows no error, so there is nothing to keep; `symfuzz replay` shows what the program does with it", o.input)
	}

	small, finished := examiner.Minimize(input, minimizeBudget)
	if !finished {
		note(cmd, "the work limit ended the search; minimizing the result again may shrink it further")
	}
	if confirmed, _, err := command.Confirm(o.output, small, original); err != nil {
		return err
	} else if confirmed == nil {
		return errors.New("a fresh run of the shrunk input shows another finding, so nothing is written")
	}
	if err := os.WriteFile(o.output, small, 0o666); err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	offsets, known := examiner.DecidingBytes(small, minimizeBudget)
	fmt.Fprintf(cmd.OutOrStdout(), "%s\n%s: %d of %d bytes; %s\n", report.Headline(original),
		report.Escape(o.output), len(small), len(input), report.Deciding(store.Spans(offsets), known))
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
