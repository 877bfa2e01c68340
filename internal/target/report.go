package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"symfuzz/internal/intake"
	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

const (
	// maxCallers is how many of a report's callers must match. The farther ones
	// say how one input happened to get there, rather than which bug it is.
	maxCallers = 3
	// maxFrames is how much of a stack is looked at, which leaves room for the runtime's frames.
	maxFrames = 40
	// maxSteps is how many of a code flow's last steps are kept. An analyzer's path
	// is one of many, and each step that must run rules out some of the others.
	maxSteps = 3
)

// resolveBugs makes a target of each bug that lies in the program.
func (r *resolver) resolveBugs(bugs []intake.Bug) ([]Target, error) {
	var targets []Target
	var skipped []string
	var first error
	for _, bug := range bugs {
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
	return targets, nil
}

// trail is the frames of a stack that are in the program, innermost first.
type trail struct {
	places []place
	// below has the frames inside the first place that are neither in the program nor known to be the runtime's.
	below []intake.Frame
}

func (r *resolver) follow(stack intake.Stack) (t trail, err error) {
	for _, f := range r.symbolize(stack[:min(len(stack), maxFrames)]) {
		if r.inRuntime(f) {
			if t.places == nil {
				t.below = nil // what the runtime calls is its own
			}
			continue
		}
		p, err := r.locate(f)
		switch {
		case err != nil && t.places == nil:
			return t, err
		case p.function != nil || p.file.module != nil || p.exact != nil:
			t.places = append(t.places, p)
		case t.places == nil && (f.Function != "" || f.Line > 0):
			t.below = append(t.below, f)
		}
	}
	return t, nil
}

func (r *resolver) resolveBug(bug intake.Bug) (Target, error) {
	var trails []trail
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
	outdated := moved(trails)
	site, err := r.siteOf(fault.places[0], outdated)
	if err != nil {
		return Target{}, err
	}
	t := Target{Sites: []Site{site}, Kind: bug.Kind, Callers: r.callers(fault, outdated)}
	if bug.Within || fault.below != nil {
		t.Extent = WithinSite
	}
	if fault.below != nil {
		r.note(spec{text: site.Spec}, "the program has no %s, where the report's error is; aiming at this caller", quote(fault.below[0].String()))
	}
	previous := r.addHistory(&t, trails, outdated)
	var specs []string
	for _, s := range t.Sites {
		specs = append(specs, s.Spec)
	}
	t.Spec = strings.Join(specs, " -> ")
	t.addWaypoints(previous)
	return t, nil
}

// siteOf returns a place's line, or its function if the line is not to be trusted.
func (r *resolver) siteOf(p place, outdated map[sourceFile]bool) (Site, error) {
	s := spec{text: p.frame.String(), file: cleanPath(p.frame.File), line: p.frame.Line}
	switch {
	case p.exact != nil && (p.function == nil || !outdated[p.file]):
		return *p.exact, nil
	case p.function == nil:
		site, err := r.resolveLine(s, []*program.Module{p.file.module})
		if err != nil {
			return site, fmt.Errorf("%s: %w", quote(s.text), err)
		}
		site.Spec = shortSpec(p.file, s.line)
		return site, nil
	case p.file.module != nil:
		r.note(s, "the report's lines do not fit this build, which may be of another version; aiming at the function %s", quote(p.function.Spec))
	case s.line > 0:
		r.note(s, "the program has no lines of that file; aiming at the function %s", quote(p.function.Spec))
	}
	return *p.function, nil
}

// callers returns the nearest distinct functions that lead to a trail's first place. A recursion counts once,
// since its depth depends on the input and on the optimizer.
func (r *resolver) callers(t trail, outdated map[sourceFile]bool) (callers []Caller) {
	seen, inner := []*Site{t.places[0].function}, t.places[0].function
	for i, p := range t.places[1:] {
		if p.function == nil || slices.ContainsFunc(seen, func(s *Site) bool { return sameFunction(s, p.function) }) {
			continue
		}
		// Without debug information, a caller that was inlined here leaves no trace on a stack.
		if r.files(p.function.Module) == nil && inner != nil && !callsOut(p.function, inner) {
			break
		}
		seen, inner = append(seen, p.function), p.function
		caller := Caller{Site: *p.function}
		if callee := t.places[i].function; p.exact != nil && !outdated[p.file] && callsOnlyDirectly(p.exact, callee) {
			caller.callee = callee
		}
		if callers = append(callers, caller); len(callers) == maxCallers {
			break
		}
	}
	return callers
}

// callsOut reports whether a function's own code can call another.
func callsOut(caller, callee *Site) bool {
	return caller.has(func(inst *x86.Inst) bool {
		if flow := inst.Flow(); flow != x86.FlowCall && flow != x86.FlowJump {
			return flow == x86.FlowIndirectCall
		}
		return caller.Module.InPLT(inst.Target()) && callee.Module != caller.Module ||
			callee.Contains(program.Location{Module: caller.Module, Addr: inst.Target()})
	})
}

func sameFunction(a, b *Site) bool {
	return a != nil && b != nil && a.Module == b.Module && slices.Equal(a.Code, b.Code)
}

// addHistory puts the steps before a fault in front of its site, and returns the trail of the last one, if any.
// A step that would not be seen to run before the next is left out, since the target could then never be reached.
func (r *resolver) addHistory(t *Target, trails []trail, outdated map[sourceFile]bool) (last *trail) {
	next := trails[len(trails)-1].places[0]
	for i := len(trails) - 2; i >= 0 && len(t.Sites) <= maxSteps; i-- {
		step := &trails[i]
		if step.places == nil || step.places[0].exact == nil && step.places[0].function == nil {
			continue
		}
		site, err := r.siteOf(step.places[0], outdated)
		if err != nil || !site.has(func(inst *x86.Inst) bool { return leavesFunction(site.Module, inst) }) {
			continue // an optimizer keeps only calls in order
		}
		twice := t.Kind == intake.DoubleFree && len(t.Sites) == 1 && !outdated[next.file] && next.exact != nil && site.Spec == next.exact.Spec
		during := func(p place) bool {
			return p.exact != nil && overlap(p.exact, &t.Sites[0]) || sameFunction(p.function, &t.Sites[0])
		}
		if !twice && (overlap(&site, &t.Sites[0]) || slices.ContainsFunc(step.places, during)) {
			continue
		}
		if t.Sites, next = slices.Insert(t.Sites, 0, site), step.places[0]; last == nil {
			last = step
		}
	}
	return last
}

// addWaypoints makes sites of the callers, so that a run which enters them in turn counts as progress.
// After an earlier site, only those callers count that were certainly entered since: the ones inside a frame that both stacks share.
func (t *Target) addWaypoints(previous *trail) {
	callers := t.Callers
	if previous != nil {
		shared := slices.IndexFunc(callers, func(c Caller) bool {
			return slices.ContainsFunc(previous.places, func(p place) bool { return sameFunction(p.function, &c.Site) })
		})
		callers = callers[:max(shared, 0)]
	}
	at := len(t.Sites) - 1
	for _, c := range callers {
		// With inlining, a caller's first instruction may be the callee's too.
		if c.Spec != "main" && !slices.ContainsFunc(c.Entries, t.Sites[at].Contains) {
			t.Sites = slices.Insert(t.Sites, at, c.Site)
		}
	}
}

func (r *resolver) unknownStack(bug intake.Bug) error {
	var names []string
	for _, f := range bug.Stack[:min(len(bug.Stack), maxFrames)] {
		if !r.inRuntime(f) && (f.Function != "" || f.Line > 0) {
			names = append(names, f.String())
		}
	}
	switch {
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
