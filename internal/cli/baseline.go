package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"symfuzz/internal/baseline"
	"symfuzz/internal/campaign"
	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
)

// baselineFlag is --baseline.
type baselineFlag struct {
	path    string
	command finding.Command // its Program is nil without the flag
}

func (f *baselineFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "baseline", "", "count only the findings that `PROGRAM`, the build before the change, does not have")
}

// load finds the old build, which gets the same arguments as the new one.
func (f *baselineFlag) load(cmd *cobra.Command, limits *limitFlags, of finding.Command) error {
	if f.path == "" {
		return nil
	}
	f.command = of
	f.command.Args = append([]string{f.path}, of.Args[1:]...)
	if err := limits.input.complete(cmd, &f.command); err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	return nil
}

// follow takes the old build's child of that name, if the targets lie in a program that the new one starts.
func (f *baselineFlag) follow(child *program.Program, seeds []store.SeedFile) *program.Program {
	if f.command.Program == nil || child.Launcher == nil || f.command.Program.Launcher != nil && f.command.Program.Main.Name == child.Main.Name {
		return f.command.Program
	}
	for _, old := range childrenOf(f.command, seeds) {
		if old.Main.Name == child.Main.Name {
			return old
		}
	}
	return f.command.Program
}

// start gives a campaign whose store is open its baseline. stop is never nil.
func (f *baselineFlag) start(ctx context.Context, config *campaign.Config) (stop func(), err error) {
	if f.path == "" {
		return func() {}, nil
	}
	old := config.Command
	old.Args, old.Program = f.command.Args, f.follow(config.Command.Program, config.Seeds)
	b, err := baseline.New(ctx, *config, old)
	if err != nil {
		return func() {}, err
	}
	config.Baseline = b
	lines, rules, err := b.SuppressUnavoidable()
	if err != nil || lines == nil {
		return b.Close, err
	}
	var names []string
	for _, rule := range rules {
		names = append(names, rule.Name)
	}
	config.Listener.Note("both builds have errors in every run, which would hide the others, and so are suppressed: " + strings.Join(names, ", "))
	path, err := config.Store.WriteSuppressions(lines)
	config.Command.Suppressions, config.SuppressionFiles = slices.Concat(config.Command.Suppressions, rules), append(config.SuppressionFiles, path)
	return b.Close, err
}
