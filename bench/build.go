package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// buildFolder holds the compiled programs, inside the results folder.
const buildFolder = ".build"

// variant is a way to build a program. The names are those that --swftophp fills in, and of the files under --harnesses.
type variant string

const (
	plain     variant = "plain"     // for SymFuzz
	traced    variant = "traced"    // for the judge of reach
	asan      variant = "asan"      // for the judge of exposure
	covered   variant = "covered"   // for llvm-cov
	libFuzzer variant = "libfuzzer" // with AddressSanitizer
	aflASan   variant = "aflasan"   // for AFL++
	aflCmpLog variant = "aflcmplog" // for its -c
	aflPlain  variant = "aflplain"  // for AFL++ without a sanitizer
)

// builder returns the path of a program's variant.
type builder func(context.Context, variant) (string, error)

// recipe is a compiler's command, less its output.
type recipe struct {
	env, command []string
}

// aflRecipe instruments sources for one of AFL++'s variants.
func aflRecipe(v variant, compiler string, args ...string) recipe {
	env := map[variant][]string{aflASan: {"AFL_USE_ASAN=1"}, aflCmpLog: {"AFL_LLVM_CMPLOG=1"}}[v]
	return recipe{append(env, "AFL_QUIET=1"), append([]string{compiler, "-g", "-O2"}, args...)}
}

// compile follows a recipe, unless the results folder has what it makes from the same sources.
func (s *session) compile(ctx context.Context, name string, r recipe) (string, error) {
	hash := sha256.New()
	fmt.Fprint(hash, r)
	for _, arg := range r.command {
		if extension := filepath.Ext(arg); extension == ".c" || extension == ".cc" {
			source, err := withHeaders(arg)
			if err != nil {
				return "", err
			}
			hash.Write(source)
		}
	}
	path := filepath.Join(s.out, buildFolder, fmt.Sprintf("%s-%.6x", name, hash.Sum(nil)))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.CommandContext(ctx, r.command[0], slices.Concat(r.command[1:], []string{"-o", draft})...)
	cmd.Env = append(cleanEnvironment(), r.env...)
	if _, err := output(cmd); err != nil {
		return "", err
	}
	return path, os.Rename(draft, path)
}

var relativeInclude = regexp.MustCompile(`(?m)^#include "(\.\.?/.+)"`)

// withHeaders returns a source, followed by the headers that it includes by a relative path.
func withHeaders(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	for _, include := range relativeInclude.FindAllStringSubmatch(string(text), -1) {
		header, err := os.ReadFile(filepath.Join(filepath.Dir(path), include[1]))
		if err != nil {
			return nil, err
		}
		text = append(text, header...)
	}
	return text, err
}

// cleanEnvironment leaves out the user's settings for AFL++ and the sanitizers.
func cleanEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "AFL_") || strings.Contains(setting, "SAN_OPTIONS=")
	})
}

// output runs a command that must succeed.
func output(cmd *exec.Cmd) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	text, err := cmd.Output()
	if err != nil {
		return nil, commandError(cmd, err, complaints.Bytes())
	}
	return text, nil
}

func commandError(cmd *exec.Cmd, err error, log []byte) error {
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w; docs/benchmarks.md lists the packages to install", err)
	}
	const shown = 2000
	return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, log[max(0, len(log)-shown):])
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && info.Mode()&0o111 != 0
}

// prebuilt returns a builder for programs that the user made. The plain one serves for tracing too.
func prebuilt(pattern string) builder {
	return func(_ context.Context, v variant) (string, error) {
		if v == traced {
			v = plain
		}
		path, err := filepath.Abs(strings.ReplaceAll(pattern, "{}", string(v)))
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
}
