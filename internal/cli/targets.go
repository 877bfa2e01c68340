package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"symfuzz/internal/cfg"
	"symfuzz/internal/distance"
	"symfuzz/internal/finding"
	"symfuzz/internal/intake"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/target"
)

// targetFlags are the flags that say what a command aims at.
type targetFlags struct {
	specs, lists []string
	ordered      bool
}

func (f *targetFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.specs, "target", nil, "aim at `SPEC`: function, file.c:LINE or 0xADDRESS, optionally after libname.so! (repeatable)")
	flags.StringArrayVar(&f.lists, "targets", nil, "aim at what `FILE` names: a crash report or backtrace, a diff, warnings, SARIF, or one SPEC a line (repeatable; - is standard input)")
	flags.BoolVar(&f.ordered, "ordered", false, "make the sites one target that must run in that order, the faulting site last")
}

// resolve finds the targets in the program, and prints a note for each site that had to be moved or skipped.
func (f *targetFlags) resolve(cmd *cobra.Command, prog *program.Program) ([]target.Target, error) {
	return f.resolveIn(cmd, &finding.Command{Program: prog}, new(baselineFlag), nil)
}

// resolveIn is resolve for a command. If the targets lie in a program that this starts on its first seed, the command then follows that one.
func (f *targetFlags) resolveIn(cmd *cobra.Command, command *finding.Command, old *baselineFlag, seeds []store.SeedFile) (targets []target.Target, err error) {
	if f.lists == nil && f.specs == nil {
		if f.ordered {
			return nil, errors.New("--ordered needs sites; name them with --target or --targets")
		}
		return nil, nil
	}
	request := target.Request{Specs: f.specs, Ordered: f.ordered, Baseline: old.follow(command.Program, seeds)}
	if request.Documents, err = f.read(cmd, request.Baseline != nil); err != nil {
		return nil, err
	}
	targets, notes, err := request.Resolve(command.Program)
	if err != nil {
		for _, child := range childrenOf(*command, seeds) {
			request.Baseline = old.follow(child, seeds)
			if theirs, theirNotes, failure := request.Resolve(child); failure == nil {
				command.Program, targets, err = child, theirs, nil
				notes = append(theirNotes, "the targets lie in "+child.Main.Path+", which the program starts")
				break
			}
		}
	}
	for _, text := range notes {
		note(cmd, text)
	}
	return targets, err
}

// childrenOf returns the other programs that a command starts on its first seed. One with no arguments is not run.
func childrenOf(command finding.Command, seeds []store.SeedFile) (children []*program.Program) {
	if command.Args == nil || !command.Program.StartsPrograms() || command.Program.Harness != 0 {
		return nil
	}
	input := surveyInput
	if len(seeds) > 0 {
		input = seeds[0].Data
	}
	started, _ := command.Survey(input) // the campaign would say why the program cannot start
	for _, e := range started {
		if e.Program().Main != command.Program.Main {
			children = append(children, command.Program.Following(e.Program()))
		}
	}
	return children
}

// suggestCalls adds to the error for a library that has no harness: it names the exported functions that --call can fill, and that lead to the targets.
func (f *targetFlags) suggestCalls(cmd *cobra.Command, failure error) error {
	const mostNamed = 8
	noEntry, ok := errors.AsType[*program.NoEntryError](failure)
	if !ok {
		return failure
	}
	library := noEntry.Library
	targets, err := f.resolve(cmd, library)
	if err != nil || len(targets) == 0 {
		return cmp.Or(err, failure)
	}
	graph, err := cfg.Build(library, target.Modules(targets)...)
	if err != nil {
		return err
	}
	distances, exported, steps := distance.New(graph, targets).FunctionDistances(0), library.Main.ExportedFunctions(), map[string]int{}
	for name, symbol := range exported {
		if block := graph.BlockAt(program.Location{Module: library.Main, Addr: symbol.Addr}); block != cfg.NoBlock {
			if n, leads := distances[graph.Blocks[block].Function]; leads {
				if _, err := library.Main.CallAt(symbol.Addr, name); err == nil {
					steps[name] = n
				}
			}
		}
	}
	// The outermost come first, since they make fewest demands of their callers.
	names := slices.SortedFunc(maps.Keys(steps), func(a, b string) int { return cmp.Or(steps[b]-steps[a], cmp.Compare(a, b)) })
	switch {
	case len(names) == 0:
		return fmt.Errorf("%w. No function that it exports both leads to the target and can be called without a harness", failure)
	case !library.Main.HasDebugInfo():
		return fmt.Errorf("%w. These lead to the target, and may or may not take a buffer and a length: %s", failure, strings.Join(names[:min(len(names), mostNamed)], ", "))
	}
	return fmt.Errorf("%w. These lead to the target, and need no harness: %s", failure, strings.Join(names[:min(len(names), mostNamed)], ", "))
}

// read takes a text that changes nothing for an empty diff, if there is a baseline to tell what has changed.
func (f *targetFlags) read(cmd *cobra.Command, hasBaseline bool) (docs []*intake.Document, err error) {
	for i, list := range f.lists {
		if list == "" || slices.Contains(f.lists[:i], list) {
			continue
		}
		source := cmd.InOrStdin()
		if list != "-" {
			file, err := os.Open(list)
			if err != nil {
				return nil, fmt.Errorf("--targets: %w", err)
			}
			defer file.Close()
			source = file
		}
		doc, err := intake.Read(source)
		if _, changesNothing := errors.AsType[intake.NoChange](err); changesNothing && hasBaseline {
			doc = &intake.Document{}
		} else if err != nil {
			return nil, fmt.Errorf("--targets %s: %w", list, err)
		}
		docs = append(docs, doc)
	}
	return docs, nil
}
