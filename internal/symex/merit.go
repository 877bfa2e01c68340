package symex

import (
	"bytes"

	"symfuzz/internal/expr"
)

const (
	// meritCost is for each point of merit by which a task's run would trail the best.
	meritCost = 1.5
	// The lead and the lag are bounded, since the best run may hold matches that exclude the ones needed.
	maxLead, maxLag = 1, 3
)

// merits scores a run by the distinct equalities that it meets. Each is unlikely by chance, and a bug that needs
// several set-up commands needs them in one input, long after each has stopped being new code.
type merits struct {
	total int
	// held counts the steps that meet each equality.
	held map[uint64]int
	// stake has, by input offset, the merit that is lost if the field that starts there changes.
	stake map[int]int
}

// isMatch reports whether a condition is an equality, or a conjunction with one.
func isMatch(cond *expr.Term) bool {
	for cond.Op() == expr.OpAnd {
		if cond.Arg(1).Op() == expr.OpEq {
			return true
		}
		cond = cond.Arg(0)
	}
	return cond.Op() == expr.OpEq
}

// isFeat reports whether meeting a condition is a merit. A match of one byte is not: syntax is full of those.
func (tr *trace) isFeat(cond *expr.Term) bool { return isMatch(cond) && tr.spans.of(cond).len() > 1 }

func (k keyword) choice(state uint64) choice {
	return choice{spot: k.spot, way: hashBytes(k.Want), state: state}
}

func (k keyword) matches(input []byte) bool {
	return bytes.Equal(input[k.Have.Offset:][:k.Have.Len], k.Want)
}

// score counts keywords and selections beside branches, since optimized code often keeps the result of a comparison in a flag.
func (tr *trace) score() merits {
	m := merits{held: map[uint64]int{}, stake: map[int]int{}}
	offsets := map[uint64]int{}
	hold := func(c choice, offset int) { m.held[c.key()], offsets[c.key()] = m.held[c.key()]+1, offset }
	for _, k := range tr.keywords {
		if k.matches(tr.input) {
			hold(k.choice(0), k.Have.Offset)
		}
	}
	for _, s := range tr.selections {
		if s.met() {
			hold(s.choice(0), s.field.lo)
		}
	}
	for _, s := range tr.steps {
		if s.isOwnChoice() && tr.isFeat(s.cond) {
			hold(s.choice(s.way, 0), tr.spans.of(s.cond).lo)
		}
	}
	for key, count := range m.held {
		if count == 1 {
			m.stake[offsets[key]]++
		}
	}
	m.total = len(m.held)
	return m
}

// after estimates the merit of the run that makes another choice, by changing the field at offset.
func (m merits) after(c choice, isFeat bool, offset int) int {
	merit := m.total - m.stake[offset]
	if isFeat && m.held[c.key()] == 0 {
		merit++
	}
	return merit
}

// standing is a task's expected merit, among the runs that got to the same stage.
type standing struct {
	merit, stage int
	// cost is the part of the task's cost that comes from it.
	cost float64
}

// rate gives a task its standing. One that would match or beat the best run gets an account of effort of its own.
func (p *planner) rate(t *task, merit int) {
	t.standing = &standing{merit: merit, stage: p.nearest.stage}
	t.standing.cost = p.lagCost(t)
	t.cost += t.standing.cost
	if best := p.bestMerit[p.nearest.stage]; merit > best || merit == best && t.kind == growTask {
		t.line = mix(t.line, uint64(best))
	}
}

// lagCost is what a task's standing costs now. New code is worth reaching from any input.
func (e *Engine) lagCost(t *task) float64 {
	if t.choice.spot != nil && t.novelty == newCode {
		return 0
	}
	return meritCost * float64(min(max(e.bestMerit[t.standing.stage]-t.standing.merit, -maxLead), maxLag))
}
