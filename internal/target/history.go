package target

import (
	"slices"

	"symfuzz/internal/errkind"
)

// maxSteps is how many of a code flow's last steps are kept. An analyzer's path
// is one of many, and each step that must run rules out some of the others.
const maxSteps = 3

// addHistory puts the steps before a fault in front of its site, and returns the trail of the last one, if any.
// A step that would not be seen to run before the next is left out, since the target could then never be reached.
func (r *resolver) addHistory(t *Target, trails []trail) (last *trail) {
	next := trails[len(trails)-1].places[0]
	for i := len(trails) - 2; i >= 0 && len(t.Sites) <= maxSteps; i-- {
		step := &trails[i]
		if step.places == nil || step.places[0].exact == nil && step.places[0].function == nil {
			continue
		}
		first := step.places[0]
		site, err := r.siteOf(first)
		if first.possible != nil {
			site = *first.possible
		}
		if err != nil || site.transfers() == nil {
			continue // an optimizer keeps only calls in order
		}
		twice := t.Kind == errkind.DoubleFree && len(t.Sites) == 1 && next.exact != nil && site.Spec == next.exact.Spec
		onItsLine := func(p place) bool { return p.exact != nil && overlap(p.exact, &t.Sites[0]) }
		inItsFunction := next.exact == nil && next.function != nil && step.mayRunIn(next.function)
		if !twice && (overlap(&site, &t.Sites[0]) || slices.ContainsFunc(step.places, onItsLine) || inItsFunction) {
			continue
		}
		if t.Sites, next = slices.Insert(t.Sites, 0, site), first; last == nil {
			last = step
		}
	}
	return last
}

// mayRunIn reports whether a function may have been under way on a stack: it is there, or it fits where frames are missing.
func (t *trail) mayRunIn(function *Site) bool {
	for i, p := range t.places {
		if sameFunction(p.function, function) {
			return true
		}
		if p.function == nil || p.function.Spec == "main" {
			continue
		}
		whole := i+1 < len(t.places) && t.places[i+1].exact != nil && calls(t.places[i+1].exact, p.function)
		if !whole && mayCall(function, p.function) {
			return true
		}
	}
	return false
}

// addWaypoints makes sites of the callers, so that a run which enters them in turn counts as progress.
// After an earlier site, only those callers count that were certainly entered since: the ones inside a frame that both stacks share.
func (t *Target) addWaypoints(previous *trail) {
	callers := t.Callers
	if previous != nil {
		shared := slices.IndexFunc(callers, func(c Caller) bool { return previous.mayRunIn(&c.Site) })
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
