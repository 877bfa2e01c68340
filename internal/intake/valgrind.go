package intake

import (
	"regexp"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
)

// Valgrind loads a position-independent program on x86-64 at the first address up to release 3.24, and then at the second.
const valgrindBase, newValgrindBase = 0x108000, 0x4000000

var (
	// With --time-stamp=yes, the time comes before the process's id.
	valgrindLine  = mark("==", `==(?:[\d:.]+ )?(\d+)==(.*)`)
	valgrindFrame = mark("0x", `^(at|by) 0x([0-9A-Fa-f]+): (.*?)(?: \((?:in (.*)|([^()]*):(\d+))\))?$`)
	valgrindError = regexp.MustCompile(`^(?:Invalid (?:read|write|free)|Syscall param .* unaddressable|Jump to the invalid address|` +
		`Process terminating with default action of signal \d+ \(SIG(\w+)\))`)
	valgrindOthers = []wordedKind{
		{regexp.MustCompile(`uninitialised (?:value|byte)`), errkind.Uninitialized},
		{regexp.MustCompile(`are (?:definitely|indirectly) lost in`), errkind.Leak},
		{regexp.MustCompile(`are possibly lost in`), errkind.Unchecked}, // a pointer into an object keeps it, as for LeakSanitizer
		{regexp.MustCompile(`^Mismatched (?:free|new/delete)`), errkind.Mismatch},
		{regexp.MustCompile(`^Source and destination overlap`), errkind.Overlap},
	}
	valgrindAddress = regexp.MustCompile(`^Address 0x([0-9A-Fa-f]+) is (.*)`)
)

const valgrindClean = "Valgrind's log shows no error; give the log of a run that fails"

// valgrindProcess is the state of reading one process's messages, which may be mixed with those of others.
type valgrindProcess struct {
	errors []*valgrindReport
	stack  *Stack // that frames are added to, or nil
}

type valgrindReport struct {
	Bug
	alloc, freed Stack
}

// readValgrind reads Memcheck's log. Of each process it takes the errors up to
// the first that does damage, since a run that SymFuzz reports ends there.
func readValgrind(lines []string) *Document {
	doc := &Document{}
	var processes []*valgrindProcess
	byID := map[string]*valgrindProcess{}
	for _, line := range lines {
		m := valgrindLine.find(line)
		if m == nil {
			continue
		}
		if byID[m[1]] == nil {
			byID[m[1]] = &valgrindProcess{}
			processes = append(processes, byID[m[1]])
		}
		byID[m[1]].read(trimmed(m[2]))
		if strings.Contains(m[2], "ERROR SUMMARY: 0 errors") {
			doc.Notes = []string{valgrindClean}
		}
	}
	for _, p := range processes {
		p.addTo(doc)
	}
	return doc
}

func (p *valgrindProcess) addTo(doc *Document) {
	found := false
	hasDirectLeak := slices.ContainsFunc(p.errors, func(e *valgrindReport) bool { return strings.Contains(e.Title, "definitely lost") })
	for _, e := range p.errors {
		damages := e.Kind.Checked() && !e.Kind.IsRecoverable()
		switch {
		case e.Stack == nil:
		case hasDirectLeak && strings.Contains(e.Title, "indirectly lost"): // it goes when the object that points to it does
		case found && damages && e.Stack[0] != doc.Bugs[len(doc.Bugs)-1].Stack[0]:
			doc.note("taking only the first error of a Valgrind run, since the later ones may follow from it")
		case !found:
			if doc.Bugs == nil {
				doc.Notes = nil // that another process had no error is of no interest
			}
			doc.Bugs = append(doc.Bugs, withHistory(e.Bug, e.alloc, e.freed))
			found = damages
		}
	}
}

func (p *valgrindProcess) read(text string) {
	if m := valgrindFrame.find(text); m != nil {
		p.addFrame(m[1] == "at", Frame{Addr: hex(m[2]), Function: m[3], Module: m[4], File: m[5], Line: decimal(m[6])})
	} else if kind, ok := valgrindKind(text); ok {
		e := &valgrindReport{Bug: Bug{Title: text, Kind: kind}}
		if direction, ok := strings.CutPrefix(text, "Invalid "); ok {
			direction, _, _ = strings.Cut(direction, " ")
			e.Access = accesses[direction]
		}
		p.errors, p.stack = append(p.errors, e), &e.Stack
	} else if len(p.errors) > 0 {
		p.describe(p.errors[len(p.errors)-1], text)
	}
}

func valgrindKind(text string) (errkind.Kind, bool) {
	switch m := valgrindError.FindStringSubmatch(text); {
	case m == nil:
		kind := kindByWords(valgrindOthers, text)
		return kind, kind != errkind.Any
	case m[1] != "":
		kind, ok := signalKinds[m[1]]
		return kind, ok
	case strings.HasPrefix(text, "Invalid free"):
		return errkind.BadFree, true
	}
	return errkind.BadAccess, true
}

// describe narrows an error's kind by what Valgrind says of its address.
func (p *valgrindProcess) describe(e *valgrindReport, text string) {
	if strings.HasPrefix(text, "Block was alloc'd") {
		p.stack = &e.alloc
	}
	if strings.HasPrefix(text, "Stack overflow in thread") && e.Kind == errkind.BadAccess {
		e.Kind = errkind.StackExhaustion
	}
	m := valgrindAddress.FindStringSubmatch(text)
	if m == nil {
		return
	}
	p.stack = nil
	switch freed := strings.HasSuffix(m[2], " free'd") && strings.Contains(m[2], "inside a block"); {
	case e.Kind == errkind.BadFree && freed && strings.HasPrefix(m[2], "0 bytes"):
		e.Kind, p.stack = errkind.DoubleFree, &e.freed
	case e.Kind != errkind.BadAccess:
	case freed:
		e.Kind, p.stack = errkind.UseAfterFree, &e.freed
	case strings.HasSuffix(m[2], " alloc'd"):
		e.Kind, p.stack = errkind.HeapOverflow, &e.alloc
	case hex(m[1]) < errkind.NullPage:
		e.Kind = errkind.NullDereference
	}
}

func (p *valgrindProcess) addFrame(innermost bool, f Frame) {
	if p.stack == nil || innermost && len(*p.stack) > 0 {
		p.stack = nil
		return
	}
	switch f.Function = plainFunction(f.Function); {
	case f.Module == "" || strings.Contains(f.Module, ".so"):
	case f.Addr > newValgrindBase:
		f.Offset = f.Addr - newValgrindBase
	case f.Addr > valgrindBase:
		f.Offset = f.Addr - valgrindBase
	}
	*p.stack = append(*p.stack, f)
}
