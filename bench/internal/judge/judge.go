// Package judge says what an input does to a program, with no help from SymFuzz: AddressSanitizer or
// Valgrind names its first error, and breakpoints in a native run tell which code it reaches.
package judge

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Command is a program and its arguments. An argument "@@" stands for the input's path;
// without one, the input is standard input.
type Command []string

func (c Command) with(input string) []string {
	args := slices.Clone(c)
	if i := slices.Index(args, "@@"); i >= 0 {
		args[i] = input
	}
	return args
}

// run runs the command on an input, and drops its output. How the program ends is no error.
func (c Command) run(ctx context.Context, limit time.Duration, input string, env ...string) error {
	stdin, err := os.Open(input)
	if err != nil {
		return err
	}
	defer stdin.Close()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	args := c.with(input)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdin, cmd.Env = stdin, append(os.Environ(), env...)
	err = cmd.Run()
	if _, ended := errors.AsType[*exec.ExitError](err); ended || ctx.Err() != nil {
		return nil
	}
	return err
}

// Checker finds the first error of a run.
type Checker interface {
	// Check returns nil if the run on the file named input has no error, or does not end.
	Check(ctx context.Context, input string) (*Fault, error)
}

// Access is the direction of a bad access.
type Access string

// The directions.
const (
	Read  Access = "READ"
	Write Access = "WRITE"
)

// AddressSanitizer's names for the errors that both checkers know.
const (
	HeapOverflow = "heap-buffer-overflow"
	UseAfterFree = "heap-use-after-free"
	SEGV         = "SEGV"
	FPE          = "FPE"
)

// Fault is a run's first error.
type Fault struct {
	Kind   string
	Access Access  // "" if it is no bad access to an object
	Stack  []Frame // innermost first, with inlined calls
}

// Frame is one call on a stack. File is a base name, and Function has neither parameters nor a compiler's suffix.
type Frame struct {
	Function, File string
	Line           int
}

func newFrame(function, path string, line int) Frame {
	if end := strings.IndexAny(function, "(."); end > 0 {
		function = function[:end]
	}
	return Frame{Function: function, File: filepath.Base(path), Line: line}
}

// Rule tells one bug from the other errors of a program.
type Rule struct {
	Kinds  []string
	Access Access // "" is any
	// Site must be on the stack. If it has a File, it must be the innermost frame in that file, and the line must agree.
	Site Frame
	// Inside, if set, ends the name of the function that Site called.
	Inside string
	// Callers are the functions directly above Site, nearest first.
	Callers []string
}

// Matches reports whether a fault, which may be nil, is the rule's bug.
func (r Rule) Matches(f *Fault) bool {
	if f == nil || !slices.Contains(r.Kinds, f.Kind) || r.Access != "" && r.Access != f.Access {
		return false
	}
	at := slices.IndexFunc(f.Stack, func(frame Frame) bool {
		if r.Site.File != "" {
			return frame.File == r.Site.File
		}
		return frame.Function == r.Site.Function
	})
	if at < 0 || r.Site.File != "" && f.Stack[at] != r.Site {
		return false
	}
	if r.Inside != "" && (at == 0 || !strings.HasSuffix(f.Stack[at-1].Function, r.Inside)) {
		return false
	}
	callers := f.Stack[at+1:]
	return slices.EqualFunc(callers[:min(len(callers), len(r.Callers))], r.Callers,
		func(frame Frame, name string) bool { return frame.Function == name })
}
