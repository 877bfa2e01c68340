package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"symfuzz/internal/bindiff"
	"symfuzz/internal/program"
)

// ErrUnchanged says that a diff names no code, and that the build before it is the same.
var ErrUnchanged = errors.New("the patch changes no code of the program")

// olderBuildOf returns the baseline's module that stands for one of the program's, or nil.
func (r *resolver) olderBuildOf(m *program.Module) *program.Module {
	if m == r.prog.Main {
		return r.baseline.Main
	}
	stem := func(m *program.Module) string { name, _, _ := strings.Cut(m.Name, ".so"); return name }
	if i := slices.IndexFunc(r.baseline.Modules(), func(old *program.Module) bool { return stem(old) == stem(m) }); i >= 0 {
		return r.baseline.Modules()[i]
	}
	return nil
}

// checkBaseline refuses one that runs the patched code too, since all findings would then pass for old.
func (r *resolver) checkBaseline(targets []Target) error {
	for _, m := range Modules(targets) {
		if r.olderBuildOf(m) == m {
			return fmt.Errorf("--baseline: it runs the same file as the program, %s, which the diff changes; "+
				"build it apart, and let each build find its own libraries through its rpath", quote(m.Path))
		}
	}
	return nil
}

func (r *resolver) isUnchanged() bool {
	return !slices.ContainsFunc(r.ownModules(), func(m *program.Module) bool {
		old := r.olderBuildOf(m)
		return old == nil || old != m && !bindiff.Identical(m, old)
	})
}

// changedFunctions makes a target of each function whose code differs from the baseline's, unless it holds one of some others.
func (r *resolver) changedFunctions(others []Target) (targets []Target) {
	taken := map[program.Location]bool{}
	for _, t := range others {
		for _, entry := range t.LastSite().Entries {
			e, _ := entry.Module.ExtentAt(entry.Addr)
			taken[program.Location{Module: entry.Module, Addr: e.Start}] = true
		}
	}
	for _, m := range r.ownModules() {
		old := r.olderBuildOf(m)
		if old == nil || old == m {
			continue
		}
		for _, e := range bindiff.Changed(m, old) {
			if !taken[program.Location{Module: m, Addr: e.Start}] {
				site := newSite(spec{text: program.BareName(e.Symbol)}, m, []uint64{e.Start}, []program.Range{e.Range})
				targets = append(targets, Target{Spec: site.Spec, Sites: []Site{site}, Extent: AfterSite, Change: &Change{}})
			}
		}
	}
	return targets
}

// compareWithBaseline completes the targets of a diff, which may have edits that no line stands for.
func (r *resolver) compareWithBaseline(targets []Target, unplaced bool) ([]Target, error) {
	if err := r.checkBaseline(targets); err != nil {
		return nil, err
	}
	if r.isUnchanged() {
		return nil, ErrUnchanged
	}
	if !unplaced && targets != nil {
		return targets, nil
	}
	switch functions := r.changedFunctions(targets); {
	case functions != nil:
		r.notes = append(r.notes, fmt.Sprintf("aiming at the functions whose code differs from the baseline's, besides any changed lines: %d", len(functions)))
		return append(targets, functions...), nil
	case targets == nil:
		r.notes = append(r.notes, "the build differs from the baseline, but in no function that has a name, so all of it is tested")
	}
	return targets, nil
}
