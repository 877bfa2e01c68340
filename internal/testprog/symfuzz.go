package testprog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// SymFuzz returns the path of the real symfuzz binary, which it builds on first use.
func SymFuzz(tb testing.TB) string {
	tb.Helper()
	path, err := builtSymFuzz()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Outcome is how a run of symfuzz ended.
type Outcome struct {
	Status         int // -1 if a signal ended it
	Stdout, Stderr string
}

func (o Outcome) String() string {
	return fmt.Sprintf("exit status %d\n[stdout]\n%s[stderr]\n%s", o.Status, o.Stdout, o.Stderr)
}

// Run runs symfuzz to its end, with stdin as its standard input.
func Run(tb testing.TB, stdin string, args ...string) Outcome {
	tb.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), SymFuzz(tb), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		tb.Fatal(err)
	}
	return Outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// packageDir is taken before any test changes the working directory.
var packageDir, _ = os.Getwd()

// builtSymFuzz keeps the binary in the repository's build folder, so that the tests of all packages share one link.
var builtSymFuzz = sync.OnceValues(func() (string, error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}")
	list.Dir = packageDir
	out, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("go list -m: %w", err)
	}
	root := strings.TrimSpace(string(out))
	dir := filepath.Join(root, "build", "test")
	// The go command reuses a test's result until a file changes that the test has looked at.
	look := func(_ string, _ fs.DirEntry, err error) error { return err }
	err = errors.Join(os.MkdirAll(dir, 0o777),
		filepath.WalkDir(filepath.Join(root, "cmd"), look), filepath.WalkDir(filepath.Join(root, "internal"), look))
	if err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "symfuzz")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/symfuzz")
	build.Dir = root
	if log, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, log)
	}
	return path, nil
})
