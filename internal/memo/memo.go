// Package memo remembers things by their hash, and forgets the oldest, so that a campaign of days stays level in memory.
package memo

import "sync"

// generation is how many keys are added before those unused since the last time are dropped. As a set, they take about 1.2 MB.
const generation = 1 << 16

// Map is safe for concurrent use. Its zero value is ready.
type Map[V any] struct {
	mu         sync.Mutex
	young, old map[uint64]V
}

// Get returns a key's value.
func (m *Map[V]) Get(key uint64) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.young[key]
	if !ok {
		value, ok = m.old[key]
	}
	return value, ok
}

// Put reports whether the key is new.
func (m *Map[V]) Put(key uint64, value V) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, young := m.young[key]
	_, old := m.old[key]
	if m.young == nil || len(m.young) >= generation {
		m.old, m.young = m.young, map[uint64]V{}
	}
	m.young[key] = value
	return !young && !old
}

// Delete forgets a key.
func (m *Map[V]) Delete(key uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.young, key)
	delete(m.old, key)
}

// Set is a Map with no values.
type Set struct{ Map[struct{}] }

// Add reports whether the key is new.
func (s *Set) Add(key uint64) bool { return s.Put(key, struct{}{}) }

// Has reports whether the key is known.
func (s *Set) Has(key uint64) bool {
	_, ok := s.Get(key)
	return ok
}
