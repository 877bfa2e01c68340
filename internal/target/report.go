package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
	"symfuzz/internal/intake"
	"symfuzz/internal/program"
)

// maxFrames is how much of a stack is looked at, which leaves room for the runtime's frames.
const maxFrames = 40

// involvedFrames gets past the wrappers of malloc and of a container.
const involvedFrames = 3

// resolveBugs makes a target of each bug that lies in the program.
func (r *resolver) resolveBugs(bugs []intake.Bug) ([]Target, error) {
	var targets []Target
	var skipped []string
	var first error
	seen := map[string]bool{}
	for _, bug := range bugs {
		// A log may have one error a great many times.
		key := fmt.Sprintf("%#v", bug)
		if seen[key] {
			continue
		}
		seen[key] = true
		t, err := r.resolveBug(bug)
		if _, ok := errors.AsType[absent](err); err != nil && !ok {
			return nil, err
		}
		if err == nil {
			targets = append(targets, t)
			continue
		}
		if skipped = append(skipped, bug.Stack[0].String()); first == nil {
			first = err
		}
	}
	if targets == nil {
		return nil, first
	}
	r.noteSkipped("errors that are not in the program's code", skipped)
	return r.preferExposable(targets), nil
}

// trail is the frames of a stack that are in the program, innermost first.
type trail struct {
	places []place
	// below has the frames inside the first place that are neither in the program nor known to be the runtime's.
	below []intake.Frame
	// inside says that the stack has frames inside the first place, and called is the function of the nearest.
	inside bool
	called string
}

func (r *resolver) follow(stack intake.Stack) (t trail, err error) {
	for _, f := range r.symbolize(stack[:min(len(stack), maxFrames)]) {
		runtime := r.inRuntime(f)
		// What malloc calls is the runtime's, also in a file that has the name of one of the program's, such as malloc.c.
		if runtime && isInert(f.Function) && !slices.ContainsFunc(t.places, func(p place) bool { return p.function != nil }) {
			t.places = nil
		}
		var p place
		if !runtime {
			if p, err = r.locate(f); err != nil && t.places == nil {
				return t, err
			}
		}
		switch {
		case p.function != nil || p.file.module != nil || p.exact != nil:
			if t.places = append(t.places, p); f.Function == program.HarnessFunction {
				return t, nil // what calls a harness is the fuzzer's own
			}
			continue
		case t.places != nil:
			continue
		case runtime:
			t.below = nil
		case f.Function != "" || f.Line > 0:
			t.below = append(t.below, f)
		}
		t.inside, t.called = true, f.Function
	}
	return t, nil
}

func (r *resolver) resolveBug(bug intake.Bug) (Target, error) {
	// The neighbour's stack only helps to tell how far the lines have moved.
	neighbour, _ := r.follow(bug.Neighbour)
	trails := []trail{neighbour}
	for _, stack := range append(slices.Clip(bug.Before), bug.Stack) {
		t, err := r.follow(stack)
		if err != nil {
			return Target{}, err
		}
		trails = append(trails, t)
	}
	fault := trails[len(trails)-1]
	if fault.places == nil {
		return Target{}, absent{r.unknownStack(bug)}
	}
	if t, ok := r.resolveSymptom(bug, fault); ok {
		return t, nil
	}
	if !bug.Predicted {
		r.align(bug, trails)
	}
	t, err := r.aimAt(bug, fault)
	if err != nil {
		return t, err
	}
	for _, stack := range trails {
		for _, p := range stack.places[:min(len(stack.places), involvedFrames)] {
			if p.function != nil {
				t.Involved = append(t.Involved, p.function)
			}
		}
	}
	previous := r.addHistory(&t, trails[1:])
	var specs []string
	for _, s := range t.Sites {
		specs = append(specs, s.Spec)
	}
	t.Spec = strings.Join(specs, " -> ")
	t.addWaypoints(previous)
	return t, nil
}

// aimAt makes a target of the stack of the error itself.
func (r *resolver) aimAt(bug intake.Bug, fault trail) (Target, error) {
	first := fault.places[0]
	site, err := r.siteOf(first)
	if err != nil {
		return Target{}, err
	}
	t := Target{Sites: []Site{site}, Kind: bug.Kind, Callers: r.callers(fault), Needs: needs(bug, cmp.Or(first.function, &site)), possible: first.possible}
	if hoisted := hoistedAccesses(&site); hoisted != nil && bug.Kind.IsAccess() {
		t.possible = &Site{Module: site.Module, Code: merge(append(hoisted, cmp.Or(first.possible, &site).Code...))}
	}
	if bug.Kind == errkind.Timeout {
		t.loops = []*Site{&site}
		for _, p := range fault.places[1:] {
			if frame := cmp.Or(p.function, p.exact); frame != nil {
				t.loops = append(t.loops, frame)
			}
		}
	}
	if first.exact == nil && first.function != nil || first.possible != nil {
		t.access = bug.Access
	}
	switch {
	case fault.below != nil:
		r.note(spec{text: site.Spec}, "the program has no %s, where the report's error is; aiming at this caller", quote(fault.below[0].String()))
		t.Extent = WithinSite
	case bug.Predicted && bug.Kind == errkind.Leak:
		// An analyzer says where an object is lost, and a run can only tell where it was allocated.
		t.Extent, t.possible = WithinSite, cmp.Or(first.function, functionAt(site.Entries[0]))
	case bug.Within || first.detour:
		t.Extent = WithinSite
	case first.frame.Line > 0 && first.file.module != nil && !bug.Predicted && bug.Kind != errkind.Timeout:
		t.Reported = shortSpec(first.file, first.frame.Line)
	}
	return t, nil
}

// siteOf returns a place's line in this build, or its function if that cannot be told.
func (r *resolver) siteOf(p place) (Site, error) {
	const otherVersion = "the report's lines do not fit this build, which may be of another version; aiming at "
	s := spec{text: p.frame.String(), file: cleanPath(p.frame.File), line: p.frame.Line}
	switch {
	case p.exact != nil:
		if s.line > 0 && p.exact.Spec != shortSpec(p.file, s.line) {
			r.note(s, otherVersion+"%s", quote(p.exact.Spec))
		}
		return *p.exact, nil
	case p.function == nil:
		site, err := r.resolveLine(s, []*program.Module{p.file.module})
		if err != nil {
			return site, fmt.Errorf("%s: %w", quote(s.text), err)
		}
		site.Spec = shortSpec(p.file, s.line)
		return site, nil
	case p.file.module != nil:
		r.note(s, otherVersion+"the function %s", quote(p.function.Spec))
	case s.line > 0:
		r.note(s, "the program has no lines of that file; aiming at the function %s", quote(p.function.Spec))
	}
	return *p.function, nil
}

func (r *resolver) unknownStack(bug intake.Bug) error {
	var names []string
	for _, f := range bug.Stack[:min(len(bug.Stack), maxFrames)] {
		if !r.inRuntime(f) && (f.Function != "" || f.Line > 0) {
			names = append(names, f.String())
		}
	}
	switch {
	case names == nil && !slices.ContainsFunc(bug.Stack, func(f intake.Frame) bool { return !r.inRuntime(f) }):
		return fmt.Errorf("the report of %s shows only code of the runtime; give a whole backtrace, such as GDB's bt prints", quote(bug.Title))
	case names == nil && !slices.ContainsFunc(bug.Stack, func(f intake.Frame) bool { return f.Module != "" || f.Offset != 0 || f.Line > 0 }):
		return fmt.Errorf("the stack of %s is lost, as when a return address is overwritten; make the report "+
			"again with AddressSanitizer or GDB, or leave out --targets to test all of the program", quote(bug.Title))
	case names == nil:
		return fmt.Errorf("the stack of %s has no symbols, and its addresses fit no binary at hand; put the build that made "+
			"the report beside the program, or make the report again with symbols", quote(bug.Title))
	case r.files(r.prog.Main) == nil:
		return fmt.Errorf("%s has no line information, and none of the report's functions; rebuild it with -g and do not strip it", quote(r.prog.Main.Name))
	}
	return fmt.Errorf("the program has none of the places of %s: %s; check that the report is for this program", quote(bug.Title), quoteAll(names))
}
