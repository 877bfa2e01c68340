//go:build linux && amd64

// Command symfuzz finds inputs that trigger suspected bugs in unmodified x86-64 Linux binaries.
package main

import (
	"os"

	"symfuzz/internal/cli"
)

func main() { os.Exit(cli.Run()) }
