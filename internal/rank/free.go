package rank

import (
	"slices"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
)

// release is a call that frees an object.
type release struct {
	Site
	callee  string
	pointer value
	// indirect says that the callee is a function of the program's that has a release of its own.
	indirect bool
	// usedHere says that the same function may go on to use the pointer.
	usedHere bool
	// dangles says that the function may return with the pointer still where it was loaded from.
	dangles bool
}

// freed is a release on the current path.
type freed struct {
	release int
	// cleared says that the place that held the pointer has been overwritten, or freed itself.
	cleared bool
}

// use is an access through a pointer that was loaded from a field.
type use struct {
	home     field
	at       program.Location
	function cfg.FuncID
}

// pointerCopy is an assignment of one global pointer to another.
type pointerCopy struct{ from, to field }

func (r *reader) free(callee string, pointer value, indirect bool) {
	if pointer.constant() {
		return
	}
	r.noteUse(pointer)
	r.clearWhere(func(from address) bool { return from.base == pointer.name })
	if len(r.freed) == maxFreed {
		r.freed = slices.Delete(r.freed, 0, 1)
	}
	i := r.cellAt(pointer.from)
	r.freed = append(r.freed, freed{len(r.releases), i >= 0 && r.cells[i].value.name != pointer.name})
	r.releases = append(r.releases, release{Site: Site{Kind: Free, At: r.here(), Blocks: []cfg.BlockID{r.block}}, callee: callee, pointer: pointer, indirect: indirect})
}

// clearWhere notes that some of the places that freed pointers came from hold them no more.
func (r *reader) clearWhere(gone func(from address) bool) {
	for i := range r.freed {
		f := &r.freed[i]
		f.cleared = f.cleared || gone(r.releases[f.release].pointer.from)
	}
}

// noteUse records that the current instruction reads, writes or frees what a pointer points to.
func (r *reader) noteUse(pointer value) {
	for _, f := range r.freed {
		if rel := &r.releases[f.release]; rel.pointer.name == pointer.name && !rel.usedHere && (!f.cleared || pointer.from.base == 0) {
			rel.usedHere, rel.Use = true, r.here()
		}
	}
	if pointer.hasHome && !slices.ContainsFunc(r.uses, func(u use) bool { return u.home == pointer.home }) {
		r.uses = append(r.uses, use{pointer.home, r.here(), r.graph.Blocks[r.block].Function})
	}
}

func (r *reader) noteStore(at, v value) {
	r.clearWhere(func(from address) bool { return from == at.address() })
	to, _ := fieldAt(at)
	if !to.global {
		return
	}
	if !slices.Contains(r.written, to) {
		r.written = append(r.written, to)
	}
	if v.hasHome && v.home.global && v.home != to {
		r.copies = append(r.copies, pointerCopy{v.home, to})
	}
}

func (r *reader) exit() {
	if r.graph.FunctionOf(r.block).Entry == r.graph.Main {
		return
	}
	for _, f := range r.freed {
		rel := &r.releases[f.release]
		if f.cleared || !rel.pointer.hasHome {
			continue
		}
		rel.dangles = true
		for n, reg := range argumentRegisters {
			if from := rel.pointer.from; from.base == entryName(reg) && r.role.does == nothing {
				r.role = role{does: freesMember, buffer: uint8(n + 1), member: from.offset}
			}
		}
	}
}

// pointerIndex relates the frees of one function to the uses in others.
type pointerIndex struct {
	uses    map[moduleField][]use // in order of address
	aliases map[moduleField][]field
}

type moduleField struct {
	module *program.Module
	field
}

func newPointerIndex(functions []notes) *pointerIndex {
	p := &pointerIndex{uses: map[moduleField][]use{}, aliases: map[moduleField][]field{}}
	for i := range functions {
		f := &functions[i]
		for _, u := range f.uses {
			key := moduleField{f.module, u.home}
			p.uses[key] = append(p.uses[key], u)
		}
		for _, c := range f.copies {
			key := moduleField{f.module, c.from}
			p.aliases[key] = append(p.aliases[key], c.to)
		}
	}
	for _, uses := range p.uses {
		slices.SortFunc(uses, func(a, b use) int { return int(a.at.Addr) - int(b.at.Addr) })
	}
	return p
}

// nearestUse finds a use of a field in another function. Machine code has no types, so an offset
// counts as the same member only in code nearby, which is likely to be from the same source file.
func (p *pointerIndex) nearestUse(graph *cfg.Graph, rel *release, home field) (best program.Location, ok bool) {
	const nearby = 16 << 10
	distance := func(at program.Location) uint64 { return max(at.Addr, rel.At.Addr) - min(at.Addr, rel.At.Addr) }
	uses := p.uses[moduleField{rel.At.Module, home}]
	i, _ := slices.BinarySearchFunc(uses, rel.At.Addr, func(u use, addr uint64) int { return int(u.at.Addr) - int(addr) })
	// A function has one use of each field, so the nearest other is among these.
	for _, u := range uses[max(i-2, 0):min(i+2, len(uses))] {
		if u.function != graph.Blocks[rel.Blocks[0]].Function && (home.global || distance(u.at) < nearby) && (!ok || distance(u.at) < distance(best)) {
			best, ok = u.at, true
		}
	}
	return best, ok
}

// judge returns those of a function's frees that a use can follow.
func (p *pointerIndex) judge(graph *cfg.Graph, f *notes) (sites []Site) {
	for i := range f.releases {
		rel := &f.releases[i]
		home := rel.pointer.home
		if rel.usedHere {
			rel.because(65, rel.callee+" of a pointer that the function may use again")
		} else if rel.indirect {
			continue
		} else if at, ok := p.nearestUse(graph, rel, home); ok && rel.dangles {
			if rel.Use = at; home.global {
				rel.because(60, rel.callee+" of a pointer that stays in a global variable")
			} else {
				rel.because(50, rel.callee+" of a pointer that stays in its structure")
			}
		} else if at, ok := p.aliasUse(graph, f, rel); ok {
			rel.Use = at
			rel.because(55, rel.callee+" of a pointer that another global variable may still hold")
		} else {
			continue
		}
		sites = append(sites, rel.Site)
	}
	return sites
}

// aliasUse finds a use of a variable that the freed pointer gets copied to, and that the freeing function leaves alone.
func (p *pointerIndex) aliasUse(graph *cfg.Graph, f *notes, rel *release) (program.Location, bool) {
	for _, alias := range p.aliases[moduleField{f.module, rel.pointer.home}] {
		if at, ok := p.nearestUse(graph, rel, alias); ok && !slices.Contains(f.written, alias) {
			return at, true
		}
	}
	return program.Location{}, false
}
