package intake

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Change is what a patch does to one file.
type Change struct {
	File  string // from the root of the project, as far as the patch tells
	Edits []Edit
}

// Edit is a run of lines that were added, deleted or replaced. Blank lines and comments do not count.
type Edit struct {
	Line  int   // where it starts in the new file; for a deletion, the line that now follows, or precedes at the end of a block
	Added []int // line numbers in the new file
}

var (
	commitHeader = regexp.MustCompile(`^(commit|From) [0-9a-f]{7,}`)
	blockEnd     = regexp.MustCompile(`^\s*(\}|case\b|default:)`)
	// A leading "*" continues a comment only if a space follows; otherwise it dereferences.
	noCode = regexp.MustCompile(`^\s*(//.*|/\*([^*]|\*+[^*/])*(\*+/?)?|\*( .*|/)?)?\s*$`)
)

// findDiff returns the lines without their margin and the index of the first file's header, or nil if they hold no diff.
func findDiff(lines []string) ([]string, int) {
	for i, line := range lines {
		margin, _, found := strings.Cut(line, "diff --git ")
		if m := combinedHeader.find(line); m != nil {
			margin, found = m[1], true
		}
		if !found && i+2 < len(lines) && strings.Contains(lines[i+1], "+++ ") && strings.Contains(lines[i+2], "@@ -") {
			margin, _, found = strings.Cut(line, "--- ")
		}
		if found && (margin == "" || strings.ContainsAny(margin[len(margin)-1:], " \t>")) && !strings.Contains(margin, `"`) {
			return withoutMargin(lines, margin), i
		}
	}
	return nil, 0
}

func isCommit(lines []string) bool { return slices.ContainsFunc(lines, commitHeader.MatchString) }

func readDiff(lines []string) (*Document, error) {
	// An editor or a web form drops the blank context lines at the end, which the last hunk's header still counts.
	const context = 3
	merged, lines := cutCombined(lines)
	files, _, err := gitdiff.Parse(strings.NewReader(strings.Join(lines, "\n") + strings.Repeat("\n", context+1)))
	if err != nil {
		return nil, fmt.Errorf("the diff is damaged (%w); make it again with git diff or diff -u", err)
	}
	fromGit := slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "diff --git ") })
	doc := &Document{}
	for i, file := range slices.Concat(merged, files) {
		change := Change{File: strings.TrimSpace(file.NewName)}
		if top, rest, ok := strings.Cut(change.File, "/"); ok && top != "" && !fromGit && i >= len(merged) {
			change.File = rest // as patch -p1 does
		}
		for _, hunk := range file.TextFragments {
			change.Edits = append(change.Edits, edits(hunk)...)
		}
		if !file.IsDelete && change.Edits != nil {
			doc.add(change)
		}
	}
	if doc.Changes == nil {
		return nil, NoChange{errors.New("the diff changes no code: it has only comments, blank lines, or files that are binary, renamed or deleted")}
	}
	return doc, nil
}

func (d *Document) add(change Change) {
	if slices.ContainsFunc(d.Changes, func(c Change) bool { return c.File == change.File }) {
		d.note("several patches change " + quote(change.File) + ", so the earlier ones' line numbers may be off; one diff of them all is exact")
	}
	d.Changes = append(d.Changes, change)
}

func edits(hunk *gitdiff.TextFragment) (all []Edit) {
	line := int(hunk.NewPosition)
	if hunk.NewLines == 0 {
		line++ // an empty range is given by the line before it
	}
	open := false
	for _, l := range hunk.Lines {
		switch {
		case l.Op == gitdiff.OpContext:
			// What follows the end of a block may be another branch, which never runs where the deleted lines did.
			if open && all[len(all)-1].Added == nil && blockEnd.MatchString(l.Line) {
				all[len(all)-1].Line--
			}
			open = false
		case noCode.MatchString(l.Line):
		default:
			if !open {
				all, open = append(all, Edit{Line: line}), true
			}
			if edit := &all[len(all)-1]; l.Op == gitdiff.OpAdd {
				edit.Added = append(edit.Added, line)
			}
		}
		if l.New() {
			line++
		}
	}
	return all
}
