package target

import (
	"slices"
	"strings"

	"symfuzz/internal/errkind"
	"symfuzz/internal/intake"
	"symfuzz/internal/x86"
)

// minRecursion is how often a function must be on a faulting stack for the fault to be taken as the end of that stack.
const minRecursion = 8

// minExhaustedStack is how many frames make a stack of no named kind an exhausted one. The sanitizers print about 250.
const minExhaustedStack = 200

// resolveSymptom handles the reports whose line is only where an error came to light. The machine stops at
// the cause, or runs out of stack elsewhere, and so would never show the error on that line.
func (r *resolver) resolveSymptom(bug intake.Bug, fault trail) (Target, bool) {
	first := fault.places[0]
	t, function, why := Target{Kind: bug.Kind, Extent: WithinSite}, first.function, ""
	recursive, depth := mostFrequent(fault.places)
	switch {
	case bug.Kind == errkind.StackExhaustion && depth > 0:
		function, t.Recurs = recursive, true
	case bug.Kind == errkind.Any && depth >= minRecursion && bug.Omitted+len(bug.Stack) >= minExhaustedStack:
		function, t.Kind, t.Recurs, why = recursive, errkind.StackExhaustion, true, "the stack is so deep that it has likely run out; aiming at that in %s"
	case bug.Kind == errkind.BadAccess && depth >= minRecursion:
		function, t.Recurs, why = recursive, true, "the stack may have run out in %s; aiming at all of it"
	case function == nil:
		return t, false
	case bug.Kind == errkind.HeapCorruption:
		t.Extent, why = AfterSite, "the allocator only noticed earlier damage; aiming at any heap error once %s has been entered"
	case failsOnReturn(bug, first):
		t.Kind, why = errkind.StackOverwrite, "the error is noticed as %s returns; aiming at all of it, for the write that causes that"
	default:
		return t, false
	}
	if why != "" {
		r.note(spec{text: first.frame.String()}, why, quote(function.Spec))
	}
	t.Spec, t.Sites = function.Spec, []Site{*function}
	return t, true
}

// mostFrequent returns the function that most of the places are in, the innermost of equals, and their count.
func mostFrequent(places []place) (function *Site, most int) {
	for _, p := range places {
		if n := count(places, p.function); n > most {
			function, most = p.function, n
		}
	}
	return function, most
}

// count returns how many of the places are in a function.
func count(places []place, function *Site) (n int) {
	for _, p := range places {
		if sameFunction(p.function, function) {
			n++
		}
	}
	return n
}

// failsOnReturn recognizes a backtrace of a smashed stack: the stack protector
// has aborted, or the function faulted on its last line and its callers are lost.
func failsOnReturn(bug intake.Bug, first place) bool {
	protector := func(f intake.Frame) bool { return strings.HasSuffix(f.Function, "__stack_chk_fail") }
	lost := len(bug.Stack) > 1 && bug.Stack[0].Function != "" && bug.Stack[1].Function == "" && bug.Stack[1].Module == ""
	returns := func(inst *x86.Inst) bool { return inst.Flow() == x86.FlowReturn }
	return slices.ContainsFunc(bug.Stack, protector) || bug.Kind == errkind.BadAccess && lost && (first.exact == nil || first.exact.has(returns))
}
