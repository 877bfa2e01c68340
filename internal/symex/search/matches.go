package search

import (
	"symfuzz/internal/expr"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// matching prefers the runs that meet the most distinct equalities. Each is unlikely by chance, and a bug that needs
// several set-up commands needs them in one input, long after each has stopped being new code.
var matching = technique.New("matches")

// A task costs effortCost for each match by which its run would trail the best. The lead and the lag
// are bounded, since the best run may hold matches that exclude the ones needed.
const maxLead, maxLag = 1, 3

// matches has a run's matched comparisons.
type matches struct {
	held map[uint64]int // counts the steps that meet each
	sole map[int]int    // by input offset, counts those that are lost if the field that starts there changes
	most int            // of any run that got to the same stage
}

// isWideMatch leaves out a match of one byte: syntax is full of those.
func (p *plan) isWideMatch(cond *expr.Term) bool {
	return trace.IsMatch(cond) && p.BytesOf(cond).Len() > 1
}

// countMatches counts keywords beside branches, since optimized code often keeps the result of a comparison in a flag.
func (p *plan) countMatches() {
	if !p.counters.Enabled(matching) {
		return
	}
	m, offsets := matches{held: map[uint64]int{}, sole: map[int]int{}}, map[uint64]int{}
	hold := func(c Choice, offset int) { m.held[c.key()], offsets[c.key()] = m.held[c.key()]+1, offset }
	for _, k := range p.Keywords {
		if p.hasKeyword(k) {
			hold(keywordChoice(k, 0), k.Have.Offset)
		}
	}
	for _, s := range p.Steps {
		if s.IsOwnChoice() && p.isWideMatch(s.Cond) {
			hold(Choice{Context: s.Context, Way: s.Way}, p.BytesOf(s.Cond).Start)
		}
	}
	for key, count := range m.held {
		if count == 1 {
			m.sole[offsets[key]]++
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(m.held) > p.mostMatches[p.heading.stage] {
		p.mostMatches[p.heading.stage], p.novelty = len(m.held), min(p.novelty, newContext)
	}
	m.most = p.mostMatches[p.heading.stage]
	p.matched = m
	p.counters.Used(matching, 0)
}

// after estimates the matches of the run that makes another choice, by changing the field at an offset.
func (m matches) after(c Choice, isMatch bool, offset int) int {
	if isMatch && m.held[c.key()] == 0 {
		return len(m.held) - m.sole[offset] + 1
	}
	return len(m.held) - m.sole[offset]
}

// expectedMatches is what a task's run should have, among those that got to the same stage, and the cost that comes from that.
type expectedMatches struct {
	count, stage int
	cost         float64
}

// expectMatches gives a task that would equal or beat the best run a group of its own.
func (p *plan) expectMatches(t *Task, count int) {
	if p.matched.held == nil {
		return
	}
	t.matches = &expectedMatches{count: count, stage: p.heading.stage}
	t.matches.cost = t.lagCost(p.matched.most)
	t.cost += t.matches.cost
	if count > p.matched.most || count == p.matched.most && t.Kind == growing {
		t.group, t.By = expr.Hash(t.group, uint64(p.matched.most)), t.By|matching
	}
}

// lagCost is nothing for new code, which is worth reaching from any input.
func (t *Task) lagCost(most int) float64 {
	if t.Choice.Context != nil && t.novelty == newCode {
		return 0
	}
	return effortCost * float64(min(max(most-t.matches.count, -maxLead), maxLag))
}
