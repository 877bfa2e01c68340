// Command symfuzz finds inputs that trigger suspected bugs in unmodified x86-64 Linux binaries.
package main

import (
	"os"

	"symfuzz/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
