package stage

import (
	"slices"

	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
)

// functionSet is a few functions, by their code.
type functionSet []target.Site

func (s functionSet) with(at program.Location) functionSet {
	if at.Module == nil || s.contains(at) {
		return s
	}
	extent, _ := at.Module.ExtentAt(at.Addr)
	return append(s, target.Site{Module: at.Module, Code: []program.Range{extent.Range}})
}

func (s functionSet) contains(at program.Location) bool {
	return slices.ContainsFunc(s, func(f target.Site) bool { return f.Module == at.Module && f.Code[0].Contains(at.Addr) })
}

// nearFunctions returns those in which an entry comes nearest to a target: of the last sites that it passes, and of the place where it turns away.
func nearFunctions(focus *distance.Focus, targets []target.Target, index int, e *corpus.Entry) (near functionSet) {
	const lastSites, mostEntries = 2, 8
	passed := targets[index].Sites[:e.Progress.Stage(index)]
	count := lastSites
	if at, ok := focus.NearestCode(index, e); ok {
		near, count = near.with(at), count-1
	}
	for _, site := range passed[max(0, len(passed)-count):] {
		for _, at := range site.Entries[:min(len(site.Entries), mostEntries)] {
			near = near.with(at)
		}
	}
	return near
}
