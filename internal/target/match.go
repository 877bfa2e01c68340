package target

import (
	"slices"

	"symfuzz/internal/intake"
	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// Fault is an error of a run.
type Fault struct {
	Kind  string // AddressSanitizer's name
	Addr  uint64
	Write bool
	Stack []program.Location // innermost first
}

// LastSite returns the faulting one.
func (t *Target) LastSite() *Site { return &t.Sites[len(t.Sites)-1] }

// Required is how many of the target's sites must have run, in order, before an error that exposes it.
func (t *Target) Required() int {
	if t.possible != nil {
		return len(t.Sites) - 1
	}
	return len(t.Sites)
}

// Holds reports whether an instruction lies where the target's error may.
func (t *Target) Holds(loc program.Location) bool {
	return t.LastSite().Contains(loc) || t.possible != nil && t.possible.Contains(loc)
}

// Matches reports whether an error is of the target's kind, and lies there.
func (t *Target) Matches(f Fault) bool {
	return t.admits(f) && (t.ExposedBy(f.Stack) || t.inLoop(f.Stack))
}

// inLoop reports whether a stack ends in one of the functions that may hold the loop of a reported hang.
func (t *Target) inLoop(stack []program.Location) bool {
	i := slices.IndexFunc(stack, func(at program.Location) bool { return at.Module != nil && !at.Module.RuntimeAt(at.Addr) })
	return i >= 0 && slices.ContainsFunc(t.loops, func(s *Site) bool { return overlap(functionAt(stack[i]), s) })
}

// functionAt returns the code of the function that holds an instruction, which inlining may have made of several.
func functionAt(at program.Location) *Site {
	extent, _ := at.Module.ExtentAt(at.Addr)
	return &Site{Module: at.Module, Code: []program.Range{extent.Range}}
}

func (t *Target) admits(f Fault) bool {
	if !t.Kind.Admits(f.Kind, f.Addr) {
		return false
	}
	if t.access == intake.AnyAccess || f.Write == (t.access == intake.Writes) {
		return true
	}
	// A sanitizer stops at the read of what this build reads and writes in one instruction.
	if len(f.Stack) == 0 || f.Stack[0].Module == nil {
		return false
	}
	inst, err := x86.Decode(f.Stack[0].Module.Bytes(f.Stack[0].Addr), f.Stack[0].Addr)
	return err == nil && inst.Access() == x86.ReadWrite
}

// ExposedBy reports whether an error with this stack, innermost frame first, lies at the target.
// The innermost frame in the target's module decides, passing over runtime code linked into it.
func (t *Target) ExposedBy(stack []program.Location) bool {
	if t.Extent == AfterSite {
		return true
	}
	i := slices.IndexFunc(stack, t.Holds)
	return i >= 0 && (t.Extent == WithinSite || !slices.ContainsFunc(stack[:i], t.isOwn)) && t.calledThrough(stack, i)
}

func (t *Target) isOwn(loc program.Location) bool {
	return loc.Module == t.LastSite().Module && !loc.Module.RuntimeAt(loc.Addr)
}

// calledThrough reports whether the target's callers are a subsequence of a stack. The stack may have more,
// since a report lacks the frames that tail calls replaced, and one instruction may lie in several, by inlining.
// A stack that is cut off need not show those that may lie beyond its end. The search starts at one of its frames.
func (t *Target) calledThrough(whole []program.Location, start int) bool {
	callers, stack := t.Callers, whole[start:]
	for i, loc := range stack {
		for len(callers) > 0 && callers[0].Contains(loc) {
			if callee := callers[0].callee; callee != nil && !slices.ContainsFunc(stack[max(i-1, 0):i+1], callee.Contains) {
				break
			}
			callers = callers[1:]
		}
	}
	return len(callers) == 0 || callers[0].far && len(whole) >= program.MaxStack
}

// MerelyPrecedes reports whether the target is a change that does not hold an error's own instruction. The error may then be older than the change.
func (t *Target) MerelyPrecedes(at program.Location) bool {
	return t.Change != nil && !t.LastSite().Contains(at)
}

func (t *Target) inFunction(function string) bool {
	return t.LastSite().around != "" && function != "" && identifier(t.LastSite().around) == identifier(function)
}

// Difference is a way in which an error near a target is not the target's.
type Difference string

// The differences.
const (
	OtherKind    Difference = "kind"
	OtherLine    Difference = "line"   // of the same function
	InCallee     Difference = "callee" // of the target's line
	OtherCallers Difference = "callers"
	OtherOrder   Difference = "order" // the earlier sites did not run before it
)

// Near says how an error that does not expose the target differs from one that would, or returns nil if it is not
// near: in the same function, or of the right kind in what the line calls. The function is that of the error's own line.
func (t *Target) Near(f Fault, function string) (differences []Difference) {
	const calleeDepth = 2
	own := slices.IndexFunc(f.Stack, t.isOwn)
	if own < 0 || t.Extent == AfterSite {
		return nil
	}
	at, agrees := slices.IndexFunc(f.Stack, t.Holds), t.admits(f)
	switch {
	case at >= 0 && (at <= own || t.Extent == WithinSite):
	case t.inFunction(function):
		differences, at = append(differences, OtherLine), own
	case at >= 0 && at <= own+calleeDepth && agrees:
		differences = append(differences, InCallee)
	default:
		return nil
	}
	if !agrees {
		differences = append(differences, OtherKind)
	}
	if !t.calledThrough(f.Stack, at) {
		differences = append(differences, OtherCallers)
	}
	if differences == nil {
		return []Difference{OtherOrder}
	}
	return differences
}

// Probes lists, for each target and each of its sites, the instructions that count as running the site.
func Probes(targets []Target) [][][]program.Location {
	probes := make([][][]program.Location, len(targets))
	for i, t := range targets {
		for _, site := range t.Sites {
			probes[i] = append(probes[i], site.Entries)
		}
	}
	return probes
}

// Contexts lists, for each of the first targets, the calls by which each of its callers goes on toward it.
// A caller that may also do so by inlining or a tail call is left out.
func Contexts(targets []Target) (contexts [][][]program.Location) {
	const mostTargets = 256 // each costs a little in every run
	isOther := func(at program.Location) bool {
		inst, err := x86.Decode(at.Module.Bytes(at.Addr), at.Addr)
		return err != nil || !inst.Flow().IsCall()
	}
	for _, t := range targets[:min(len(targets), mostTargets)] {
		var groups [][]program.Location
		for _, caller := range t.Callers {
			if len(caller.Calls) > 0 && !slices.ContainsFunc(caller.Calls, isOther) {
				groups = append(groups, caller.Calls)
			}
		}
		contexts = append(contexts, groups)
	}
	return contexts
}
