package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"symfuzz/internal/cfg"
	"symfuzz/internal/distance"
	"symfuzz/internal/program"
	"symfuzz/internal/rank"
	"symfuzz/internal/report"
	"symfuzz/internal/target"
)

type analyzeFlags struct {
	targets   targetFlags
	json, dot bool
}

func newAnalyzeCommand() *cobra.Command {
	var flags analyzeFlags
	cmd := &cobra.Command{
		Use:   "analyze [TARGETS] [--json | --dot] -- PROGRAM",
		Short: "Show the targets' sites, call paths and distances, or rank suspicious sites",
		Long: `Show where each target lies, the shortest call path to it and the distances, without running the program.
With no target, list the suspicious sites that a campaign would aim at, with the reasons.`,
		Example: `  symfuzz analyze -- ./program
  symfuzz analyze --target parser.c:120 -- ./program
  symfuzz analyze --targets sites.txt --ordered --json -- ./program
  symfuzz analyze --target 'libpng16.so!png_read_row' --dot -- ./viewer | dot -Tsvg > calls.svg`,
		DisableFlagsInUseLine: true,
		Args:                  needProgram,
		RunE:                  func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	flags.targets.register(cmd)
	cmd.Flags().BoolVar(&flags.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&flags.dot, "dot", false, "print the call graph toward the targets, for Graphviz")
	return cmd
}

func (f *analyzeFlags) run(cmd *cobra.Command, name string) error {
	if f.json && f.dot {
		return errors.New("--json and --dot both go to standard output; give one of them")
	}
	prog, err := program.Load(name, os.Environ())
	if library, ok := errors.AsType[*program.NoEntryError](err); ok {
		prog = library.Library
	} else if err != nil {
		return err
	} else if prog.IsScript {
		return fmt.Errorf("%q is a script, and analyze runs nothing; name the program that it starts (libtool keeps that in .libs/)", name)
	}
	targets, err := f.targets.resolve(cmd, prog)
	if err != nil {
		return err
	}
	analysis, err := analyze(prog, targets)
	if err != nil {
		return err
	}
	switch out := cmd.OutOrStdout(); {
	case f.json:
		return analysis.WriteJSON(out)
	case f.dot:
		return analysis.WriteDOT(out)
	default:
		return analysis.WriteText(out)
	}
}

func analyze(prog *program.Program, targets []target.Target) (*report.Analysis, error) {
	if len(targets) == 0 {
		ranking, err := rank.Rank(prog)
		if err != nil {
			return nil, err
		}
		return report.AnalyzeRanking(prog, ranking), nil
	}
	graph, err := cfg.Build(prog, target.Modules(targets)...)
	if err != nil {
		return nil, err
	}
	return report.Analyze(prog, targets, distance.New(graph, targets)), nil
}
