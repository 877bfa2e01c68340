package fuzz

import (
	"slices"
	"time"

	"symfuzz/internal/cfg"
	"symfuzz/internal/rank"
	"symfuzz/internal/vm"
)

const (
	// leadShare is the most that leads get of the picks. They are many, and most are harmless, so coverage keeps the greater part.
	leadShare = 0.4
	// surveyUpkeep is the work between two surveys, for each block that one visits. It holds them to about 2% of the time.
	surveyUpkeep = 10 * time.Microsecond
	// witnessCount is how many of the entries that take an edge are remembered.
	witnessCount = 4
)

// leadDesk aims at a tracker's sites: those that static analysis ranks, or a long list of targets.
type leadDesk struct {
	edgesInto map[cfg.BlockID][]vm.EdgeID
	witnesses [][]int // by edge, indexes of entries that take it: the cheapest, and then the latest
	listed    int     // entries that witnesses knows of

	leads   []rank.Lead
	expires time.Duration // the corpus's work at which to ask for them again
	ledger  ledger[cfg.BlockID]
}

// followEdge tells the tracker of an edge that is new to the corpus.
func (c *Corpus) followEdge(id vm.EdgeID, edge vm.Edge) {
	if c.Tracker == nil {
		return
	}
	d := &c.leads
	if d.edgesInto == nil {
		d.edgesInto = map[cfg.BlockID][]vm.EdgeID{}
	}
	for _, b := range c.Tracker.Cover(edge.To, edge.End) {
		d.edgesInto[b] = append(d.edgesInto[b], id)
	}
}

func (c *Corpus) listWitnesses() {
	d := &c.leads
	d.witnesses = append(d.witnesses, make([][]int, c.edgeCount-len(d.witnesses))...)
	for ; d.listed < len(c.entries); d.listed++ {
		e := c.entries[d.listed]
		for _, edge := range e.edges {
			w := d.witnesses[edge]
			if len(w) == witnessCount {
				w = slices.Delete(w, 1, 2)
			}
			if w = append(w, d.listed); e.cheaperThan(c.entries[w[0]]) {
				w[0], w[len(w)-1] = d.listed, w[0]
			}
			d.witnesses[edge] = w
		}
	}
}

// favourLeads adds to the odds of the entries that run the leads. total is the sum of the undirected weights.
func (c *Corpus) favourLeads(total float64) {
	if c.Tracker == nil {
		return
	}
	d := &c.leads
	c.listWitnesses()
	if c.work >= d.expires {
		var visited int
		d.leads, visited = c.Tracker.Leads()
		d.expires = c.work + surveyUpkeep*time.Duration(visited)
	}
	d.ledger.settle(c.work)
	claims := make([]float64, len(d.leads))
	var sum float64
	for i, lead := range d.leads {
		claims[i] = d.ledger.claim(lead.Block, lead.Weight)
		sum += claims[i]
	}
	// Together the leads get less than their share once they are few, weak or stuck.
	const modestClaim = 0.1
	share := leadShare * sum / (sum + modestClaim)
	var among []int
	for i, lead := range d.leads {
		among = among[:0]
		for _, edge := range d.edgesInto[lead.Block] {
			among = append(among, d.witnesses[edge]...)
		}
		part := share * claims[i] / sum
		d.ledger.grant(lead.Block, part)
		c.shareOut(total*part/(1-share)/c.overrun(among), among, (*entry).weight)
	}
}

// overrun returns how many times its energy a turn of these entries takes. A lead's share
// is one of work, so one that only slow inputs run gets fewer picks.
func (c *Corpus) overrun(among []int) float64 {
	var sum, weights float64
	for _, i := range among {
		e := c.entries[i]
		turn := (max(baseEnergy, e.cost) + e.spent) / time.Duration(1+e.picks)
		sum, weights = sum+e.weight()*float64(turn)/float64(baseEnergy), weights+e.weight()
	}
	if sum <= weights {
		return 1
	}
	return sum / weights
}
