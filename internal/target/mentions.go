package target

import (
	"fmt"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
	"symfuzz/internal/intake"
	"symfuzz/internal/program"
)

// maxMentioned is how many targets a text of unknown layout may give. One with more is no report.
const maxMentioned = 8

// mentioned is a place of the program in a text of unknown layout.
type mentioned struct {
	place
	row     int
	inStack bool
}

// resolveMentions aims at the program's own functions and lines in a text. Those that follow
// each other as a stack's frames would make one target, and each of the others its own.
func (r *resolver) resolveMentions(text *intake.Mentions, unknown error) ([]Target, error) {
	found := r.findMentioned(text.Places)
	stacks := asStacks(longestStack(found))
	switch {
	case len(stacks) == 0:
		return nil, fmt.Errorf("%w. The text names no function or line of the program either", unknown)
	case len(stacks) > maxMentioned || len(found) > maxFrames*maxMentioned:
		return nil, fmt.Errorf("%w. The text names too many places of the program to tell which is meant", unknown)
	}
	var bugs []intake.Bug
	for _, stack := range stacks {
		bug, names := text.Bug, []string(nil)
		for _, m := range stack {
			// The calls bear out that a line lies in the function that this build has there.
			if len(stack) > 1 && m.frame.Function == "" {
				m.frame.Function = m.function.Spec
			}
			bug.Stack, names = append(bug.Stack, m.frame), append(names, m.name())
		}
		taken := quote(names[0])
		if len(names) > 1 {
			taken += ", called from " + quoteAll(names[1:])
		}
		if bug.Kind != errkind.Any {
			taken = fmt.Sprintf("%s, for %s", taken, quote(string(bug.Kind)))
		}
		r.notes, bugs = append(r.notes, "the layout of the file is unknown; taking from its text "+taken), append(bugs, bug)
	}
	return r.resolveBugs(bugs)
}

func (m mentioned) name() string {
	if m.frame.Line == 0 {
		return m.frame.Function
	}
	return strings.TrimSpace(m.frame.Function + " " + shortSpec(m.file, m.frame.Line))
}

// findMentioned keeps the mentions that are in the program, and joins each function with a line of it that stands beside it.
func (r *resolver) findMentioned(mentions []intake.Mention) (found []mentioned) {
	known := r.ownIdentifiers()
	locate := newCache(func(f intake.Frame) *place {
		if f.Function != "" && !known[identifier(f.Function)] || r.inRuntime(f) {
			return nil
		}
		if p, err := r.locate(f); err == nil && (p.function != nil || p.file.module != nil) {
			return &p
		}
		return nil
	})
	for _, mention := range mentions {
		p := locate(mention.Frame)
		if p == nil {
			continue
		}
		next := mentioned{*p, mention.Row, mention.InStack}
		if n := len(found) - 1; n >= 0 {
			if joined, ok := r.join(found[n], next); ok {
				found[n].place = joined
				continue
			}
		}
		if found = append(found, next); len(found) > maxFrames*maxMentioned {
			break
		}
	}
	for i := range found {
		if m := &found[i]; m.function == nil && m.exact != nil {
			m.function = r.functions(m.exact.around)
		}
	}
	return found
}

// join makes one place of a function and a line, in either order. In a frame, the line may be of another version.
func (r *resolver) join(a, b mentioned) (place, bool) {
	function, line := a, b
	if a.frame.Function == "" {
		function, line = b, a
	}
	if function.frame.Function == "" || function.frame.Line > 0 || line.frame.Function != "" {
		return place{}, false
	}
	p, err := r.locate(intake.Frame{Function: function.frame.Function, File: line.frame.File, Line: line.frame.Line})
	return p, err == nil && (p.exact != nil || a.row == b.row && a.inStack && r.holding([]sourceFile{line.file}, function.function) != nil)
}

// ownIdentifiers returns the identifiers of the program's functions, which rule out most words without a search.
func (r *resolver) ownIdentifiers() map[string]bool {
	symbols := map[string]bool{}
	for _, m := range r.ownModules() {
		for _, symbol := range m.Symbols() {
			symbols[symbol.Name] = symbols[symbol.Name] || symbol.Kind == program.Func
		}
		for _, inlined := range r.inlines(m) {
			symbols[inlined.Symbol] = true
		}
	}
	known := map[string]bool{}
	for symbol, isFunction := range symbols {
		if isFunction && symbol != "_start" {
			known[identifier(symbol)] = true
		}
	}
	return known
}

// nextRows is how many rows of a text a frame may take.
const nextRows = 2

// longestStack returns the most places that stand in frames, one below the other, or all if no two do. What a program
// has logged before its stack, and what the reporter says around it, is then left out.
func longestStack(places []mentioned) []mentioned {
	longest, start := places[:0], 0
	for i, p := range places {
		if i > 0 && (!places[i-1].inStack || p.row-places[i-1].row > nextRows) {
			start = i
		}
		if p.inStack && p.row > places[start].row && i+1-start > len(longest) {
			longest = places[start : i+1]
		}
	}
	if len(longest) == 0 {
		return places
	}
	return longest
}

// printsStack reports whether a place is in the function that took the backtrace.
func printsStack(m mentioned) bool {
	return m.function != nil && slices.ContainsFunc(m.function.transfers(), func(t transfer) bool { return t.symbol == "backtrace" })
}

// asStacks splits places into stacks, innermost first, whichever way round the text has them.
func asStacks(places []mentioned) (stacks [][]mentioned) {
	apart := func(a, b mentioned) bool { return a.row != b.row && a.function != nil && b.function != nil }
	certainly := func(outer, inner mentioned) bool {
		return apart(outer, inner) && (overlap(outer.function, inner.function) || leadsTo(outer.function.transfers(), maxMissing, into(inner.function)))
	}
	inward := 0
	for i := 1; i < len(places); i++ {
		if certainly(places[i-1], places[i]) {
			inward++
		}
		if certainly(places[i], places[i-1]) {
			inward--
		}
	}
	if inward > 0 {
		slices.Reverse(places)
	}
	for i, p := range places {
		if i > 0 && (certainly(p, places[i-1]) || apart(p, places[i-1]) && abs(p.row-places[i-1].row) <= nextRows &&
			slices.ContainsFunc(p.function.transfers(), transfer.throughPointer)) {
			stacks[len(stacks)-1] = append(stacks[len(stacks)-1], p)
		} else {
			stacks = append(stacks, []mentioned{p})
		}
	}
	if len(stacks) > 1 && printsStack(stacks[0][0]) {
		stacks = stacks[1:] // a crash handler
	}
	// A sentence often names a function of the stack again, and any text may name main.
	var kept [][]mentioned
	slices.SortStableFunc(stacks, func(a, b []mentioned) int { return len(b) + min(b[0].frame.Line, 1) - len(a) - min(a[0].frame.Line, 1) })
	for _, stack := range stacks {
		first := stack[0]
		repeats := func(other mentioned) bool {
			return sameFunction(first.function, other.function) && (first.frame.Line == 0 || first.frame.Line == other.frame.Line)
		}
		if (first.frame.Function != "main" || first.frame.Line > 0) && !slices.ContainsFunc(slices.Concat(kept...), repeats) {
			kept = append(kept, stack)
		}
	}
	return kept
}
