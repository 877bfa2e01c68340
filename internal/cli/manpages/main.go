// Command manpages writes the manual pages, which are made from the commands' help, into a folder.
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"symfuzz/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manpages FOLDER")
		os.Exit(2)
	}
	root := cli.Commands()
	root.DisableAutoGenTag = true
	root.InitDefaultVersionFlag()
	root.Long += "\n\nThe full manual is in /usr/share/doc/symfuzz, or in the tarball's share/doc/symfuzz."
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(nameValue)
	}
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "SymFuzz", Manual: "SymFuzz manual"}, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manpages:", err)
		os.Exit(1)
	}
}

// nameValue makes a flag read as in --help. Cobra's pages show the default where the value's name belongs.
func nameValue(flag *pflag.Flag) {
	name, usage := pflag.UnquoteUsage(flag)
	if name == "" {
		return
	}
	if !slices.Contains([]string{"", "0", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	flag.DefValue, flag.Usage = name, usage
}
