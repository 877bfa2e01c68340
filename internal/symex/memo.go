package symex

import "symfuzz/internal/expr"

// memoGeneration keys take about 1.2 MB.
const memoGeneration = 1 << 16

// memo is a set of hashes that forgets the oldest, so that a campaign of days stays level in memory.
type memo struct{ young, old map[uint64]struct{} }

func (m *memo) has(key uint64) bool {
	if _, ok := m.young[key]; ok {
		return true
	}
	_, ok := m.old[key]
	return ok
}

// add reports whether the key is new.
func (m *memo) add(key uint64) bool {
	known := m.has(key)
	if m.young == nil || len(m.young) >= memoGeneration {
		m.old, m.young = m.young, map[uint64]struct{}{}
	}
	m.young[key] = struct{}{}
	return !known
}

func (m *memo) remove(key uint64) {
	delete(m.young, key)
	delete(m.old, key)
}

// mix hashes a sequence of values.
func mix(values ...uint64) uint64 {
	h := uint64(len(values))
	for _, v := range values {
		h = expr.Mix(h, v)
	}
	return h
}
