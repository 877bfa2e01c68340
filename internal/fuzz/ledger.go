package fuzz

import "time"

// aimPatience is the fruitless work after which the claim of an aim with a weight of 1 has halved.
const aimPatience = 100 * time.Millisecond

// ledger accounts for the work that targets or leads have had since they last made progress, so that effort moves on
// from those that are stuck. None is ever given up: in the long run each gets work in proportion to its weight.
type ledger[Aim comparable] struct {
	fruitless map[Aim]time.Duration
	grants    []grant[Aim]
	since     time.Duration // the corpus's work when the grants were made
}

type grant[Aim comparable] struct {
	to    Aim
	share float64 // of all work
}

// settle charges the grants for the work done under them, and ends them.
func (l *ledger[Aim]) settle(work time.Duration) {
	if l.fruitless == nil {
		l.fruitless = map[Aim]time.Duration{}
	}
	for _, g := range l.grants {
		l.fruitless[g.to] += time.Duration(g.share * float64(work-l.since))
	}
	l.grants, l.since = l.grants[:0], work
}

func (l *ledger[Aim]) grant(to Aim, share float64) {
	l.grants = append(l.grants, grant[Aim]{to, share})
}

// claim is an aim's weight, less what being stuck has taken from it.
func (l *ledger[Aim]) claim(aim Aim, weight float64) float64 {
	return weight / (1 + float64(l.fruitless[aim])/(weight*float64(aimPatience)))
}
