package semantics

import (
	"bytes"
	"encoding/binary"

	"symfuzz/internal/expr"
)

const (
	// maxTableEntries admits a table that a byte indexes, even when its entries are structures.
	// A solver does better with a pinned address than with a larger one.
	maxTableEntries = 1024
	// maxTableBytes bounds the memory that is compared with the cache on each look-up.
	maxTableBytes = 32 << 10
	// maxCachedTables bounds the cache, whose heap tables seldom recur in later runs.
	maxCachedTables = 1024
)

// tableKey describes count entries of size bytes, each 1<<shift bytes after the last.
type tableKey struct {
	start, count uint64
	shift, size  int
}

type cachedTable struct {
	content []byte
	table   *expr.Table
}

// lookUp returns what a load from a symbolic address gives, if that
// ranges over a small table of concrete values, and otherwise nil.
func (t *Tracer) lookUp(site Site, addr *expr.Term, size int) *expr.Term {
	b, shift := t.terms, fixedLowBits(addr)
	reach := t.arcOf(addr, boundsDepth)
	allowed := reach
	if object, ok := t.objectAround(addr.Value()); ok {
		if addr.Value()+uint64(size) > object.Addr+object.Size {
			return nil
		}
		allowed = reach.intersect(arc{object.Addr, object.Size - uint64(size)}, 64)
	}
	before := (addr.Value() - allowed.first) >> shift
	after := (allowed.first + allowed.span - addr.Value()) >> shift
	if allowed.span>>shift >= maxTableEntries || before+after == 0 || before+after >= maxTableEntries {
		return nil
	}
	key := tableKey{addr.Value() - before<<shift, before + after + 1, shift, size}
	table := t.tableAt(key)
	if table == nil {
		return nil
	}
	if allowed != reach {
		t.assume(Assumption{Site: site, Cond: b.between(addr, allowed.first, allowed.first+allowed.span), Kind: InTable})
	}
	return b.Lookup(table, b.Extract(b.Sub(addr, b.word(key.start)), shift, 64-shift))
}

func (t *Tracer) tableAt(key tableKey) *expr.Table {
	length := (key.count-1)<<key.shift + uint64(key.size)
	content, ok := t.m.Memory().Readable(key.start, length)
	if !ok || length > maxTableBytes || t.memory.marked(key.start, length) {
		return nil
	}
	if cached, ok := t.tables[key]; ok && bytes.Equal(cached.content, content) {
		return cached.table
	}
	values := make([]uint64, key.count)
	for i := range values {
		var entry [8]byte
		copy(entry[:key.size], content[i<<key.shift:])
		values[i] = binary.LittleEndian.Uint64(entry[:])
	}
	if len(t.tables) >= maxCachedTables {
		clear(t.tables)
	}
	table := expr.NewTable(values, 8*key.size)
	t.tables[key] = cachedTable{bytes.Clone(content), table}
	return table
}
