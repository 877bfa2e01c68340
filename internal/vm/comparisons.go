package vm

import (
	"bytes"
	"math"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// This file logs what the program's own code compares, as AFL++'s CmpLog does, for Config.LogComparisons.

// ComparisonSite is an instruction that compares integers, or a call that compares strings.
type ComparisonSite struct {
	At program.Location
	// Size is that of the integers in bytes, or 0 for strings.
	Size int
	// Constant says that the second integer is part of the instruction.
	Constant bool
	// Access says that the site is one of Config.Watched. It compares the end of its access with that of the heap object, as offsets.
	Access bool
	// Ordered says that the branch asks for more than equality.
	Ordered bool
	// Branch is the jump that the result decides, and Ways are where that may go. It has no Module if there is none.
	Branch program.Location
	Ways   [2]program.Location
}

// Comparison is one execution of a site.
type Comparison struct {
	Site   int // an index into ComparisonSites
	Values [2]uint64
	text   [2]struct{ start, end int32 }
}

const (
	// maxComparedText is the most that is logged of a string. It is AFL++'s limit too.
	maxComparedText = 32
	// maxComparisons bounds the log of one run.
	maxComparisons = 1 << 16
	// comparisonCost is what one record adds to a run, in about nanoseconds.
	comparisonCost = 8
)

// comparisonLog is the machine's logger. A site's index is its Op less one.
type comparisonLog struct {
	m       *Machine
	sites   []ComparisonSite
	indexes map[uint64]int // by address
	second  []uint64       // by site, the constant or the size of the access
	watched map[program.Location]bool
	quotas  []uint16 // by Op
	quota   func(*ComparisonSite) uint16
	log     []Comparison
	text    []byte
}

// comparers has the replaced functions that are logged, and says of each whether its third argument is a length, and whether a zero byte ends a string.
var comparers = map[Func]struct{ bounded, terminated bool }{
	"memcmp": {true, false}, "strncmp": {true, true}, "strncasecmp": {true, true},
	"strcmp": {false, true}, "strcasecmp": {false, true}, "strstr": {false, true},
}

func (m *Machine) startComparisonLog() {
	if m.config.LogComparisons {
		m.comparisons = &comparisonLog{m: m, indexes: map[uint64]int{}, quotas: []uint16{0}, quota: func(*ComparisonSite) uint16 { return 0 }}
		m.comparisons.watched = map[program.Location]bool{}
		for _, at := range m.config.Watched {
			m.comparisons.watched[at] = true
		}
		for _, in := range m.all {
			m.comparisons.attach(in)
		}
	}
}

func (l *comparisonLog) attach(in *image) {
	in.cpu.SetLogger(l)
	in.cpu.TrackStack()
}

// moveTo is called before another image runs.
func (l *comparisonLog) moveTo(in *image) {
	l.take()
	in.cpu.TakeLog()
	in.cpu.TakeLowestSP()
	copy(in.cpu.Quotas(len(l.quotas)), l.m.cpu.Quotas(len(l.quotas)))
}

// logsCallsOf reports whether a function must leave generated code, so that its arguments are seen.
func (m *Machine) logsCallsOf(function Func) bool {
	_, compares := comparers[function]
	return compares && m.config.LogComparisons
}

// LogComparisons has later runs log each site up to the number of times that quota gives, which is asked once for each.
func (m *Machine) LogComparisons(quota func(*ComparisonSite) uint16) {
	l := m.comparisons
	l.quota = quota
	for i := range l.sites {
		l.quotas[1+i] = quota(&l.sites[i])
	}
}

// ComparisonSites returns those in the code that has been translated. A later call returns the same ones first.
func (m *Machine) ComparisonSites() []ComparisonSite { return m.comparisons.sites }

// Comparisons returns the log of the last run, in order.
func (m *Machine) Comparisons() []Comparison { return m.comparisons.log }

// ComparedText returns the start of one of the two strings of a comparison of the last run.
func (m *Machine) ComparedText(c *Comparison, side int) []byte {
	return m.comparisons.text[c.text[side].start:c.text[side].end]
}

func (l *comparisonLog) restart() {
	l.m.cpu.TakeLog()
	l.m.cpu.TakeLowestSP()
	l.log, l.text = l.log[:0], l.text[:0]
	copy(l.m.cpu.Quotas(len(l.quotas)), l.quotas)
}

// finish completes a run's result.
func (l *comparisonLog) finish(r *Result) {
	l.take()
	r.Cost += comparisonCost * uint64(len(l.log))
	r.StackDepth = max(r.StackDepth, l.m.stackDepth(l.m.cpu.TakeLowestSP()))
}

// take empties the CPU's log.
func (l *comparisonLog) take() {
	records := l.m.cpu.TakeLog()
	for i := range records[:min(len(records), maxComparisons-len(l.log))] {
		c := Comparison{Site: int(records[i].Op) - 1, Values: records[i].Values}
		site := &l.sites[c.Site]
		if site.Access {
			l.takeAccess(c.Site, uint64(records[i].Addr))
			continue
		}
		if site.Constant {
			c.Values[1] = l.second[c.Site]
		}
		mask := uint64(math.MaxUint64) >> (64 - 8*site.Size)
		c.Values[0], c.Values[1] = c.Values[0]&mask, c.Values[1]&mask
		l.log = append(l.log, c)
	}
}

// takeAccess applies the site's quota itself, since the flags may be in use there.
func (l *comparisonLog) takeAccess(site int, addr uint64) {
	if quota := &l.m.cpu.Quotas(len(l.quotas))[1+site]; *quota > 0 {
		if o, ok := l.m.heap.Nearest(addr); ok && o.Contains(addr) {
			*quota, l.log = *quota-1, append(l.log, Comparison{Site: site, Values: [2]uint64{addr + l.second[site] - o.Addr, o.Size}})
		}
	}
}

// index returns a site's, and adds the site if it is new. It reports false if there is no room, or the code is not the program's own.
func (l *comparisonLog) index(addr uint64, describe func(*ComparisonSite) (second uint64)) (int, bool) {
	if !l.m.isSubject {
		return 0, false
	}
	if i, known := l.indexes[addr]; known {
		return i, i >= 0
	}
	if len(l.quotas) == jit.MaxQuotas || !(*codeMap)(l.m).Region(addr).Covered {
		l.indexes[addr] = -1
		return 0, false
	}
	var site ComparisonSite
	site.At, _ = l.m.Locate(addr)
	l.indexes[addr], l.second = len(l.sites), append(l.second, describe(&site))
	l.sites, l.quotas = append(l.sites, site), append(l.quotas, l.quota(&site))
	l.m.cpu.Quotas(len(l.quotas))[len(l.sites)] = l.quotas[len(l.sites)]
	return len(l.sites) - 1, true
}

// Entry implements jit.Logger.
func (l *comparisonLog) Entry(inst *x86.Inst) (e jit.Entry) {
	if at, _ := l.m.Locate(inst.Addr); l.watched[at] {
		if i, ok := l.index(inst.Addr, func(site *ComparisonSite) uint64 {
			site.Size, site.Access = 8, true
			return uint64(inst.MemBytes)
		}); ok {
			return jit.Entry{Op: uint32(1 + i), Address: inst}
		}
	}
	if !l.compares(inst) {
		return e
	}
	constant, isConstant := inst.Args[1].(x86asm.Imm)
	i, ok := l.index(inst.Addr, func(site *ComparisonSite) uint64 {
		site.Size, site.Constant = inst.Size(0), isConstant
		if branch := l.branchAfter(inst); branch != nil {
			cond, _ := branch.Cond()
			site.Ordered = cond != x86.CondE && cond != x86.CondNE
			site.Branch, _ = l.m.Locate(branch.Addr)
			site.Ways[0], _ = l.m.Locate(branch.Next())
			site.Ways[1], _ = l.m.Locate(branch.Target())
		}
		return uint64(constant)
	})
	if !ok {
		return e
	}
	e.Op, e.Quota, e.Values = uint32(1+i), true, [2]x86asm.Arg{inst.Args[0], inst.Args[1]}
	if _, inMemory := inst.Memory(); inMemory {
		e.Address = inst
	}
	return e
}

// compares also takes in the subtractions that decide a branch, and the exclusive ors of which compilers make a short memcmp.
func (l *comparisonLog) compares(inst *x86.Inst) bool {
	unlogged := func(arg x86asm.Arg) bool {
		r, ok := arg.(x86asm.Reg)
		return ok && (x86asm.AH <= r && r <= x86asm.BH || r == x86asm.RSP || r == x86asm.ESP)
	}
	switch constant, _ := inst.Args[1].(x86asm.Imm); {
	case inst.Op != x86asm.CMP && inst.Op != x86asm.SUB && inst.Op != x86asm.XOR || slices.ContainsFunc(inst.Args[:2], unlogged):
		return false
	case inst.Op == x86asm.XOR:
		return constant > math.MaxUint8
	}
	return inst.Op == x86asm.CMP || l.branchAfter(inst) != nil
}

// branchAfter returns the conditional jump that reads an instruction's flags, or nil.
func (l *comparisonLog) branchAfter(inst *x86.Inst) *x86.Inst {
	const lookahead = 8
	for range lookahead {
		var err error
		if inst, err = l.m.cpu.Decode(inst.Next()); err != nil {
			return nil
		} else if inst.Flow() == x86.FlowBranch {
			return inst
		} else if _, written := inst.Flags(); written != 0 || inst.Flow() != x86.FlowNext {
			return nil
		}
	}
	return nil
}

// logCall logs the replaced function that is about to run, if it compares.
func (l *comparisonLog) logCall(function Func) {
	how, compares := comparers[function]
	if !compares {
		return
	}
	m := l.m
	caller, _ := m.space.Load64(m.regs.GPR[x86.RSP])
	i, ok := l.index(caller-1, func(*ComparisonSite) uint64 { return 0 })
	quotas := m.cpu.Quotas(len(l.quotas))
	if l.take(); !ok || quotas[1+i] == 0 || len(l.log) == maxComparisons {
		return
	}
	quotas[1+i]--
	c, length := Comparison{Site: i}, uint64(maxComparedText)
	if how.bounded {
		length = min(length, m.regs.Arg(2))
	}
	for side := range c.text {
		start, addr := len(l.text), m.regs.Arg(side)
		for range 2 { // pages
			have := uint64(len(l.text) - start)
			page := m.space.RestOfPage(addr + have)
			l.text = append(l.text, page[:min(uint64(len(page)), length-have)]...)
		}
		if end := bytes.IndexByte(l.text[start:], 0); how.terminated && end >= 0 {
			l.text = l.text[:start+end]
		}
		c.text[side].start, c.text[side].end = int32(start), int32(len(l.text))
	}
	l.log = append(l.log, c)
}
