package program

import "sort"

// Storage says where a variable lies.
type Storage uint8

// The kinds of storage.
const (
	InFrame Storage = iota
	Static
	Literal
	Dynamic // made by alloca, or an array of variable length
)

// Shape is what is known of a variable's type.
type Shape uint8

// The shapes.
const (
	AnyShape Shape = iota // a global that has only a symbol
	Scalar
	Record
	Array
	Opaque // of unknown size, or several variables that share a place
)

// Variable is a local, a global or a string literal, with what it takes to judge a pointer to it.
// A local's places are offsets from its frame's top, and the others' are file addresses.
type Variable struct {
	Name       string
	Storage    Storage
	Shape      Shape
	Start, End int64
	// Limit is past End if something larger, which the debug information leaves out, may take turns in the variable's place.
	Limit int64
	// Arrays has the variable itself if it is an array, or else those among its members.
	Arrays []ArrayPart
	// Adjoined says that Start may also be the end of something that has no name.
	Adjoined bool
	// Sharers has the locals that take turns in this place, if there are several. The largest gives it its name and size.
	Sharers []Variable
	// Scope has the code in which a local has the place, or is nil if that may be all of the function.
	Scope []Range
}

// ArrayPart is an array at an offset in a variable.
type ArrayPart struct {
	Offset, Size int64
	// Element is the size of its elements, and Cell that of the scalars which they consist of. Each is 0 if there is no telling.
	Element, Cell int64
}

// Element returns the size of the elements of the last array in the variable, or 0.
func (v *Variable) Element() int64 {
	if len(v.Arrays) == 0 {
		return 0
	}
	return v.Arrays[len(v.Arrays)-1].Element
}

// ArrayAt returns the array that holds a place, or nil.
func (v *Variable) ArrayAt(at int64) *ArrayPart {
	for i := range v.Arrays {
		if part := &v.Arrays[i]; v.Contains(at) && uint64(at-v.Start-part.Offset) < uint64(part.Size) {
			return part
		}
	}
	return nil
}

// Smallest returns the smallest local that has the place.
func (v *Variable) Smallest() *Variable {
	if len(v.Sharers) == 0 {
		return v
	}
	return &v.Sharers[len(v.Sharers)-1]
}

// LiveAt returns the local that has a shared place at an instruction, or else v.
func (v *Variable) LiveAt(addr uint64) *Variable {
	for i := range v.Sharers {
		if anyContains(v.Sharers[i].Scope, addr) {
			return &v.Sharers[i]
		}
	}
	return v
}

// IsVacantAt reports whether no named local has the place at an instruction.
func (v *Variable) IsVacantAt(addr uint64) bool { return v.Scope != nil && !anyContains(v.Scope, addr) }

// Size is in bytes.
func (v *Variable) Size() int64 { return v.End - v.Start }

// Contains reports whether a place lies in the variable.
func (v *Variable) Contains(at int64) bool { return v.Start <= at && at < v.End }

// Variables is in order of Start. They do not overlap.
type Variables []Variable

// Around returns the last variable that ends at or before a place, the one that holds it, and the first that starts after it. Any may be nil.
func (all Variables) Around(at int64) (before, holder, after *Variable) {
	i := sort.Search(len(all), func(i int) bool { return all[i].End > at })
	if i > 0 {
		before = &all[i-1]
	}
	if i < len(all) && all[i].Contains(at) {
		holder, i = &all[i], i+1
	}
	if i < len(all) {
		after = &all[i]
	}
	return before, holder, after
}
