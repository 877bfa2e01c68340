package rank

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
)

// decisionPoints is what a site's score loses for each branch on the way to it. Three
// branches halve its weight, and one search serves all sites since it ends at a score of 0.
const decisionPoints = 3

// Tracker follows a campaign's progress with a ranking, and says where effort is best spent now.
// It costs a run nothing, since it works from the corpus's coverage. It is safe for concurrent use.
type Tracker struct {
	ranking *Ranking
	sitesIn map[cfg.BlockID][]int
	sitesOf [][]int // by target, if it follows targets

	mu      sync.Mutex
	covered []bool // by block
	exposed []bool // by site
	// promise has, for code that has not run, the best score that lies ahead of it, less the way there.
	promise map[cfg.BlockID]int
	leads   []Lead
	stale   bool
}

// Lead is code that has run, and either holds sites or is the last such code on the way to one.
type Lead struct {
	Block cfg.BlockID
	// Weight is its claim on effort, 1 for a site with a score of 50.
	Weight float64
}

// NewTracker returns a tracker for a campaign that has run nothing yet.
func NewTracker(r *Ranking) *Tracker {
	t := &Tracker{
		ranking: r, sitesIn: map[cfg.BlockID][]int{}, promise: map[cfg.BlockID]int{},
		covered: make([]bool, len(r.Graph.Blocks)), exposed: make([]bool, len(r.Sites)),
	}
	for i := range r.Sites {
		for _, b := range r.Sites[i].Blocks {
			t.sitesIn[b] = append(t.sitesIn[b], i)
		}
	}
	return t
}

// Cover records that control went straight from an instruction to the address end, and returns the blocks that ran.
func (t *Tracker) Cover(from program.Location, end uint64) []cfg.BlockID {
	blocks := t.ranking.Graph.Stretch(from, end)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range blocks {
		t.stale = t.stale || !t.covered[b]
		t.covered[b] = true
	}
	return blocks
}

// Expose retires the sites at the innermost of a stack's frames that has any.
// The stack is that of a finding, or of its object's allocation or release.
func (t *Tracker) Expose(stack []program.Location) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, i := range t.sitesAt(stack) {
		t.exposed[i], t.stale = true, true
	}
}

// sitesAt looks past the innermost frame only as far as wrappers go.
func (t *Tracker) sitesAt(stack []program.Location) []int {
	depth := 0
	for _, at := range stack {
		b := t.ranking.Graph.BlockAt(at)
		if b == cfg.NoBlock {
			continue
		}
		if depth++; len(t.sitesIn[b]) > 0 || depth > maxWrapperDepth {
			return t.sitesIn[b]
		}
	}
	return nil
}

// Suspicion returns the highest score of the sites that an error with this stack would expose, or 0.
func (t *Tracker) Suspicion(stack []program.Location) (score int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, i := range t.sitesAt(stack) {
		if !t.exposed[i] {
			score = max(score, t.ranking.Sites[i].Score)
		}
	}
	return score
}

// Promise returns the best score that lies ahead of code that has not run, less the way there, or 0.
// It is as of the last call of Leads.
func (t *Tracker) Promise(at program.Location) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.promise[t.ranking.Graph.BlockAt(at)]
}

// Leads returns the leads in order of block, and how many blocks it had to visit to bring them up to date.
func (t *Tracker) Leads() (leads []Lead, visited int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stale {
		t.survey()
		visited = len(t.promise) + len(t.ranking.Sites)
	}
	return t.leads, visited
}

func (t *Tracker) reached(s *Site) bool {
	return slices.ContainsFunc(s.Blocks, func(b cfg.BlockID) bool { return t.covered[b] })
}

// survey searches backward from all sites at once, the highest score first, until it meets code that has run.
func (t *Tracker) survey() {
	graph, weights := t.ranking.Graph, map[cfg.BlockID]float64{}
	clear(t.promise)
	var byScore [][]cfg.BlockID
	frontier := map[cfg.BlockID]int{}
	offer := func(b cfg.BlockID, score int) {
		switch {
		case score <= 0:
		case t.covered[b]:
			frontier[b] = max(frontier[b], score)
		case score > t.promise[b]:
			byScore = append(byScore, make([][]cfg.BlockID, max(score+1-len(byScore), 0))...)
			t.promise[b], byScore[score] = score, append(byScore[score], b)
		}
	}
	for i := range t.ranking.Sites {
		s := &t.ranking.Sites[i]
		first := slices.IndexFunc(s.Blocks, func(b cfg.BlockID) bool { return t.covered[b] })
		switch {
		case t.exposed[i]:
		case first < 0:
			for _, b := range s.Blocks {
				offer(b, s.Score)
			}
		default:
			weights[s.Blocks[first]] += weightOf(s.Score)
			if use := graph.BlockAt(s.Use); use != cfg.NoBlock {
				offer(use, s.Score)
			}
		}
	}
	for score := len(byScore) - 1; score > 0; score-- {
		for i := 0; i < len(byScore[score]); i++ {
			b := byScore[score][i]
			if t.promise[b] != score {
				continue
			}
			for _, before := range graph.Predecessors(b) {
				offer(before, score-decisionPoints*min(len(graph.Successors(before))-1, 1))
			}
			for _, caller := range graph.Callers(b) {
				offer(caller, score-decisionPoints*min(len(graph.Callees(caller))-1, 1))
			}
		}
	}
	for b, score := range frontier {
		weights[b] += weightOf(score)
	}
	t.leads, t.stale = nil, false
	for _, b := range slices.SortedFunc(maps.Keys(weights), cmp.Compare) {
		t.leads = append(t.leads, Lead{b, weights[b]})
	}
}

// Progress counts a ranking's sites.
type Progress struct{ Sites, Reached, Exposed int }

// Progress says how many sites inputs have run, and how many have a finding.
func (t *Tracker) Progress() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := Progress{Sites: len(t.ranking.Sites)}
	for i := range t.ranking.Sites {
		if t.exposed[i] {
			p.Exposed++
		}
		if t.exposed[i] || t.reached(&t.ranking.Sites[i]) {
			p.Reached++
		}
	}
	return p
}
