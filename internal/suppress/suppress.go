// Package suppress reads the sanitizers' and Valgrind's suppressions, and says which errors they cover.
package suppress

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"symfuzz/internal/errkind"
	"symfuzz/internal/program"
)

// Error is what a rule can know of an error.
type Error struct {
	Kind string
	Size uint64 // of the access, or 0
	// Function is the library function that it happened in, if the machine stands in for that.
	Function string
	Stack    []program.Location // innermost first
}

// Rule is one suppression.
type Rule struct {
	// Name is its line, or the name of its block.
	Name string
	// Runs counts those in which it has suppressed an error.
	Runs atomic.Int64

	admits  func(Error) bool
	matches func(stack []frame) bool
}

// List is the rules in force. It is safe for concurrent use.
type List []*Rule

// Match returns the first rule that covers an error, or nil.
func (l List) Match(e Error) *Rule {
	stack := sync.OnceValue(e.frames)
	for _, rule := range l {
		if rule.admits(e) && rule.matches(stack()) {
			return rule
		}
	}
	return nil
}

// frame is one level of a stack, with inlined calls counted.
type frame struct {
	program.Frame
	at       program.Location
	symbol   string // as the linker has it, unless the frame is inlined
	replaced bool
	// own says that it is the frame to blame, or lies inside that.
	own bool
}

func (e Error) frames() (stack []frame) {
	if e.Function != "" {
		stack = append(stack, frame{Frame: program.Frame{Function: e.Function}, replaced: true})
	}
	var functions []string
	var indexes []int // of those in the stack
	for _, at := range e.Stack {
		if at.Module == nil {
			stack = append(stack, frame{at: at})
			continue
		}
		for _, f := range at.Module.Symbolize(at.Addr) {
			if !f.InStandardLibrary() && !at.Module.RuntimeAt(at.Addr) {
				functions, indexes = append(functions, f.Function), append(indexes, len(stack))
			}
			stack = append(stack, frame{Frame: f, at: at})
		}
		extent, _ := at.Module.ExtentAt(at.Addr)
		stack[len(stack)-1].symbol = extent.Symbol
	}
	for i := range stack {
		stack[i].own = indexes == nil || i <= indexes[errkind.Culprit(e.Kind, functions)]
	}
	return stack
}

// Parse reads the text of a file, which may mix both forms. The note, unless it is "", tells of rules that can match nothing.
func Parse(text string) (rules List, note string, err error) {
	var idle []string
	lines := strings.Split(text, "\n")
	for i := range lines {
		if lines[i] = strings.TrimSpace(lines[i]); ignored.MatchString(lines[i]) {
			lines[i] = ""
		}
	}
	for i := 0; i < len(lines); i++ {
		var rule *Rule
		start := i
		switch lines[i] {
		case "":
			continue
		case "{":
			length := slices.Index(lines[i:], "}")
			if length < 0 {
				return nil, "", fmt.Errorf("line %d: the block has no end; close it with } on a line of its own", i+1)
			}
			rule, err = parseBlock(slices.DeleteFunc(lines[i+1:i+length], func(line string) bool { return line == "" }))
			i += length
		default:
			rule, err = parseLine(lines[i])
		}
		switch {
		case err != nil:
			return nil, "", fmt.Errorf("line %d: %w", start+1, err)
		case rule.admits == nil:
			idle = append(idle, rule.Name)
		default:
			rules = append(rules, rule)
		}
	}
	if idle != nil {
		note = fmt.Sprintf("rules for errors that SymFuzz has no check for are skipped: %d, such as %.80q", len(idle), idle[0])
	}
	return rules, note, nil
}

// ignored matches a comment, a code fence, and the log that --gen-suppressions writes its blocks into.
var ignored = regexp.MustCompile("^(#|```|(==|--)[0-9]+(==|--))")

// wildcards turns a pattern into a regular expression, given that of each special character.
func wildcards(pattern string, meanings ...string) string {
	return strings.NewReplacer(meanings...).Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")))
}
