package intake

import (
	"regexp"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
)

var (
	rustPanic = mark("panicked at ", `panicked at (.*)`)
	// Since Rust 1.73 the place comes before the message, and no longer after it.
	rustPlace    = regexp.MustCompile(`^([^'].*?\.rs):(\d+):\d+:?$`)
	rustOldPlace = mark("', ", `', (.*\.rs):(\d+)(?::\d+)?$`)
	rustFrame    = regexp.MustCompile(`(?:^|\s)\d+: +(?:0x[0-9a-f]+ - )?(\S.*)`)
	rustSource   = mark("at ", `(?:^|\s)at (\S.*?):(\d+)(?::\d+)?$`)
)

// readPanics reads Rust's panics, each with its backtrace if it has one. The first frame is the place that the message gives.
func readPanics(lines []string) *Document {
	doc := &Document{}
	var bug *Bug
	inBacktrace := false
	for i, line := range lines {
		line = trimEnd(line)
		if m := rustPanic.find(line); m != nil {
			doc.addPanic(bug)
			bug, inBacktrace = &Bug{Kind: errkind.Panic, Title: "panic"}, false
			message := m[1]
			if place := rustPlace.FindStringSubmatch(m[1]); place != nil {
				bug.Stack, message = Stack{{File: place[1], Line: decimal(place[2])}}, lines[min(i+1, len(lines)-1)]
			}
			if rustOverflow.MatchString(message) {
				bug.Title = OverflowPanic
			}
		}
		switch {
		case strings.Contains(line, "stack backtrace:"):
			if inBacktrace = true; bug == nil {
				bug = &Bug{Kind: errkind.Panic, Title: "panic"} // its message was not pasted
			}
		case inBacktrace:
			inBacktrace = addRustFrame(bug, line)
		case bug != nil && bug.Stack == nil: // the message may have several lines
			if m := rustOldPlace.find(line); m != nil {
				bug.Stack = Stack{{File: m[1], Line: decimal(m[2])}}
			}
		}
	}
	doc.addPanic(bug)
	return doc
}

// OverflowPanic is the title of a panic that only a build with overflow checks has.
const OverflowPanic = "panic on an arithmetic overflow"

var rustOverflow = regexp.MustCompile(`attempt to (add|subtract|multiply|negate|shift \w+) with overflow`)

// addRustFrame reports whether a line is part of a backtrace.
func addRustFrame(bug *Bug, line string) bool {
	if m := rustSource.find(line); m != nil && bug.Stack != nil {
		if f := &bug.Stack[len(bug.Stack)-1]; f.File == "" {
			f.File, f.Line = m[1], decimal(m[2])
		}
		return true
	}
	m := rustFrame.FindStringSubmatch(line)
	if m != nil {
		bug.Stack = append(bug.Stack, Frame{Function: plainFunction(m[1])})
	}
	return m != nil
}

// addPanic starts the stack at the message's place, which leaves out the code that prints it.
func (d *Document) addPanic(bug *Bug) {
	if bug == nil || bug.Stack == nil {
		return
	}
	if i := slices.IndexFunc(bug.Stack[1:], func(f Frame) bool { return sameLine(f, bug.Stack[0]) }); i >= 0 && bug.Stack[0].Function == "" {
		bug.Stack = bug.Stack[1+i:]
	}
	d.Bugs = append(d.Bugs, *bug)
}
