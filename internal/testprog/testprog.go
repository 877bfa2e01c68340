// Package testprog compiles the C, C++, Rust and assembly fixtures that tests run, and SymFuzz itself.
package testprog

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Tool returns the path of a program that the test cannot do without.
// A missing one fails the test: a skip would hide an unchecked oracle.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		tb.Fatalf("%s is not installed; `make test` installs what the tests need", name)
	}
	return path
}

// Slow leaves a test out of `go test -short`. It is for those that take over half a second.
func Slow(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("too slow for -short")
	}
}

// Build compiles a source file with gcc, or g++ for a .cc file and rustc for a .rs file, and returns the binary's path.
// Debug information is on unless the flags hold -g0.
func Build(tb testing.TB, source string, flags ...string) string {
	tb.Helper()
	compilers := map[string]string{".cc": "g++", ".rs": "rustc"}
	return BuildWith(tb, cmp.Or(compilers[filepath.Ext(source)], "gcc"), source, flags...)
}

// BuildWith is Build with a chosen compiler.
func BuildWith(tb testing.TB, compiler, source string, flags ...string) string {
	tb.Helper()
	out := filepath.Join(tb.TempDir(), strings.TrimSuffix(filepath.Base(source), filepath.Ext(source)))
	args := append([]string{"-g", "-o", out, source}, flags...)
	if log, err := exec.Command(Tool(tb, compiler), args...).CombinedOutput(); err != nil {
		tb.Fatalf("%s %s: %v\n%s", compiler, strings.Join(args, " "), err, log)
	}
	return out
}

// Source writes text to a temporary file of the given name and returns its path.
func Source(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}
