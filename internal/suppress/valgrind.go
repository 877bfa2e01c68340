package suppress

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"symfuzz/internal/errkind"
	"symfuzz/internal/program"
)

const unset = "use-of-uninitialized-value"

// FreeBlock returns the rule for a bad free whose stack has all the lines of some frames, the innermost first.
func FreeBlock(kind string, frames []program.Frame) string {
	var places []string
	for _, f := range frames {
		places = append(places, fmt.Sprintf("%s:%d", path.Base(f.File), f.Line))
	}
	const next = "\n   ...\n   src:"
	return fmt.Sprintf("{\n   %s at %s\n   Memcheck:Free%s%s\n}", kind, strings.Join(places, " from "), next, strings.Join(places, next))
}

// parseBlock reads the lines between the braces of one of Valgrind's suppressions.
func parseBlock(lines []string) (*Rule, error) {
	const header = 2 // its name, and its tools with its type
	if len(lines) <= header || !strings.Contains(lines[1], ":") {
		return nil, errors.New("the block lacks a name, a type such as Memcheck:Addr4, or a frame; valgrind --gen-suppressions=all writes whole ones")
	}
	rule, frames := &Rule{Name: lines[0]}, lines[header:]
	tools, kind, _ := strings.Cut(lines[1], ":")
	if !slices.Contains(strings.Split(tools, ","), "Memcheck") {
		return rule, nil
	}
	size, _ := strconv.ParseUint(strings.TrimPrefix(kind, "Addr"), 10, 8)
	switch isAccess := func(e Error) bool { return errkind.BadAccess.Admits(e.Kind, 0) }; {
	case size > 0: // Valgrind's own string functions go a byte or a word at a time
		rule.admits = func(e Error) bool { return isAccess(e) && (e.Size == size || e.Size == 0 || e.Function != "") }
	case kind == "Cond", strings.HasPrefix(kind, "Value"):
		rule.admits = isOneOf(unset)
	case kind == "Param":
		rule.admits, frames = func(e Error) bool { return isAccess(e) || e.Kind == unset }, frames[1:]
	case kind == "Free":
		rule.admits = isOneOf("double-free", "bad-free", "alloc-dealloc-mismatch", "new-delete-type-mismatch")
	case kind == "Overlap":
		rule.admits = func(e Error) bool { return errkind.Overlap.Admits(e.Kind, 0) }
	case kind == "Jump":
		rule.admits = isOneOf("SEGV")
	case kind == "Leak":
		kinds, given := strings.CutPrefix(frames[0], "match-leak-kinds:")
		if given {
			frames = frames[1:]
		}
		if !given || lostKinds.MatchString(kinds) {
			rule.admits = isOneOf(leak)
		}
	default:
		return rule, nil
	}
	var patterns []func(frame) bool
	for _, line := range frames {
		pattern, err := parseFrame(line)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	rule.matches = func(stack []frame) bool { return startsWith(stack, patterns) }
	return rule, nil
}

var (
	lostKinds = regexp.MustCompile(`definite|indirect|all`)
	srcLine   = regexp.MustCompile(`^(.*):([0-9]+)$`)
)

// parseFrame returns nil for "...", which stands for any number of frames.
func parseFrame(line string) (func(frame) bool, error) {
	if line == "..." {
		return nil, nil
	}
	field, pattern, _ := strings.Cut(line, ":")
	var number string
	if m := srcLine.FindStringSubmatch(pattern); m != nil && field == "src" {
		pattern, number = m[1], m[2]
	}
	if field == "fun" {
		pattern, _, _ = strings.Cut(pattern, "@") // a symbol's version
	}
	whole, err := regexp.Compile("^" + wildcards(pattern, `\*`, ".*", `\?`, ".") + "$")
	switch field {
	case "fun":
		demangled, bare := program.Demangle(pattern), program.BareName(pattern)
		return func(f frame) bool {
			copies := func(name string) bool { return name == "memcpy" || name == "memmove" } // Valgrind has one function for both
			return whole.MatchString(f.Function) || f.symbol != "" && whole.MatchString(f.symbol) || f.Function == demangled ||
				f.replaced && (f.Function == bare || copies(f.Function) && copies(pattern))
		}, err
	case "obj":
		return func(f frame) bool {
			return f.replaced && (pattern == "*" || strings.Contains(pattern, "vgpreload")) || f.at.Module != nil && whole.MatchString(f.at.Module.Path)
		}, err
	case "src":
		return func(f frame) bool {
			return f.File != "" && whole.MatchString(path.Base(f.File)) && (number == "" || number == strconv.Itoa(f.Line))
		}, err
	}
	return nil, fmt.Errorf("the block's %.80q is no frame; write fun:NAME, obj:PATH, src:FILE or ...", line) //nolint:staticcheck // the dots are Valgrind's syntax
}

// startsWith reports whether the patterns match the innermost frames of a stack.
func startsWith(stack []frame, patterns []func(frame) bool) bool {
	// matched has an element for each count of frames, which says whether the patterns so far can match that many.
	matched := make([]bool, len(stack)+1)
	matched[0] = true
	for _, pattern := range patterns {
		next := make([]bool, len(matched))
		for n := range matched {
			if pattern == nil {
				next[n] = matched[n] || n > 0 && next[n-1]
			} else {
				next[n] = n > 0 && matched[n-1] && pattern(stack[n-1])
			}
		}
		matched = next
	}
	return slices.Contains(matched, true)
}
