package rank

import (
	"slices"
	"strings"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
)

// role is what a function does with its arguments. Those are counted from 1, and 0 is none.
type role struct {
	does action
	// buffer is written or freed. Its size is length, times count if there is one.
	buffer, length, count uint8
	// text is a format, or the string that is copied.
	text    uint8
	returns traits
	// member is the offset in buffer of the pointer that freesMember frees, and leaves there.
	member int64
}

type action uint8

const (
	nothing action = iota
	copies
	copiesString
	readsLine // with no limit
	prints
	scans
	allocates
	frees
	freesMember
)

var roles = func() map[string]role {
	table := map[string]role{}
	for r, names := range map[role]string{
		{does: copies, buffer: 1, length: 3}: `memcpy memmove mempcpy memset strncpy stpncpy strncat strlcpy strlcat
			wmemcpy wmemmove wmemset wcsncpy wcsncat`,
		{does: copies, buffer: 2, length: 3}:           `bcopy read pread pread64 recv recvfrom _ZNSi4readEPcl`,
		{does: copies, buffer: 1, length: 2}:           `bzero explicit_bzero fgets fgets_unlocked`,
		{does: copies, buffer: 1, length: 2, count: 3}: `fread fread_unlocked`,
		{does: copies, buffer: 1, length: 3, count: 4}: `fread_chk fread_unlocked_chk`,
		{does: copiesString, buffer: 1, text: 2}:       `strcpy stpcpy strcat wcscpy wcscat`,
		{does: readsLine, buffer: 1}:                   `gets`,

		{does: prints, buffer: 1, text: 2}:            `sprintf vsprintf`,
		{does: prints, buffer: 1, text: 4}:            `sprintf_chk vsprintf_chk`,
		{does: prints, buffer: 1, length: 2, text: 3}: `snprintf vsnprintf`,
		{does: prints, buffer: 1, length: 2, text: 5}: `snprintf_chk vsnprintf_chk`,
		{does: prints, text: 1}:                       `printf`,
		{does: prints, text: 2}:                       `fprintf dprintf syslog printf_chk`,
		{does: prints, text: 3}:                       `fprintf_chk dprintf_chk syslog_chk`,
		{does: scans, text: 1}:                        `scanf`,
		{does: scans, text: 2}:                        `sscanf fscanf`,

		{does: allocates, length: 1}:           `malloc valloc _Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t`,
		{does: allocates, length: 2}:           `realloc aligned_alloc memalign`,
		{does: allocates, length: 1, count: 2}: `calloc`,
		{does: allocates, length: 2, count: 3}: `reallocarray`,
		{does: frees, buffer: 1}:               `free cfree _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm`,

		{returns: parsed | integer}: `atoi atol atoll strtol strtoul strtoll strtoull strtoimax strtoumax ntohl ntohs
			getc fgetc getchar getc_unlocked fgetc_unlocked uflow _IO_getc`,
		{returns: measured | integer}: `strlen strnlen strspn strcspn wcslen`,
	} {
		for symbol := range strings.FieldsSeq(names) {
			table[symbol] = r
		}
	}
	return table
}()

// roleOf knows the runtime's functions by their plain names, and by those of their fortified and CPU-specific versions.
func roleOf(symbol string) (role, bool) {
	r, ok := roles[symbol]
	if ok || !strings.HasPrefix(symbol, "__") {
		return r, ok
	}
	if r, ok = roles[strings.TrimPrefix(symbol, "__")]; !ok {
		r, ok = roles[plainName(symbol)]
	}
	return r, ok
}

// plainName returns the name that a programmer wrote for one of the C library's symbols.
func plainName(symbol string) string {
	rest, internal := strings.CutPrefix(symbol, "__")
	if !internal {
		return program.BareName(symbol)
	}
	for _, prefix := range []string{"isoc99_", "isoc23_", "libc_"} {
		rest = strings.TrimPrefix(rest, prefix)
	}
	for _, suffix := range []string{"_chk", "_sse", "_ssse", "_avx", "_evex", "_erms"} {
		rest, _, _ = strings.Cut(rest, suffix)
	}
	return rest
}

// library knows the roles of the runtime's functions, and of the program's wrappers around them.
type library struct {
	graph    *cfg.Graph
	wrappers map[cfg.FuncID]role
	images   map[*program.Module]program.Range
}

func newLibrary(graph *cfg.Graph) *library {
	l := &library{graph: graph, wrappers: map[cfg.FuncID]role{}, images: map[*program.Module]program.Range{}}
	for _, m := range graph.Modules {
		image := program.Range{Start: m.Entry, End: m.Entry}
		for _, r := range m.Data() {
			image = program.Range{Start: min(image.Start, r.Start), End: max(image.End, r.End)}
		}
		// Variables that start as zero follow the data, and a stripped file does not say how far.
		const zeroedSize = 1 << 24
		image.End += zeroedSize
		l.images[m] = image
	}
	return l
}

func (l *library) inImage(m *program.Module, addr uint64) bool { return l.images[m].Contains(addr) }

// callee returns the role of what a block calls.
func (l *library) callee(b cfg.BlockID) (role, bool) {
	if r, ok := roleOf(l.graph.CalleeName(b)); ok {
		return r, true
	}
	if callees := l.graph.Callees(b); len(callees) == 1 && !l.graph.Blocks[b].Is(cfg.Open) {
		r, ok := l.wrappers[l.graph.Blocks[callees[0]].Function]
		return r, ok
	}
	return role{}, false
}

// A wrapper is small, and wraps few others.
const maxWrapperBlocks, maxWrapperDepth = 16, 3

// findWrappers gives roles to small functions such as xmalloc, so that their callers are judged in their place.
func (l *library) findWrappers(functions []reached) {
	r := reader{library: l}
	small := slices.DeleteFunc(slices.Clone(functions), func(f reached) bool { return countBlocks(&l.graph.Functions[f.id]) > maxWrapperBlocks })
	for range maxWrapperDepth {
		small = slices.DeleteFunc(small, func(f reached) bool {
			for b := range l.graph.Functions[f.id].Blocks() {
				if called, _ := l.callee(b); called.does != nothing {
					if found := r.read(f.id).role; found.does != nothing {
						l.wrappers[f.id] = found
					}
					return true
				}
			}
			return false
		})
	}
}
