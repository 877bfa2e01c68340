package memo

import "testing"

func TestMap(t *testing.T) {
	var m Map[string]
	if _, ok := m.Get(1); ok {
		t.Error("an empty map has a key")
	}
	if !m.Put(1, "first") || m.Put(1, "second") {
		t.Error("a key must be new the first time only")
	}
	if got, ok := m.Get(1); !ok || got != "second" {
		t.Errorf("got %q, %t; want the later value", got, ok)
	}
	m.Delete(1)
	if _, ok := m.Get(1); ok {
		t.Error("a deleted key is still there")
	}
}

func TestKeysNotPutAgainAreForgotten(t *testing.T) {
	const idle, renewed, deleted = 0, 1, 2
	var s Set
	next := uint64(0)
	fill := func() {
		for range generation {
			s.Add(next)
			next++
		}
	}
	fill()
	if s.Add(renewed) || !s.Has(idle) {
		t.Error("a key was forgotten after one generation")
	}
	if s.Delete(deleted); s.Has(deleted) {
		t.Error("an old key outlived its deletion")
	}
	fill()
	if s.Has(idle) || !s.Has(renewed) {
		t.Errorf("after two generations the idle key is known: %t, and the renewed one: %t", s.Has(idle), s.Has(renewed))
	}
}
