// Package intake reads what a user has in hand: a crash report, a patch, an analyzer's warnings or a list
// of sites. It knows the tools' formats and the ways that people paste them, and nothing of the program.
package intake

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Document is the content of a targets file. One of Bugs, Changes, Specs and Mentions is set,
// or the last two for a text that may as well be a stack as a list.
type Document struct {
	Bugs     []Bug
	Changes  []Change
	Specs    []string
	Mentions *Mentions
	Notes    []string // on what was left out
}

// NoChange is the error for a text that could be the diff of a change to no code.
type NoChange struct{ error }

const formats = "give a crash report or a backtrace, a compiler's warnings, a unified diff, SARIF, " +
	"or a list with a function, file.c:LINE or 0xADDRESS on each line"

// Read detects a file's format and reads it.
func Read(r io.Reader) (*Document, error) {
	text, err := ReadText(r)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(text, "\x00") {
		return parse(text)
	}
	// A log may hold a failing program's binary output.
	if doc, err := parse(strings.ReplaceAll(text, "\x00", "")); err == nil && doc.Specs == nil && doc.Mentions == nil {
		return doc, nil
	}
	return nil, errors.New("the file is not UTF-8 or UTF-16 text; check that it is the right one, and save it as UTF-8")
}

func parse(text string) (*Document, error) {
	if strings.TrimSpace(text) == "" {
		return nil, NoChange{errors.New("the file is empty; " + formats)}
	}
	lines := strings.Split(text, "\n")
	patch, diffStart := findDiff(lines)
	// A commit may quote the report that it fixes, and a patch may add anything. An issue has its report first.
	if patch != nil {
		if isCommit(patch) || readReports(undoPasting(lines[:diffStart])).Bugs == nil {
			return readDiff(patch)
		}
		lines = lines[:diffStart]
	}
	if log := findSARIF(lines); log != "" {
		return readSARIF(log)
	}
	printed := undoPasting(lines)
	doc := readReports(printed)
	if doc.Bugs == nil && doc.Notes == nil && patch == nil {
		doc = readWarnings(printed)
	}
	if patch != nil {
		doc.Notes = append(doc.Notes, "the file has a report and then a patch; reading the report")
	}
	if doc.Bugs != nil {
		return doc.preferCheckable(), nil
	}
	if doc.Notes != nil {
		return nil, errors.New(strings.Join(doc.Notes, "; "))
	}
	doc, err := readList(lines)
	if unknown, ok := errors.AsType[unknownFormat](err); ok {
		if found := readMentions(lines, unknown); found != nil {
			return &Document{Mentions: found}, nil
		}
	}
	if err == nil && slices.ContainsFunc(doc.Specs, hasSpace) {
		doc.Mentions = readMentions(lines, nil)
	}
	return doc, err
}

// note adds a note, once.
func (d *Document) note(text string) {
	if !slices.Contains(d.Notes, text) {
		d.Notes = append(d.Notes, text)
	}
}

// preferCheckable leaves out the bugs that no run can expose, unless there are no others.
func (d *Document) preferCheckable() *Document {
	unchecked := func(b Bug) bool { return !b.Kind.Checked() }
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
