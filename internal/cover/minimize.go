package cover

import (
	"cmp"
	"maps"
	"slices"

	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz/feedback"
	"symfuzz/internal/vm"
)

// Corpus chooses among inputs as afl-cmin does: the shortest for each feature, the rarest features first.
type Corpus struct {
	inputs   []member
	features map[uint64]*feature
}

type member struct {
	id, size int
	features []*feature
}

// feature is an edge taken about so many times, or an error.
type feature struct {
	key      uint64
	inputs   int
	shortest int // an index of Corpus.inputs
	covered  bool
}

// Add records the run of an input.
func (c *Corpus) Add(id, size int, result *vm.Result) {
	keys := []uint64{0} // so that a corpus keeps an input even if no edge follows the first look at it
	for _, hit := range result.Hits {
		keys = append(keys, uint64(hit.Edge)<<8|uint64(feedback.Bucket(hit.Count)))
	}
	for _, e := range result.Independent() {
		keys = append(keys, finding.Signature(&e))
	}
	if c.features == nil {
		c.features = map[uint64]*feature{}
	}
	m, needed := member{id: id, size: size}, false
	for _, key := range keys {
		f := c.features[key]
		if f == nil || size < c.inputs[f.shortest].size {
			f = cmp.Or(f, &feature{key: key})
			c.features[key], f.shortest, needed = f, len(c.inputs), true
		}
		f.inputs, m.features = f.inputs+1, append(m.features, f)
	}
	if needed {
		c.inputs = append(c.inputs, m)
	}
}

// Needed returns the ids, in order, of inputs that together have every feature. It is for one call.
func (c *Corpus) Needed() (ids []int) {
	rarer := func(a, b *feature) int { return cmp.Or(a.inputs-b.inputs, cmp.Compare(a.key, b.key)) }
	for _, f := range slices.SortedFunc(maps.Values(c.features), rarer) {
		if !f.covered {
			ids = append(ids, c.inputs[f.shortest].id)
			for _, each := range c.inputs[f.shortest].features {
				each.covered = true
			}
		}
	}
	slices.Sort(ids)
	return ids
}
