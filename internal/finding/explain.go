package finding

import (
	"fmt"
	"strings"

	"symfuzz/internal/vm"
)

// Explanation says in a sentence or two what the bad access was, or is "" if the kind says it all.
func Explanation(f *Finding) string {
	var parts []string
	switch {
	case f.Size > 0:
		parts = append(parts, f.Access())
	case f.Addr != 0 || f.Kind == vm.SEGV:
		parts = append(parts, fmt.Sprintf("on address %#x", f.Addr))
	}
	if f.Object != nil && f.Addr != 0 {
		parts = append(parts, f.Object.Relation(f.Addr))
	}
	if f.Detail != "" {
		parts = append(parts, f.Detail)
	}
	return strings.Join(parts, ", ")
}

// Access describes the bad access in AddressSanitizer's words.
func (f *Finding) Access() string {
	verb := "READ"
	if f.Write {
		verb = "WRITE"
	}
	return fmt.Sprintf("%s of size %d at %#x", verb, f.Size, f.Addr)
}

// Relation places an address with respect to the object, in AddressSanitizer's words.
func (o *Object) Relation(addr uint64) string {
	end := o.Addr + o.Size
	distance, relation := addr-o.Addr, "inside of"
	if addr < o.Addr {
		distance, relation = o.Addr-addr, "before"
	} else if addr >= end {
		distance, relation = addr-end, "after"
	}
	return fmt.Sprintf("%d bytes %s %d-byte region", distance, relation, o.Size)
}
