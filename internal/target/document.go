package target

import (
	"errors"
	"slices"

	"symfuzz/internal/intake"
	"symfuzz/internal/program"
)

// Request is all that the user has said to aim at.
type Request struct {
	Specs     []string
	Documents []*intake.Document
	Ordered   bool
	// Baseline, unless it is nil, is the build before a diff. One with no Changes is then of a patch that names no code.
	Baseline *program.Program
}

// Resolve finds the targets in a program, those of the specs first. With a Baseline, the error may be ErrUnchanged.
func (q Request) Resolve(prog *program.Program) (targets []Target, notes []string, err error) {
	r := newResolver(prog)
	r.baseline = q.Baseline
	for _, doc := range q.Documents {
		r.notes = append(r.notes, doc.Notes...)
	}
	targets, err = r.resolveRequest(q)
	return targets, r.allNotes(), err
}

func (r *resolver) resolveRequest(q Request) ([]Target, error) {
	if q.Ordered {
		for _, doc := range q.Documents {
			if doc.Specs == nil {
				return nil, errors.New("--ordered is for a list of sites; a report, a diff or SARIF gives its own order, so leave the flag out")
			}
			q.Specs = slices.Concat(q.Specs, doc.Specs)
		}
		return r.resolveSpecs(q.Specs, true, false)
	}
	targets, err := r.resolveSpecs(q.Specs, false, false)
	if err != nil {
		return nil, err
	}
	var unchanged error
	for _, doc := range q.Documents {
		read, err := r.resolveDocument(doc)
		if targets = append(targets, read...); errors.Is(err, ErrUnchanged) {
			unchanged = err
		} else if err != nil {
			return nil, err
		}
	}
	if targets == nil {
		return nil, unchanged
	}
	return withoutRepeats(targets), nil
}

func (r *resolver) resolveDocument(doc *intake.Document) ([]Target, error) {
	switch {
	case doc.Bugs != nil:
		return r.resolveBugs(doc.Bugs)
	case doc.Specs != nil:
		return r.resolveList(doc)
	case doc.Mentions != nil:
		return r.resolveMentions(doc.Mentions, doc.Mentions.Unknown)
	}
	return r.resolveChanges(doc.Changes)
}

func (r *resolver) resolveList(doc *intake.Document) ([]Target, error) {
	// AFLGo's BBtargets.txt is made from a diff by script, and so has lines that were never compiled.
	generated := !slices.ContainsFunc(doc.Specs, func(text string) bool { return !lineSpec.MatchString(text) })
	targets, err := r.resolveSpecs(doc.Specs, false, generated)
	resolves := func(text string) bool { _, err := r.resolve(text); return err == nil }
	if err == nil || doc.Mentions == nil || slices.ContainsFunc(doc.Specs, resolves) {
		return targets, err
	}
	if mentioned, failure := r.resolveMentions(doc.Mentions, err); failure == nil {
		return mentioned, nil
	}
	return nil, err
}

func withoutRepeats(targets []Target) (kept []Target) {
	bySpec := map[string][]Target{}
	sameSite := func(a, b Site) bool { return a.Module == b.Module && slices.Equal(a.Code, b.Code) }
	sameCaller := func(a, b Caller) bool { return sameSite(a.Site, b.Site) }
	for _, t := range targets {
		same := func(other Target) bool {
			return t.Kind == other.Kind && t.Extent == other.Extent &&
				slices.EqualFunc(t.Sites, other.Sites, sameSite) && slices.EqualFunc(t.Callers, other.Callers, sameCaller)
		}
		if !slices.ContainsFunc(bySpec[t.Spec], same) {
			bySpec[t.Spec], kept = append(bySpec[t.Spec], t), append(kept, t)
		}
	}
	return kept
}

// ownModules returns the modules other than the runtime libraries.
func (r *resolver) ownModules() []*program.Module {
	return slices.DeleteFunc(slices.Clone(r.prog.Modules()), func(m *program.Module) bool { return m.Runtime() && m != r.prog.Main })
}
