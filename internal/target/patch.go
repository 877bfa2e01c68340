package target

import (
	"errors"
	"fmt"
	"slices"

	"symfuzz/internal/intake"
)

// resolveChanges makes a target of each changed line that has code. A change often only sets
// up an error, such as by a wrong size, so the error may lie anywhere after the line.
func (r *resolver) resolveChanges(changes []intake.Change) ([]Target, error) {
	matches := make([][]sourceFile, len(changes))
	rooted := false // the diff's paths are those of the build, so a file with another path is another file
	for i, c := range changes {
		matches[i] = r.matchFiles(cleanPath(c.File), r.ownModules())
		rooted = rooted || matches[i] != nil && samePath(cleanPath(c.File), matches[i][0].path)
	}
	var targets []Target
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
			sites := r.editSites(c.File, file, edit)
			if sites == nil {
				outside = append(outside, fmt.Sprintf("%s:%d", c.File, edit.Line))
			}
			for _, site := range sites {
				targets = append(targets, Target{Spec: site.Spec, Sites: []Site{site}, Extent: AfterSite})
			}
		}
	}
	r.noteSkipped("files of the diff that have no code in the program", foreign)
	r.noteSkipped("changes outside the program's functions", outside)
	if targets != nil {
		return targets, nil
	}
	if r.files(r.prog.Main) == nil {
		return nil, fmt.Errorf("%s has no line information, which a diff needs; rebuild it with -g and do not strip it", quote(r.prog.Main.Name))
	}
	return nil, errors.New("the diff changes no function of the program; check that it was built with the patch, or leave out --targets to test all of it")
}

// editSites returns the added lines that have code. If there are none, as for a deletion
// or a declaration, the nearest line in the function stands for the edit.
func (r *resolver) editSites(name string, file sourceFile, edit intake.Edit) (sites []Site) {
	lines := slices.DeleteFunc(slices.Clone(edit.Added), func(line int) bool { return !r.hasCode(file, line) })
	if len(lines) == 0 {
		line, err := nearestLine(r.lines(file), edit.Line)
		if err != nil {
			return nil
		}
		lines = []int{line}
	}
	for _, line := range lines {
		if site, err := r.lineSite(spec{text: fmt.Sprintf("%s:%d", name, line)}, file, line); err == nil {
			sites = append(sites, site)
		}
	}
	return sites
}
