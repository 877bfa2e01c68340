package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"symfuzz/internal/campaign"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/fuzz/stage"
	"symfuzz/internal/mutate"
	"symfuzz/internal/store"
)

type solveOptions struct {
	campaignFlags
	inputs []string
	until  string
}

func newSolveCommand() *cobra.Command {
	var o solveOptions
	cmd := &cobra.Command{
		Use:   "solve TARGETS --input FILE [flags] -- PROGRAM [ARG...]",
		Short: "Turn one input into one that triggers a bug, by solving alone",
		Long: `Follow an input through the program, and solve for variants that reach the targets and
trigger an error there, with no fuzzing. It stops when every target is exposed, or when
nothing is left to try. In the arguments, @@ stands for the input's path; without it the
input is standard input.

It exits with 0 when there is no finding, 1 when there is one, and 2 when it could not do its job.`,
		Example:               "  symfuzz solve --target parser.c:120 --input ordinary.bin -- ./program @@",
		Args:                  needProgram,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	o.register(cmd)
	cmd.Flags().StringArrayVar(&o.inputs, "input", nil, "start from `FILE` (repeatable)")
	cmd.Flags().StringVar(&o.until, "until", string(campaign.UntilExposed), "stop at `GOAL`: every target reached, or every target exposed")
	return cmd
}

func (o *solveOptions) run(cmd *cobra.Command, args []string) error {
	if o.inputs == nil {
		return errors.New("solve needs an input to start from; name an ordinary one with --input")
	}
	until := campaign.Until(o.until)
	if until != campaign.UntilReached && until != campaign.UntilExposed {
		return fmt.Errorf("unknown goal %q for --until; choose from reached, exposed", until)
	}
	seeds, err := store.ReadSeeds(mutate.MaxInputSize, o.inputs...)
	if err != nil {
		return fmt.Errorf("--input: %w", err)
	}
	config, err := o.configure(cmd, args, seeds)
	if err != nil {
		return err
	}
	if len(config.Targets) == 0 && !o.unchanged {
		return errors.New("solve needs a target; name one with --target or --targets")
	}
	if len(config.Seeds) == 0 {
		return fmt.Errorf("--input: %s holds no file", strings.Join(o.inputs, ", "))
	}
	config.Disabled, config.Schedule, config.Workers, config.Until = config.Disabled|stage.Mutations, schedule.Auto, 1, until
	return o.campaignFlags.run(cmd, config, fmt.Sprintf("Solving %s from %s. Ctrl-C stops.", args[0], strings.Join(o.inputs, ", ")))
}
