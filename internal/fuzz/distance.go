package fuzz

import (
	"math"

	"symfuzz/internal/guide"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

// ruler measures how far from each target an entry's run stayed. It works from the entry's edges,
// so distances can change during a campaign without running anything again.
type ruler struct {
	guide    *guide.Guide
	targets  []target.Target
	schedule Schedule
	version  uint64 // of the guide, when the distances were taken

	blocks  []program.Location // those covered so far
	numbers map[program.Location]int
	ofEdge  [][]int       // by edge, the blocks that taking it runs
	tables  [][][]float64 // by target, stage and block; filled on demand
	spans   []span        // by target
}

// span is the range of the entries' distances: Rmin and Rmax in formula 5.
type span struct{ nearest, farthest float64 }

func newRuler(config Config) ruler {
	r := ruler{schedule: config.Schedule, numbers: map[program.Location]int{}}
	if config.Schedule != Coverage && len(config.Targets) > 0 && config.Tracker == nil {
		r.guide, r.targets = config.Guide, config.Targets
		r.forget()
	}
	return r
}

func (r *ruler) forget() {
	r.version, r.tables, r.spans = r.guide.Version(), nil, nil
	for _, t := range r.targets {
		r.tables = append(r.tables, make([][]float64, len(t.Sites)))
		r.spans = append(r.spans, span{math.Inf(1), math.Inf(-1)})
	}
}

// update measures the entries again if the guide has learned something, and reports whether it had.
func (r *ruler) update(entries []*entry) bool {
	if r.guide == nil || r.guide.Version() == r.version {
		return false
	}
	r.forget()
	for _, e := range entries {
		r.measure(e)
	}
	return true
}

func (r *ruler) addEdge(id vm.EdgeID, edge vm.Edge) {
	if r.guide == nil {
		return
	}
	for len(r.ofEdge) <= int(id) {
		r.ofEdge = append(r.ofEdge, nil)
	}
	for _, block := range r.guide.Blocks(edge.To, edge.End) {
		number, known := r.numbers[block]
		if !known {
			number = len(r.blocks)
			r.blocks, r.numbers[block] = append(r.blocks, block), number
		}
		r.ofEdge[id] = append(r.ofEdge[id], number)
	}
}

// leadsToTarget reports whether a site can be reached from an instruction without a return.
func (r *ruler) leadsToTarget(at program.Location) bool {
	for i, t := range r.targets {
		for stage := range t.Sites {
			if _, ok := r.guide.SiteDistance(i, stage, at); ok {
				return true
			}
		}
	}
	return false
}

func (r *ruler) measure(e *entry) {
	if r.guide == nil {
		return
	}
	blocks := r.coveredBlocks(e)
	e.distances = make([]float64, len(r.targets))
	for i, t := range r.targets {
		var d float64
		if r.schedule != Auto {
			d = meanDistance(blocks, r.table(i, 0))
		} else if stage := e.stages[i]; stage < len(t.Sites) {
			d = leastDistance(blocks, r.table(i, stage))
		}
		if e.distances[i] = d; !math.IsInf(d, 1) {
			r.spans[i] = span{min(r.spans[i].nearest, d), max(r.spans[i].farthest, d)}
		}
	}
}

// coveredBlocks returns each block of the entry's run once.
func (r *ruler) coveredBlocks(e *entry) (blocks []int) {
	listed := make([]bool, len(r.blocks))
	for _, edge := range e.edges {
		for _, block := range r.ofEdge[edge] {
			if !listed[block] {
				listed[block], blocks = true, append(blocks, block)
			}
		}
	}
	return blocks
}

// table returns the distance of each covered block in the schedule's measure, or +Inf where there is none.
func (r *ruler) table(target, stage int) []float64 {
	table := r.tables[target][stage]
	for _, block := range r.blocks[len(table):] {
		var d float64
		var ok bool
		switch r.schedule {
		case Paper:
			d, ok = r.guide.BlockDistance(target, block)
		case AFLGo:
			d, ok = r.guide.AFLGoDistance(target, block)
		default:
			d, ok = r.guide.SiteDistance(target, stage, block)
		}
		if !ok {
			d = math.Inf(1)
		}
		table = append(table, d)
	}
	r.tables[target][stage] = table
	return table
}

// meanDistance is formula 4. Blocks with no distance are left out.
func meanDistance(blocks []int, table []float64) float64 {
	var sum, count float64
	for _, block := range blocks {
		if d := table[block]; !math.IsInf(d, 1) {
			sum, count = sum+d, count+1
		}
	}
	if count == 0 {
		return math.Inf(1)
	}
	return sum / count
}

func leastDistance(blocks []int, table []float64) float64 {
	least := math.Inf(1)
	for _, block := range blocks {
		least = min(least, table[block])
	}
	return least
}
