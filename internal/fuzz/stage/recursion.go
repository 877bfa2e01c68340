package stage

import (
	"bytes"
	"context"
	"slices"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/corpus"
	"symfuzz/internal/errkind"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/mutate"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// recursion looks for the bytes that make the stack deeper when they are repeated, and repeats them until it runs out.
var recursion = technique.New("recursion")

const (
	// recursionShare is for targets of any kind. A report of an exhausted stack gets aimedRecursionShare until
	// the stage has done aimedRecursionWork. By then the cause is more likely a cycle, which havoc finds.
	recursionShare, aimedRecursionShare, aimedRecursionWork = 0.01, 0.5, 300 * time.Millisecond
	// recursionDelay is the work before the stage starts unasked, since its findings are slow to confirm.
	recursionDelay = 10 * time.Second
	recursionTurn  = time.Millisecond
	// firstCopies takes the stack below what the C library's own calls do. Each later run has copyGrowth times as many.
	firstCopies, copyGrowth = 128, 8
	// leastFrame is a return address, aligned.
	leastFrame = 16
	// longestUnit holds a tag, or a key and its bracket.
	longestUnit = 24
)

// nesting is an input with the two parts that open and close one level. The second may be empty.
type nesting struct {
	data        []byte
	open, close mutate.Span
}

func (n nesting) deepened(copies int) []byte {
	part := func(s mutate.Span) []byte { return bytes.Repeat(n.data[s.Start:s.End], copies) }
	return slices.Concat(n.data[:n.open.Start], part(n.open), n.data[n.open.Start:n.close.Start], part(n.close), n.data[n.close.Start:])
}

func (n nesting) mostCopies() int {
	return (mutate.MaxInputSize - len(n.data)) / (n.open.Len() + n.close.Len())
}

// guessNesting takes a few bytes, or the two ends of a bracketed group.
func guessNesting(data []byte, r *mutate.Rand) nesting {
	at := r.Below(len(data))
	length := 1 + r.Below(1+r.Below(longestUnit))
	if bracket := bytes.IndexAny(data[at:], "([{<"); bracket >= 0 && r.OneIn(2) {
		at += bracket
		if group, ok := mutate.GroupAt(data, at); ok && r.OneIn(2) {
			start := max(0, at-r.Below(2)*r.Below(longestUnit))
			return nesting{data, mutate.Span{Start: start, End: min(at+length, group.End-1)}, mutate.Span{Start: group.End - 1, End: group.End}}
		}
	}
	end := min(at+length, len(data))
	return nesting{data, mutate.Span{Start: at, End: end}, mutate.Span{Start: end, End: end}}
}

// Recursion has nothing to do if the targets are all of other kinds.
func Recursion(l *Logger, scheduler *schedule.Scheduler) fuzz.Stage {
	var share budget.Share = recursionShare
	aimed := slices.ContainsFunc(l.Targets, func(t target.Target) bool { return t.Recurs })
	wanted := aimed || len(l.Targets) == 0 || AimsAt(l.Targets, errkind.Any)
	if aimed {
		share = aimedRecursionShare
	}
	var spent time.Duration
	tried := map[uint64]bool{} // by the edges that recur
	return fuzz.Stage{Technique: recursion, Share: share, Run: func(ctx context.Context, _ time.Duration) {
		if !wanted || !aimed && l.TotalWork() < recursionDelay || spent > aimedRecursionWork+time.Duration(recursionShare*float64(l.Work)) {
			return
		}
		seed := scheduler.Draw(l.Rand)
		l.with(logNothing, func() {
			defer func(start time.Duration) { spent += l.Work - start }(l.Work)
			depth := l.Rerun(seed.Entry).Result.StackDepth
			for end := l.Work + recursionTurn; len(seed.Input()) > 0 && l.Work < end && ctx.Err() == nil; {
				n := guessNesting(seed.Input(), l.Rand)
				if n.mostCopies() < firstCopies {
					return
				}
				run := l.Execute(n.deepened(firstCopies), fuzz.RetryGrowth*max(seed.Peak, firstCopies*longestUnit))
				if key := fuzz.HotEdges(run, firstCopies); run.Result.StackDepth >= depth+firstCopies*leastFrame/2 && !tried[key] && (len(l.Targets) == 0 || recursInTarget(run, l.Targets)) {
					tried[key] = true
					l.deepen(ctx, n, run.Result.StackDepth, seed.Entry)
				}
			}
		})
	}}
}

// recursInTarget reports whether a run has passed through the function of a target once for each copy.
func recursInTarget(run *fuzz.Run, targets []target.Target) bool {
	return slices.ContainsFunc(run.Result.Hits, func(hit vm.Hit) bool {
		if hit.Count < firstCopies {
			return false
		}
		function := functionSet{}.with(run.Machine.Edge(hit.Edge).To)
		return slices.ContainsFunc(targets, func(t target.Target) bool { return slices.ContainsFunc(t.LastSite().Entries, function.contains) })
	})
}

// deepen goes on for as long as the stack keeps pace with the copies.
func (l *Logger) deepen(ctx context.Context, n nesting, depth uint64, parent *corpus.Entry) {
	for copies := firstCopies; copies < n.mostCopies() && ctx.Err() == nil; {
		enough := uint64(copies) * (vm.StackSize + vm.StackSize/4) / depth
		more := min(copies*copyGrowth, max(int(enough), 2*copies), n.mostCopies())
		result := l.Lengthy(n.deepened(more), parent).Result
		if result.End != vm.Exited || result.StackDepth < depth+uint64(more-copies)*leastFrame/2 {
			return
		}
		copies, depth = more, result.StackDepth
	}
}

// AimsAt reports whether a target is of one of some kinds.
func AimsAt(targets []target.Target, kinds ...errkind.Kind) bool {
	return slices.ContainsFunc(targets, func(t target.Target) bool { return slices.Contains(kinds, t.Kind) })
}
