package ubsan

import (
	"strings"

	"symfuzz/internal/program"
)

// Two of C++'s checks leave it to the handler to decide, by the type information of the Itanium ABI.

// A type_info has a virtual table and a name. That of a class with bases goes on to describe them.
const (
	nameAt                             = wordSize
	onlyBaseAt                         = 2 * wordSize
	baseCountAt, basesAt, baseInfoSize = 2*wordSize + 4, 3 * wordSize, 2 * wordSize
	virtualBase, baseOffsetShift       = 1, 8
	// maxBases bounds the search, since an object that is not one may lead anywhere.
	maxBases = 1 << 12
)

func (m memory) typeName(info uint64) string { return m.text(m.word(info + nameAt)) }

// sameType allows for each module having its own copy of a type_info. A star marks the name of a type that is local to one.
func (m memory) sameType(a, b uint64) bool {
	name := m.typeName(a)
	return m.word(a+nameAt) == m.word(b+nameAt) || name == m.typeName(b) && !strings.HasPrefix(name, "*")
}

// typeOf returns the type_info of an object that has a virtual table.
func (m memory) typeOf(object uint64) uint64 { return m.word(m.word(object) - wordSize) }

// hasBase reports whether a class has another at an offset, itself included. Like UBSan, it takes any virtual base for a match.
func (m memory) hasBase(class, base uint64, offset int64, budget *int) bool {
	if *budget--; *budget < 0 {
		return false
	}
	if m.sameType(class, base) {
		return offset == 0
	}
	switch m.typeName(m.typeOf(class)) {
	case "N10__cxxabiv120__si_class_type_infoE":
		return m.hasBase(m.word(class+onlyBaseAt), base, offset, budget)
	case "N10__cxxabiv121__vmi_class_type_infoE":
		for i := range min(m.number(class+baseCountAt, 4), maxBases) {
			info := class + basesAt + i*baseInfoSize
			flags := int64(m.word(info + wordSize))
			if flags&virtualBase != 0 || m.hasBase(m.word(info), base, offset-flags>>baseOffsetShift, budget) {
				return true
			}
		}
	}
	return false
}

// dynamicType is asked about each object whose type is not in the program's cache.
func (c call) dynamicType() Report {
	object, budget := c.args[1], maxBases
	class, toTop := c.typeOf(object), int64(c.word(c.word(object)-2*wordSize))
	if c.hasBase(class, c.word(c.field(1)), -toTop, &budget) {
		return Report{}
	}
	found := "no object with a virtual table"
	if strings.HasSuffix(c.typeName(c.typeOf(class)), "class_type_infoE") {
		found = "an object of type '" + strings.TrimPrefix(program.Demangle("_ZTS"+strings.TrimPrefix(c.typeName(class), "*")), "typeinfo name for ") + "'"
	}
	return report("", "%s at %#x, which holds %s", c.use(c.number(c.field(2), 1)), object, found)
}

// functionType is given, in its versioned form, two type_infos that have different addresses.
func (c call) functionType() Report {
	if c.versioned && c.sameType(c.args[2], c.args[3]) {
		return Report{}
	}
	return report("", "a function of another type is called through %s", c.typeIn(0).name)
}

// TypeCache is the array in which compiled code looks for the hash of an object's type before it calls a handler.
const TypeCache = "__ubsan_vptr_type_cache"

// Caches reports whether the hash in the third argument belongs in TypeCache after a call that had no report.
func (h Handler) Caches() bool { return h.name == "dynamic_type_cache_miss" }

// CacheSlot returns the place of a hash in the TypeCache at an address.
func CacheSlot(cache, hash uint64) uint64 {
	const entries = 128
	return cache + hash%entries*wordSize
}
