package target

import (
	"errors"
	"fmt"
	"slices"

	"symfuzz/internal/intake"
	"symfuzz/internal/program"
)

// maxChangedLines is how many lines get a target each. Every target costs a table of distances, and a share of the time.
const maxChangedLines = 200

// Change is the lines of one file that a target stands for. A function whose code differs from the baseline's has none.
type Change struct {
	Name, Path string // as the diff and as the debug information have it
	Lines      []ChangedLine
}

// ChangedLine is one that has code.
type ChangedLine struct {
	Number  int
	Entries []program.Location
}

// changedLines are lines with code, in a file that a diff calls name.
type changedLines struct {
	name  string
	file  sourceFile
	lines []int
}

// resolveChanges makes a target of each changed line that has code. A change often only sets
// up an error, such as by a wrong size, so the error may lie anywhere after the line.
func (r *resolver) resolveChanges(changes []intake.Change) ([]Target, error) {
	matches := make([][]sourceFile, len(changes))
	rooted := false // the diff's paths are those of the build, so a file with another path is another file
	for i, c := range changes {
		matches[i] = r.matchFiles(cleanPath(c.File), r.ownModules())
		rooted = rooted || matches[i] != nil && samePath(cleanPath(c.File), matches[i][0].path)
	}
	var changed []changedLines
	var foreign, outside []string
	for i, c := range changes {
		if matches[i] == nil || rooted && !samePath(cleanPath(c.File), matches[i][0].path) {
			foreign = append(foreign, c.File)
			continue
		}
		file, err := r.findFile(spec{text: c.File, file: cleanPath(c.File)}, r.ownModules())
		if err != nil {
			return nil, fmt.Errorf("the diff's %s: %w", quote(c.File), err)
		}
		for _, edit := range c.Edits {
			lines := r.editLines(file, edit)
			if lines == nil {
				outside = append(outside, fmt.Sprintf("%s:%d", c.File, edit.Line))
			}
			for _, line := range lines {
				changed = append(changed, changedLines{c.File, file, []int{line}})
			}
		}
	}
	if len(changed) > maxChangedLines {
		r.notes = append(r.notes, fmt.Sprintf("the diff changes %d lines of code; making one target of those in each function", len(changed)))
		changed = r.byFunction(changed)
	}
	var targets []Target
	for _, c := range changed {
		text := fmt.Sprintf("%s:%d", c.name, c.lines[0])
		if last := c.lines[len(c.lines)-1]; last != c.lines[0] {
			text += fmt.Sprintf("-%d", last)
		}
		if site, err := r.lineSite(spec{text: text}, c.file, c.lines...); err == nil {
			targets = append(targets, Target{Spec: text, Sites: []Site{site}, Extent: AfterSite, Change: r.changeOf(c, site)})
		}
	}
	r.noteSkipped("files of the diff that have no code in the program", foreign)
	r.noteSkipped("changes outside the program's functions", outside)
	if r.baseline != nil {
		return r.compareWithBaseline(targets, foreign != nil || outside != nil)
	}
	if targets != nil {
		return targets, nil
	}
	if r.files(r.prog.Main) == nil {
		return nil, fmt.Errorf("%s has no line information, which a diff needs; rebuild it with -g and do not strip it", quote(r.prog.Main.Name))
	}
	return nil, errors.New("the diff changes no function of the program; check that it was built with the patch, or give the build before it with --baseline")
}

func (r *resolver) changeOf(c changedLines, whole Site) *Change {
	change := &Change{Name: c.name, Path: c.file.path}
	for _, line := range c.lines {
		site := whole
		if len(c.lines) > 1 {
			site, _ = r.lineSite(spec{}, c.file, line)
		}
		change.Lines = append(change.Lines, ChangedLine{line, site.Entries})
	}
	return change
}

// editLines returns the added lines that have code. If there are none, as for a deletion
// or a declaration, the nearest line in the function stands for the edit.
func (r *resolver) editLines(file sourceFile, edit intake.Edit) []int {
	if lines := slices.DeleteFunc(slices.Clone(edit.Added), func(line int) bool { return !r.hasCode(file, line) }); len(lines) > 0 {
		return lines
	}
	if line, err := r.tables(file).nearest(edit.Line); err == nil {
		return []int{line}
	}
	return nil
}

// byFunction joins the neighbours among single lines that are in one function.
func (r *resolver) byFunction(changed []changedLines) (joined []changedLines) {
	previous := 0
	for _, c := range changed {
		function := r.tables(c.file).declaredBy(c.lines[0])
		if n := len(joined); n > 0 && joined[n-1].file == c.file && function == previous {
			joined[n-1].lines = append(joined[n-1].lines, c.lines...)
		} else {
			joined, previous = append(joined, c), function
		}
	}
	return joined
}
