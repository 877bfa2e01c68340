package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"symfuzz/internal/campaign"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/fuzz/stage"
	"symfuzz/internal/mutate"
	"symfuzz/internal/store"
)

// maxWorkers keeps the machines' reserved address space within what a process has.
const maxWorkers = 512

type fuzzOptions struct {
	campaignFlags
	seeds              []string
	schedule, until    string
	dictionaries       []string
	seed               uint64
	workers, maxLength int
	noSymbolic         bool
}

func newFuzzCommand() *cobra.Command {
	var o fuzzOptions
	cmd := &cobra.Command{
		Use:   "fuzz [TARGETS] [-i SEEDS] [flags] -- PROGRAM [ARG...]",
		Short: "Search for inputs that trigger bugs, by fuzzing and solving",
		Long: `Fuzz a program toward its targets, solve the conditions that mutation cannot pass,
and save a confirmed input for each error found. In the arguments, @@ stands for the
input's path; without it the input is standard input.

It exits with 0 when there is no finding, 1 when there is one, and 2 when it could not do its job.
With --baseline, only a new finding counts.`,
		Example: `  symfuzz fuzz --target parser.c:120 -i seeds -- ./program @@
  symfuzz fuzz --ordered --target close_session --target session.c:88 -V 10m -- ./server
  git diff main... | symfuzz fuzz --targets - --baseline ./old/program -i corpus -V 5m -- ./program @@`,
		Args:                  needProgram,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	o.register(cmd)
	o.cluster.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.seeds, "seeds", "i", nil, "start from the file or folder `SEEDS` (repeatable; - only resumes)")
	flags.StringArrayVarP(&o.dictionaries, "dictionary", "x", nil, "use the tokens of `DICT`, in AFL++'s or libFuzzer's format (repeatable)")
	flags.Uint64VarP(&o.seed, "random-seed", "s", 0, "start the random choices from the number `SEED` (default a random one)")
	flags.IntVarP(&o.workers, "jobs", "j", min(runtime.GOMAXPROCS(0), maxWorkers), "run `N` workers")
	flags.Lookup("jobs").DefValue = "one a core"
	flags.IntVar(&o.maxLength, "max-length", mutate.MaxInputSize, "make no input longer than `BYTES`")
	flags.StringVar(&o.schedule, "schedule", string(schedule.Auto), "divide time among inputs by `RULE`: auto, paper, aflgo or coverage")
	flags.BoolVar(&o.noSymbolic, "no-symbolic", false, "only fuzz, with no solver")
	flags.StringVar(&o.until, "until", string(campaign.UntilExposed), "stop at `GOAL`: every target reached, every target exposed, or time")
	flags.StringVar(&o.name, "name", defaultName, "write to the folder `NAME` inside OUT")
	return cmd
}

func (o *fuzzOptions) run(cmd *cobra.Command, args []string) error {
	seeds, err := o.readSeeds()
	if err != nil {
		return err
	}
	config, err := o.configure(cmd, args, seeds)
	if err != nil {
		return err
	}
	if config.MaxLength = o.maxLength; o.maxLength < 1 || o.maxLength > mutate.MaxInputSize {
		return fmt.Errorf("--max-length must be from 1 to %d", mutate.MaxInputSize)
	}
	if !cmd.Flags().Changed("random-seed") {
		o.seed = uint64(rand.Uint32())
	}
	config.Seed, config.Workers, config.Until = o.seed, o.workers, campaign.Until(o.until)
	if config.Engine != nil {
		config.Seed += uint64(config.Engine.Restarts) // or the same inputs would lead to the same death
		o.noSymbolic = o.noSymbolic || config.Engine.NoSolver
	}
	if o.noSymbolic {
		config.Disabled |= stage.Solving
	}
	if config.Schedule, err = schedule.Parse(o.schedule); err != nil {
		return err
	}
	if err := o.check(config); err != nil {
		return err
	}
	if err := o.cluster.parse(cmd); err != nil {
		return err
	}
	if err := o.loadDictionaries(cmd, &config); err != nil {
		return err
	}
	return o.campaignFlags.run(cmd, config, fmt.Sprintf("Fuzzing %s with -j %d -s %d. Ctrl-C stops.", args[0], o.workers, config.Seed))
}

func (o *fuzzOptions) check(config campaign.Config) error {
	switch {
	case config.Workers < 1 || config.Workers > maxWorkers:
		return fmt.Errorf("-j must be from 1 to %d", maxWorkers)
	case config.Until != campaign.UntilReached && config.Until != campaign.UntilExposed && config.Until != campaign.UntilTime:
		return fmt.Errorf("unknown goal %q for --until; choose from reached, exposed, time", config.Until)
	case config.Until == campaign.UntilReached && len(config.Targets) == 0 && !o.unchanged:
		return errors.New("--until reached needs a target; name one with --target or --targets")
	}
	return nil
}

func (o *fuzzOptions) loadDictionaries(cmd *cobra.Command, config *campaign.Config) error {
	for _, path := range o.dictionaries {
		tokens, skipped, err := mutate.LoadDictionary(path)
		if err != nil {
			return fmt.Errorf("-x: %w", err)
		}
		if skipped != "" {
			note(cmd, skipped)
		}
		config.Dictionary = append(config.Dictionary, tokens...)
	}
	return nil
}

func (o *fuzzOptions) readSeeds() (seeds []store.SeedFile, err error) {
	// AFL++ resumes with "-i -". A campaign resumes here in any case, so that only means no seeds.
	roots := slices.DeleteFunc(slices.Clone(o.seeds), func(root string) bool { return root == "-" || root == "" })
	if slices.Contains(o.seeds, "-") && !store.Exists(o.out, o.name) {
		return nil, fmt.Errorf("-i - resumes a campaign, and %s holds none; check -o and --name, or name seeds with -i", filepath.Join(o.out, o.name))
	}
	if seeds, err = store.ReadSeeds(mutate.MaxInputSize, roots...); err != nil {
		return nil, fmt.Errorf("-i: %w", err)
	}
	return seeds, nil
}
