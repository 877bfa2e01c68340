// Bench measures SymFuzz against AFL++ and libFuzzer, against its own other schedules, and against native speed.
// docs/benchmarks.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"symfuzz/bench/internal/results"
	"symfuzz/bench/internal/tables"
)

type options struct {
	out, symfuzz    string
	swftophp, conda string
	reports         string
	harnesses       string
	subjects, tools []string
	flags           []string
	trials, core    int
	budget          time.Duration
}

func main() {
	var o options
	pflag.StringVarP(&o.out, "out", "o", "build/bench", "add the results to `FOLDER`; trials that are already there are not run again")
	pflag.StringVar(&o.symfuzz, "symfuzz", "", "measure the SymFuzz at `PATH` (default a build of this tree)")
	pflag.StringVar(&o.swftophp, "swftophp", "", "libming's swftophp, as a `PATTERN` in which {} stands for plain, asan, aflasan, aflcmplog and aflplain")
	pflag.StringVar(&o.conda, "conda", "", "the `FOLDER` that holds conda-forge's gif2rgb and imginfo")
	pflag.StringVar(&o.reports, "reports", "", "the `FOLDER` that holds the builds, seeds and text of each report in "+catalogFile)
	pflag.StringVar(&o.harnesses, "harnesses", "", "the `FOLDER` that holds the builds of the harnesses for "+strings.Join(readyLibraries, ", "))
	pflag.StringSliceVar(&o.subjects, "subjects", nil, "run only the subjects that match one of these `GLOBS`")
	pflag.StringSliceVar(&o.tools, "tools", nil, "run these `TOOLS` in the place of each part's own")
	pflag.StringArrayVar(&o.flags, "flag", nil, "pass one more `WORD` to symfuzz fuzz (repeatable)")
	pflag.IntVar(&o.trials, "trials", 0, "run trials 1 to `N` (default by part)")
	pflag.DurationVar(&o.budget, "budget", 0, "give each trial this `TIME`, such as 90s (default by part)")
	pflag.IntVar(&o.core, "core", -1, "run on core `N`; -1 takes one that no other run has")
	pflag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage, from the repository's root: go run ./bench [flags] PART...\n\n%s\nFlags:\n%s",
			describeParts(), pflag.CommandLine.FlagUsages())
	}
	pflag.Parse()
	if pflag.NArg() == 0 {
		pflag.Usage()
		os.Exit(2)
	}
	if slices.Contains(pflag.Args(), "quick") && !pflag.CommandLine.Changed("out") {
		o.out += "-quick" // or its short trials would stand in for the first of the full ones
	}
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, o, pflag.Args())
	release()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, names []string) error {
	chosen, err := chooseParts(o, names)
	if err != nil {
		return err
	}
	if len(chosen) > 0 {
		s, problem := newSession(ctx, o)
		if problem != nil {
			return problem
		}
		defer s.close()
		err = s.runParts(ctx, chosen)
	}
	return errors.Join(err, report(results.Folder(o.out)))
}

// report prints the tables of all that the folder holds, and saves them there with the plots.
func report(folder results.Folder) error {
	records, err := folder.Load()
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return fmt.Errorf("%s holds no results", folder)
	}
	text := tables.Markdown(records)
	fmt.Print(text)
	if err := results.WriteFile(filepath.Join(string(folder), "results.md"), []byte(text)); err != nil {
		return err
	}
	for _, plot := range tables.Plots(records) {
		svg, err := plot.Draw()
		if err == nil {
			err = results.WriteFile(filepath.Join(string(folder), plot.Name+".svg"), svg)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
