package target

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"symfuzz/internal/intake"
	"symfuzz/internal/program"
)

// A report may come from another version of the source. An edit moves all the lines after it by one offset,
// so the frames of a file are aligned together: each to a line of its function that can do what the frame
// did, with as few changes of offset between them as possible. docs/targets.md has the rules.

const (
	// slack is how far a line may be from where the others put it. A call that has another
	// like it within this distance pins nothing.
	slack = 3
	// blindSlack takes its place where no call in the report bears out any line. A line that must move further than this, with
	// nothing to go by, is given up for its function.
	blindSlack = 10
	// pinReach is how far from a pinned line the offset is taken to hold: about the length of a function.
	pinReach = 40
	// maxChoices bounds the lines that are tried for a frame, the nearest first.
	maxChoices = 64
	// anywhere is a distance that takes in the whole function.
	anywhere = math.MaxInt32
)

// alignment is the search for one frame's line in this build.
type alignment struct {
	*place
	own     []int // the lines of its function that have code, in order
	choices []int // those that can do what the frame did, the nearest first
	telling bool
	line    int // the choice made
}

func (a *alignment) offset() int { return a.line - a.frame.Line }

// pins reports whether the frame's offset is evidence for those of others.
func (a *alignment) pins() bool {
	return a.telling && !slices.ContainsFunc(a.choices, func(other int) bool { return other != a.line && abs(other-a.line) <= slack })
}

// misfits reports whether the frame shows that the source has changed. An optimizer alone can move an access to the next line.
func (a *alignment) misfits() bool {
	return a.telling && a.offset() != 0 || a.frame.Line < a.own[0]-slack || a.frame.Line > a.own[len(a.own)-1]+slack
}

func abs(n int) int { return max(n, -n) }

// align moves the places of a report's stacks to this build's lines. The last trail is that of the error.
func (r *resolver) align(bug intake.Bug, trails []trail) {
	byFile := map[sourceFile][]*alignment{}
	for n := range trails {
		t := &trails[n]
		for i := range t.places {
			var roles []role
			switch {
			case i > 0 && t.places[i-1].function != nil:
				roles = []role{callerOf(t.places[i-1])}
			case i == 0 && n == len(trails)-1:
				roles = t.roles(bug)
			case i == 0:
				roles = t.roles(intake.Bug{})
			}
			if a := r.newAlignment(&t.places[i], roles); a != nil {
				byFile[a.file] = append(byFile[a.file], a)
			}
		}
	}
	changed, pinned := false, false
	for _, frames := range byFile {
		slices.SortStableFunc(frames, func(a, b *alignment) int { return a.frame.Line - b.frame.Line })
		chooseLines(frames)
		changed, pinned = changed || slices.ContainsFunc(frames, (*alignment).misfits), pinned || slices.ContainsFunc(frames, (*alignment).pins)
	}
	reach := blindSlack
	if changed {
		reach = anywhere
	} else if pinned {
		reach = slack
	}
	for _, frames := range byFile {
		for i, a := range frames {
			r.move(a, a.doubt(frames[:i], frames[i+1:], reach))
		}
	}
}

// newAlignment returns nil for a place that has no line, or whose line nothing can check.
func (r *resolver) newAlignment(p *place, roles []role) *alignment {
	if p.file.module == nil || p.frame.Line == 0 {
		return nil
	}
	code := r.functionLines(p)
	for _, role := range roles {
		a := &alignment{place: p, telling: role.telling}
		own, choices := map[int]bool{}, map[int]bool{}
		for _, l := range code {
			own[l.Line] = true
			if !choices[l.Line] && role.playedBy(p.file.module, l) {
				choices[l.Line] = true
			}
		}
		// The line may get there through a pointer, or through functions whose frames the report lacks.
		if role.call != nil && p.exact != nil && !choices[p.frame.Line] {
			from := p.exact.transfers()
			if p.detour = leadsTo(from, maxMissing, role.call); p.detour || slices.ContainsFunc(from, transfer.throughPointer) {
				return nil
			}
		}
		if len(choices) > 0 {
			a.own, a.choices = slices.Sorted(maps.Keys(own)), slices.SortedFunc(maps.Keys(choices), nearerTo(p.frame.Line))
			return a
		}
	}
	return nil
}

// nearerTo orders lines by their distance from one. Of two that are equally near, the later
// comes first: a comment or a declaration belongs to what follows it, and code mostly grows.
func nearerTo(line int) func(a, b int) int {
	return func(a, b int) int { return cmp.Or(abs(a-line)-abs(b-line), b-a) }
}

// functionLines returns the code from the lines of a place's function, or else of the one that has its line in this build.
func (r *resolver) functionLines(p *place) (code []program.LineCode) {
	all := r.lines(p.file)
	var belongs func(program.LineCode) bool
	if p.function != nil {
		name, identifiers := identifier(p.frame.Function), newCache(identifier)
		belongs = func(l program.LineCode) bool {
			return covers(p.function.Code, l.Start) && identifiers(l.Symbol) == name
		}
	} else if line, err := r.tables(p.file).nearest(p.frame.Line); err == nil {
		declared := map[int]bool{}
		for _, l := range all {
			declared[l.Function] = declared[l.Function] || l.Line == line
		}
		belongs = func(l program.LineCode) bool { return declared[l.Function] }
	}
	for _, l := range all {
		if l.Start < l.End && belongs != nil && belongs(l) {
			code = append(code, l)
		}
	}
	return code
}

// chooseLines finds the cheapest offsets for a file's frames, which are in order of line, by Viterbi's algorithm.
func chooseLines(frames []*alignment) {
	type state struct {
		line, offset int
		cost         float64
		before       *state
	}
	states, above := []*state{{}}, 0 // the top of the file has not moved
	cheaper := func(a, b *state) int { return cmp.Compare(a.cost, b.cost) }
	for _, a := range frames {
		var next []*state
		for _, line := range a.choices[:min(len(a.choices), maxChoices)] {
			best := &state{line: line, offset: line - a.frame.Line, cost: math.Inf(1)}
			for _, before := range states {
				if cost := before.cost + editCost(best.offset-before.offset, a.frame.Line-above); cost < best.cost {
					best.cost, best.before = cost, before
				}
			}
			next = append(next, best)
		}
		states, above = next, a.frame.Line
	}
	s := slices.MinFunc(states, cheaper)
	for _, a := range slices.Backward(frames) {
		a.line, s = s.line, s.before
	}
}

// editCost is about how many bits it takes to describe a change of the offset within a stretch
// of lines. Small edits are commoner than large ones, and a long stretch is likelier to have one.
func editCost(change, stretch int) float64 {
	const everyStretchHasOne = 1 << 12
	if change == 0 {
		return 0
	}
	return 2*math.Log2(1+float64(abs(change))) + max(math.Log2(everyStretchHasOne/float64(1+stretch)), 1)
}

// offsets is the range in which a frame's true offset lies.
type offsets struct {
	least, most int
	// guessed says that the offset is far from any that the other frames suggest, and that they give no bound.
	guessed bool
}

// doubt bounds a frame's offset by those of the pinned frames above and below it. With none below, the bound is reach.
func (a *alignment) doubt(above, below []*alignment, reach int) offsets {
	elsewhere := func(other *alignment) bool { return other.pins() && other.frame.Line != a.frame.Line }
	upper, lower := &alignment{place: &place{}}, (*alignment)(nil)
	for _, other := range above {
		if elsewhere(other) {
			upper = other
		}
	}
	if i := slices.IndexFunc(below, elsewhere); i >= 0 {
		lower = below[i]
	}
	// Where the two disagree, the edit may lie on either side, though seldom between two near lines of one function.
	disagree := lower != nil && upper.line > 0 && lower.offset() != upper.offset()
	vouches := func(pin *alignment) bool {
		return pin != nil && pin.line > 0 && pin.offset() == a.offset() && abs(pin.frame.Line-a.frame.Line) <= pinReach &&
			(!disagree || sameFunction(pin.function, a.function))
	}
	own := a.offset()
	switch {
	case vouches(upper) || vouches(lower) || a.pins() && len(a.choices) == 1:
		return offsets{least: own, most: own}
	case lower == nil:
		if own != upper.offset() {
			reach = anywhere // the line is not where the others put it, and nothing says where it went
		}
		return offsets{min(own, upper.offset()) - reach, max(own, upper.offset()) + reach, abs(own-upper.offset()) > blindSlack}
	case lower.offset() == upper.offset():
		return offsets{least: lower.offset() - abs(own-lower.offset()), most: lower.offset() + abs(own-lower.offset())}
	}
	return offsets{least: min(own, upper.offset(), lower.offset()) - slack, most: max(own, upper.offset(), lower.offset()) + slack}
}

// move gives a place its chosen line, and the others that it may be.
func (r *resolver) move(a *alignment, doubt offsets) {
	var lines []int
	for _, line := range a.choices {
		if offset := line - a.frame.Line; doubt.least <= offset && offset <= doubt.most {
			lines = append(lines, line)
		}
	}
	// The report's own line may make the error in a way that was not foreseen.
	if a.exact != nil && !a.telling && a.offset() != 0 && doubt.least <= 0 && 0 <= doubt.most {
		lines = append(lines, a.frame.Line)
	}
	a.exact, a.possible = nil, nil
	if doubt.guessed && len(lines) > 1 && a.function != nil {
		return
	}
	s := spec{text: shortSpec(a.file, a.line)}
	if site, err := r.lineSite(s, a.file, a.line); err == nil {
		a.exact = &site
	}
	if len(lines) > 1 && a.exact != nil {
		if site, err := r.lineSite(s, a.file, lines...); err == nil {
			a.possible = &site
		}
	}
}
