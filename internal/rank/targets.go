package rank

import (
	"symfuzz/internal/cfg"
	"symfuzz/internal/target"
)

// What a user names is worth more than a guess, and is pursued from further away.
const targetScore, waypointScore = 80, 60

// TrackTargets returns a tracker for a list of targets that is too long for each to have distances of its own.
func TrackTargets(graph *cfg.Graph, targets []target.Target) *Tracker {
	r := &Ranking{Graph: graph}
	sitesOf := make([][]int, len(targets))
	for i, t := range targets {
		for stage, site := range t.Sites {
			s := Site{Score: waypointScore}
			if stage == len(t.Sites)-1 {
				s.Score = targetScore
			}
			for _, entry := range site.Entries {
				if b := graph.BlockAt(entry); b != cfg.NoBlock {
					s.Blocks = append(s.Blocks, b)
				}
			}
			sitesOf[i], r.Sites = append(sitesOf[i], len(r.Sites)), append(r.Sites, s)
		}
	}
	t := NewTracker(r)
	t.sitesOf = sitesOf
	return t
}

// Retire stops directing effort at one of the targets of TrackTargets.
func (t *Tracker) Retire(target int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, i := range t.sitesOf[target] {
		t.stale = t.stale || !t.exposed[i]
		t.exposed[i] = true
	}
}
