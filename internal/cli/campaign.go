package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"symfuzz/internal/campaign"
	"symfuzz/internal/report"
	"symfuzz/internal/store"
	"symfuzz/internal/supervisor"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
	"symfuzz/internal/triage"
	"symfuzz/internal/vm"
)

// campaignTimeout is AFL++'s default limit for one run.
const campaignTimeout = time.Second

// defaultName is the folder inside OUT, as in AFL++.
const defaultName = "default"

// campaignFlags are the flags that fuzz and solve share.
type campaignFlags struct {
	targets   targetFlags
	limits    limitFlags
	cluster   clusterFlag // only fuzz registers it
	out, name string      // only fuzz has a flag for name
	confirm   string
	baseline  baselineFlag
	duration  durationFlag
	disabled  []string
	unchanged bool // the patch leaves nothing to search for
}

func (f *campaignFlags) register(cmd *cobra.Command) {
	f.targets.register(cmd)
	cmd.Flags().StringVarP(&f.out, "output", "o", "symfuzz-out", "write to the folder `OUT`, or resume the campaign there")
	cmd.Flags().VarP(&f.duration, "duration", "V", "stop after `TIME`: seconds, or as in 90s, 5m or 2h (default no limit)")
	f.baseline.register(cmd)
	cmd.Flags().StringVar(&f.confirm, "confirm", "", "run each finding natively on `PROGRAM`, your sanitizer build, and record whether it agrees")
	cmd.Flags().StringSliceVar(&f.disabled, "disable", nil, "turn off the techniques of these `NAMES`, for measuring")
	cmd.Flags().Lookup("disable").Hidden = true
	f.limits.register(cmd, campaignTimeout)
	f.name = defaultName
	f.supervise(cmd)
}

// configure turns the flags into a campaign's configuration. Nothing is written yet.
func (f *campaignFlags) configure(cmd *cobra.Command, args []string, seeds []store.SeedFile) (config campaign.Config, err error) {
	config.Start, config.Duration = time.Now(), time.Duration(f.duration)
	if config.Engine = engineOf(cmd); config.Engine != nil {
		keepTime(&config)
	}
	if config.Disabled, err = technique.Parse(f.disabled); err != nil {
		return config, fmt.Errorf("--disable: %w", err)
	}
	if f.confirm != "" {
		if config.Confirm, err = exec.LookPath(f.confirm); err != nil {
			return config, fmt.Errorf("--confirm: %w; name a build of the program, as in --confirm ./program-asan", err)
		}
	}
	if config.Command, err = f.limits.command(cmd, args); err != nil {
		return config, f.targets.suggestCalls(cmd, err)
	}
	if err := config.Command.CheckNative(); err != nil && f.confirm != "" {
		return config, fmt.Errorf("--confirm: %w", err)
	}
	config.Seeds, config.InputFlags, config.SuppressionFiles = seeds, f.limits.input.words(), f.limits.suppressions
	if config.Command.ChoosesPath() {
		var paths []string
		for _, seed := range seeds {
			paths = append(paths, seed.Path)
		}
		config.Command.Extension = sharedExtension(paths)
	}
	if err := f.baseline.load(cmd, &f.limits, config.Command); err != nil {
		return config, err
	}
	config.Targets, err = f.targets.resolveIn(cmd, &config.Command, &f.baseline, seeds)
	if f.unchanged = errors.Is(err, target.ErrUnchanged); f.unchanged {
		note(cmd, "the patch changes no code of the program, which is the same as the baseline, so only the seeds are run")
		return config, nil
	}
	for _, t := range config.Targets {
		if check := vm.Kind(t.Kind.Optional()).Check(); check&^config.Command.Checks != 0 {
			config.Command.Checks |= check
			note(cmd, fmt.Sprintf("--check %v is on, since a target is of the kind %q", check, t.Kind))
		}
	}
	return config, err
}

// keepTime makes -V count from when the user started the campaign. The time that earlier engines
// ran for is in the folder already, so a later one starts a clock of its own for what is left.
func keepTime(config *campaign.Config) {
	const least = 2 * time.Second // to load the findings, and report them
	if config.Engine.Restarts == 0 {
		config.Start = config.Start.Add(-time.Since(config.Engine.Start))
	} else if config.Duration > 0 {
		config.Duration = max(config.Duration-time.Since(config.Engine.Start), least)
	}
}

// run carries out a campaign in OUT/name, and prints its summary.
func (f *campaignFlags) run(cmd *cobra.Command, config campaign.Config, opening string) (err error) {
	if config.Store, err = store.Open(f.out, f.name); err != nil {
		return err
	}
	defer config.Store.Close()
	if config.Seeds == nil && config.Command.ChoosesPath() {
		config.Command.Extension = config.Store.Previous().Extension
	}
	if err := config.Store.WriteSetup(report.Command(withoutSecrets(os.Args))); err != nil {
		return err
	}
	ctx, release := signal.NotifyContext(context.Background(), supervisor.StopSignals()...)
	if config.Engine == nil {
		defer release() // an engine gets each Ctrl-C twice, and the second must not cut its ending short
	}
	if config.Engine != nil {
		config.Store.SetOwner(config.Engine.Supervisor)
	}
	if config.Fuzzes() {
		config.Peers = append(config.Peers, campaign.Siblings(config.Store))
	}
	if err := f.cluster.join(ctx, cmd, &config); err != nil {
		return err
	}

	fmt.Fprintln(cmd.ErrOrStderr(), report.Escape(opening))
	display := newDisplay(cmd.ErrOrStderr())
	config.Listener = display
	if f.unchanged {
		config.Until = campaign.UntilLoaded
	}
	var status campaign.Status
	stopBaseline, err := f.baseline.start(ctx, &config)
	if err == nil {
		status, err = campaign.Run(ctx, config)
	}
	stopBaseline()
	display.close()
	if err != nil {
		return err
	}
	if err := printResult(cmd, func(w io.Writer) { report.Summary(w, status, config.Store.Dir(), os.Args[0]) }); err != nil {
		return fmt.Errorf("%w; `symfuzz report` reads it from %s", err, f.out)
	}
	if slices.ContainsFunc(status.Findings, func(f triage.Found) bool { return f.Baseline != store.Existing }) {
		return exitStatus(exitFinding)
	}
	if why := status.Summary.Incomplete; why != "" {
		return fmt.Errorf("the campaign has not done its job: %s; give it more time with -V, or fewer inputs, as `symfuzz minimize` picks them", why)
	}
	return nil
}
