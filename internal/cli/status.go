package cli

import (
	"fmt"
	"io"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"

	"symfuzz/internal/report"
	"symfuzz/internal/store"
)

func newStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status OUT",
		Short: "Show how far a running or finished campaign has got",
		Long: `Show each target's state and distance, the speed, the coverage, the solver's work and the
findings of every fuzzer in the output folder OUT. A running campaign's figures are at most
five seconds old. OUT may also be the address that ` + "`fuzz --cluster`" + ` was given.`,
		Example: `  symfuzz status symfuzz-out
  watch symfuzz status symfuzz-out`,
		Args:                  needFolder,
		ValidArgsFunction:     completeFolder,
		DisableFlagsInUseLine: true,
		RunE:                  runStatus,
	}
}

func runStatus(cmd *cobra.Command, args []string) error {
	instances, err := loadInstances(cmd, args[0])
	if err != nil {
		return err
	}
	return printResult(cmd, func(w io.Writer) {
		out := &colorprofile.Writer{Forward: w, Profile: colourProfile(cmd.OutOrStdout())}
		for i, instance := range instances {
			if i > 0 {
				fmt.Fprintln(out)
			}
			fmt.Fprintln(out, report.Screen(instance, 0, 0))
		}
	})
}

// loadInstances reads the state of the campaign that status or report was given.
func loadInstances(cmd *cobra.Command, out string) ([]store.Instance, error) {
	instances, notes, err := readInstances(cmd.Context(), out)
	for _, text := range notes {
		note(cmd, text)
	}
	return instances, err
}

func needFolder(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one output folder, as in `%s symfuzz-out`", cmd.CommandPath())
	}
	return nil
}
