package program

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"
	"sync"
)

// scope is the code of one function, on its own or inlined into another.
type scope struct {
	*declaration
	ranges   []Range
	parent   *scope // what it is inlined into, or nil
	children []*scope
	call     Frame // where the parent calls it; Function is unset
	offset   dwarf.Offset
	// These are nil if it is inlined.
	frame  func() *StackFrame
	layout func() *FrameLayout
}

// declaration is what all copies of a function share.
type declaration struct {
	name, linkageName string
	line              int
}

// symbol returns the most precise name, which may be mangled.
func (d *declaration) symbol() string { return cmp.Or(d.linkageName, d.name) }

// scopeTree holds the scopes of one unit.
type scopeTree struct {
	outer   []scopeRange // in order of Start
	inlined []*scope
	statics map[string][]dwarf.Offset // the types of the variables that lie in no frame, by name
	reader  *scopeReader
}

type scopeRange struct {
	Range
	scope *scope
}

// functionAt returns the outermost scope that holds addr, or nil.
func (t *scopeTree) functionAt(addr uint64) *scope {
	i := sort.Search(len(t.outer), func(i int) bool { return t.outer[i].Start > addr }) - 1
	if i < 0 || !t.outer[i].Contains(addr) {
		return nil
	}
	return t.outer[i].scope
}

// at returns the innermost scope that holds addr, or nil.
func (t *scopeTree) at(addr uint64) *scope {
	s := t.functionAt(addr)
	for s != nil {
		inner := slices.IndexFunc(s.children, func(c *scope) bool { return anyContains(c.ranges, addr) })
		if inner < 0 {
			break
		}
		s = s.children[inner]
	}
	return s
}

// scopeReader builds the scopeTree of a unit.
type scopeReader struct {
	*debugInfo
	unit             *dwarf.Entry
	files            []string
	tree             scopeTree
	declarations     map[dwarf.Offset]*declaration
	listsTemporaries bool
	recordSizes      map[int64]bool // of the unit's structures and unions
}

func (d *debugInfo) readScopes(unit *dwarf.Entry, files []string) *scopeTree {
	d.attempt(func() error {
		full, err := d.splitUnit(unit)
		unit = cmp.Or(full, unit)
		return err
	})
	r := &scopeReader{debugInfo: d, unit: unit, files: files, declarations: map[dwarf.Offset]*declaration{}, listsTemporaries: listsTemporaries(unit), recordSizes: map[int64]bool{}}
	r.tree.statics, r.tree.reader = map[string][]dwarf.Offset{}, r
	d.attempt(func() error { return r.walk(unit) })
	slices.SortStableFunc(r.tree.outer, func(a, b scopeRange) int { return cmp.Compare(a.Start, b.Start) })
	return &r.tree
}

func (r *scopeReader) walk(unit *dwarf.Entry) error {
	entries := r.entriesAt(unit.Offset)
	var open []*scope // for each entry whose children are being read, the scope around them
	for {
		entry, err := entries.Next()
		if entry == nil {
			return err
		}
		var around *scope
		if len(open) > 0 {
			around = open[len(open)-1]
		}
		switch entry.Tag {
		case 0:
			open = open[:max(len(open)-1, 0)]
		case dwarf.TagSubprogram:
			around, err = r.add(entry, nil)
		case dwarf.TagInlinedSubroutine:
			if around != nil {
				around, err = r.add(entry, around)
			}
		case dwarf.TagImportedUnit:
			r.listsTemporaries = false // dwz has moved types out of it
		case dwarf.TagVariable:
			r.noteStatic(entry, around != nil)
		case dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagClassType:
			r.recordSizes[int64(number(entry, dwarf.AttrByteSize))] = true
		case dwarf.TagEnumerationType, dwarf.TagSubroutineType, dwarf.TagCallSite:
			entries.SkipChildren() // numerous, and never hold code
			continue
		}
		if entry.Children {
			open = append(open, around)
		}
		if err != nil || len(open) == 0 {
			return err
		}
	}
}

// add records the scope of an entry. One with no code is only a declaration, and gives nil.
func (r *scopeReader) add(entry *dwarf.Entry, parent *scope) (*scope, error) {
	ranges, err := r.codeRanges(entry)
	if len(ranges) == 0 {
		return parent, err
	}
	s := &scope{declaration: r.declare(entry, maxReferences), ranges: ranges, parent: parent, offset: entry.Offset}
	if parent == nil {
		offset := entry.Offset
		s.frame = sync.OnceValue(func() *StackFrame { return r.readStackFrame(offset, ranges) })
		s.layout = sync.OnceValue(func() *FrameLayout { return r.readFrameLayout(offset, ranges) })
		for _, part := range ranges {
			r.tree.outer = append(r.tree.outer, scopeRange{part, s})
		}
		return s, err
	}
	s.call = Frame{Line: number(entry, dwarf.AttrCallLine), Column: number(entry, dwarf.AttrCallColumn)}
	if i := number(entry, dwarf.AttrCallFile); i >= 0 && i < len(r.files) {
		s.call.File = r.files[i]
	}
	parent.children = append(parent.children, s)
	r.tree.inlined = append(r.tree.inlined, s)
	return s, err
}

// maxReferences ends a cycle of references in damaged data. Real chains have up to three links:
// from a copy to the abstract function, across units under LTO, and to the declaration in a class.
const maxReferences = 8

// declare gathers a function's names from its entry and those that it refers to.
func (r *scopeReader) declare(entry *dwarf.Entry, budget int) *declaration {
	const attrMIPSLinkageName = 0x2007 // what compilers used before DWARF 4
	text := func(attr dwarf.Attr) string { s, _ := entry.Val(attr).(string); return s }
	d := &declaration{text(dwarf.AttrName), cmp.Or(text(dwarf.AttrLinkageName), text(attrMIPSLinkageName)), number(entry, dwarf.AttrDeclLine)}
	for _, attr := range []dwarf.Attr{dwarf.AttrAbstractOrigin, dwarf.AttrSpecification} {
		if offset, ok := entry.Val(attr).(dwarf.Offset); ok && budget > 0 {
			origin := r.declarationAt(offset, budget-1)
			if *d == (declaration{}) {
				return origin
			}
			return &declaration{cmp.Or(d.name, origin.name), cmp.Or(d.linkageName, origin.linkageName), cmp.Or(d.line, origin.line)}
		}
	}
	return d
}

func (r *scopeReader) declarationAt(offset dwarf.Offset, budget int) *declaration {
	if d := r.declarations[offset]; d != nil {
		return d
	}
	d := &declaration{}
	entries := r.entriesAt(offset)
	if entry, _ := entries.Next(); entry != nil { // a bad reference costs only the name
		d = r.declare(entry, budget)
	}
	r.declarations[offset] = d
	return d
}

func number(entry *dwarf.Entry, attr dwarf.Attr) int {
	n, _ := entry.Val(attr).(int64)
	return int(n)
}
