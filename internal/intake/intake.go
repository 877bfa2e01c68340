// Package intake reads what a user has in hand: a crash report, a patch, an analyzer's warnings or a list
// of sites. It knows the tools' formats and the ways that people paste them, and nothing of the program.
package intake

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Document is the content of a targets file. Exactly one of Bugs, Changes and Specs is set.
type Document struct {
	Bugs    []Bug
	Changes []Change
	Specs   []string
	Notes   []string // on what was left out
}

// Bug is an error that a tool saw or predicts.
type Bug struct {
	Title string // the tool's own words
	Kind  Kind
	// Before has what led up to it, in order: the allocation and the free, or the steps of a code flow.
	Before []Stack
	Stack  Stack
	// Within says that the error may also lie in what the innermost frame calls.
	Within bool
}

// Stack is a call stack, innermost frame first.
type Stack []Frame

// Frame is a place, with as much as the tool knew of it.
type Frame struct {
	Function, File string
	Line           int

	// Module is the path of the ELF file on the tool's machine. GDB leaves it out for the program.
	Module, BuildID string
	// Addr is the address at run time, and Offset is from the module's base, or 0 if that is unknown.
	// Both lie inside the faulting or the calling instruction.
	Addr, Offset uint64
}

// String names the frame as briefly as identifies it.
func (f Frame) String() string {
	switch {
	case f.File != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	case f.Function != "":
		return f.Function
	case f.Module != "" && f.Offset != 0:
		return fmt.Sprintf("%s+%#x", f.Module, f.Offset)
	}
	return fmt.Sprintf("%#x", f.Addr)
}

const formats = "give a report of AddressSanitizer, UBSan, Valgrind or GDB, a unified diff, SARIF, " +
	"or a list with a function, file.c:LINE or 0xADDRESS on each line"

// Read detects a file's format and reads it.
func Read(r io.Reader) (*Document, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(text, "\x00") {
		return parse(text)
	}
	// A log may hold a failing program's binary output.
	if doc, err := parse(strings.ReplaceAll(text, "\x00", "")); err == nil && doc.Specs == nil {
		return doc, nil
	}
	return nil, errors.New("the file is not UTF-8 or UTF-16 text; check that it is the right one, and save it as UTF-8")
}

func parse(text string) (*Document, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the file is empty; " + formats)
	}
	lines := strings.Split(text, "\n")
	patch, diffStart := findDiff(lines)
	// A commit may quote the report that it fixes, and a patch may add anything. An issue has its report first.
	if patch != nil {
		if isCommit(patch) || readReports(lines[:diffStart]).Bugs == nil {
			return readDiff(patch)
		}
		lines = lines[:diffStart]
	}
	if log := findSARIF(lines); log != "" {
		return readSARIF(log)
	}
	doc := readReports(lines)
	if patch != nil {
		doc.Notes = append(doc.Notes, "the file has a report and then a patch; reading the report")
	}
	if doc.Bugs != nil {
		return doc.preferCheckable(), nil
	}
	if doc.Notes != nil {
		return nil, errors.New(strings.Join(doc.Notes, "; "))
	}
	return readList(lines)
}

// remark matches an arrow that someone has pointed at a frame, with their words.
var remark = regexp.MustCompile(`\s+(<-+|<==+|←)(\s.*)?$`)

// readReports tries the checkers before the debugger, which may have been run on one of them.
func readReports(lines []string) *Document {
	lines = slices.Clone(lines)
	for i, line := range lines {
		if strings.Contains(line, "<-") || strings.Contains(line, "<==") || strings.Contains(line, "←") {
			lines[i] = remark.ReplaceAllString(line, "")
		}
	}
	var notes []string
	for _, read := range []func([]string) *Document{readSanitizer, readValgrind, readGDB, readExcerpt} {
		doc := read(lines)
		if doc.Bugs != nil {
			return doc
		}
		notes = append(notes, doc.Notes...)
	}
	return &Document{Notes: notes}
}

// note adds a note, once.
func (d *Document) note(text string) {
	if !slices.Contains(d.Notes, text) {
		d.Notes = append(d.Notes, text)
	}
}

// preferCheckable leaves out the bugs that no run can expose, unless there are no others.
func (d *Document) preferCheckable() *Document {
	unchecked := func(b Bug) bool { return b.Kind == Unchecked }
	first := slices.IndexFunc(d.Bugs, unchecked)
	if first < 0 {
		return d
	}
	title, all := d.Bugs[first].Title, len(d.Bugs)
	if !slices.ContainsFunc(d.Bugs, func(b Bug) bool { return !unchecked(b) }) {
		d.note(fmt.Sprintf("SymFuzz has no check for %s, so it can reach the site but not expose it; --until reached stops there", quote(title)))
		return d
	}
	d.Bugs = slices.DeleteFunc(d.Bugs, unchecked)
	d.note(fmt.Sprintf("skipping %d of the %d errors, for which SymFuzz has no check, such as %s", all-len(d.Bugs), all, quote(title)))
	return d
}

// quote shortens text from the file for a message.
func quote(text string) string {
	const longest = 80
	if len(text) > longest {
		return fmt.Sprintf("%.*q...", longest, text)
	}
	return fmt.Sprintf("%q", text)
}
