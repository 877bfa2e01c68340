package program

import "sort"

// Storage says where a variable lies.
type Storage uint8

// The kinds of storage.
const (
	InFrame Storage = iota
	Static
	Literal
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
	// Element is the size of an array's elements, or 0.
	Element int64
	// Adjoined says that Start may also be the end of something that has no name.
	Adjoined bool
}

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
