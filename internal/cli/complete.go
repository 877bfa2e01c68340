package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"symfuzz/internal/vm"
)

// flagChoices has the values of the flags that take one of a few words.
var flagChoices = map[string][]cobra.Completion{
	"check":    vm.AllChecks.Names(),
	"schedule": {"auto", "paper", "aflgo", "coverage"},
	"via":      {"argument", "env:", "socket"},
	"until":    {"reached", "exposed", "time"},
}

// completeFlags tells the shell what each flag of a command takes, by the word that stands for its value in the help.
func completeFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		directive := cobra.ShellCompDirectiveNoFileComp
		switch value, _ := pflag.UnquoteUsage(flag); value {
		case "", "FILE", "SEEDS", "CORPUS", "DICT", "PROGRAM", "PATH":
			return // the shell's own completion of paths
		case "OUT", "DIR":
			directive = cobra.ShellCompDirectiveFilterDirs
		}
		// This fails only if the command has given the flag a completion of its own.
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(flagChoices[flag.Name], directive))
	})
}

func completeFolder(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveFilterDirs
}
