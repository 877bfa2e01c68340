package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"symfuzz/internal/program"
	"symfuzz/internal/target"
)

// targetFlags are the flags that say what a command aims at.
type targetFlags struct {
	specs   []string
	list    string
	ordered bool
}

func (f *targetFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.specs, "target", nil, "aim at `SPEC`: function, file.c:LINE or 0xADDRESS, optionally after libname.so! (repeatable)")
	flags.StringVar(&f.list, "targets", "", "read one SPEC a line from `FILE` (- is standard input)")
	flags.BoolVar(&f.ordered, "ordered", false, "make the sites one target that must run in that order, the faulting site last")
}

// resolve finds the targets in the program, and prints a note for each site that had to be moved.
func (f *targetFlags) resolve(cmd *cobra.Command, prog *program.Program) ([]target.Target, error) {
	listed, err := f.readList(cmd)
	if err != nil {
		return nil, err
	}
	specs := append(f.specs, listed...)
	if len(specs) == 0 {
		if f.ordered {
			return nil, fmt.Errorf("--ordered needs sites; name them with --target or --targets")
		}
		return nil, nil
	}
	targets, notes, err := target.Resolve(prog, specs, f.ordered)
	for _, text := range notes {
		note(cmd, text)
	}
	return targets, err
}

func (f *targetFlags) readList(cmd *cobra.Command) ([]string, error) {
	if f.list == "" {
		return nil, nil
	}
	source := cmd.InOrStdin()
	if f.list != "-" {
		file, err := os.Open(f.list)
		if err != nil {
			return nil, fmt.Errorf("--targets: %w", err)
		}
		defer file.Close()
		source = file
	}
	specs, err := target.ReadList(source)
	if err != nil {
		return nil, fmt.Errorf("--targets %s: %w", f.list, err)
	}
	return specs, nil
}
