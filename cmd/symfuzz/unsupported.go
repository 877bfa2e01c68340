//go:build !linux || !amd64

package main

import (
	"fmt"
	"os"
	"runtime"
)

func main() {
	fmt.Fprintf(os.Stderr, "symfuzz: this is a build for %s/%s, and SymFuzz needs x86-64 Linux, where it runs a program's code on the CPU itself; "+
		"use such a machine or virtual machine, and build for it with GOOS=linux GOARCH=amd64\n", runtime.GOOS, runtime.GOARCH)
	os.Exit(2)
}
