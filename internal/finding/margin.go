package finding

import (
	"math"
	"slices"
	"sync"

	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
	"symfuzz/internal/x86"
)

const (
	// NoMargin is the margin of a run in which the site touched no heap object.
	NoMargin = math.MaxUint64
	// maxGauged bounds the accesses that are watched. Among more, one is always at an edge, and rightly so.
	maxGauged = 32
	// maxStops bounds the stops of one run, since a site may lie in a hot loop.
	maxStops = 4096
	// gaugedCallers is how far up the stack the callers that a report names are looked for.
	gaugedCallers = 16
	// gaugeLoopLimit ends a run that goes on for long without a stop.
	gaugeLoopLimit = 1 << 22
)

// Margin says how close a run came to overflowing at a target.
type Margin struct {
	// Bytes is the least that an access of the last site left between itself and the end of its heap object.
	Bytes uint64
	// Context hashes the set of call stacks that came that close.
	Context uint64
}

// Gauge measures margins. It is safe for concurrent use.
type Gauge struct {
	config   vm.Config
	targets  []target.Target
	accesses map[program.Location][]int // the targets that each watched instruction belongs to

	mu      sync.Mutex
	machine *vm.Machine // started on first use, since most targets fall before that
	watched map[uint64][]int
	frames  [1 + gaugedCallers]program.Location
}

// NewGauge returns a gauge, or nil if the targets' sites have no access worth watching.
func NewGauge(config vm.Config, targets []target.Target) *Gauge {
	g := &Gauge{config: config, targets: targets, accesses: map[program.Location][]int{}}
	for i, t := range targets {
		accesses := indirectAccesses(&t.Sites[len(t.Sites)-1])
		if len(g.accesses)+len(accesses) > maxGauged {
			continue
		}
		for _, at := range accesses {
			g.accesses[at] = append(g.accesses[at], i)
		}
	}
	if len(g.accesses) == 0 {
		return nil
	}
	return g
}

// indirectAccesses returns a site's instructions that may touch the heap, or more than maxGauged of them.
func indirectAccesses(site *target.Site) (accesses []program.Location) {
	for _, code := range site.Code {
		for addr := code.Start; addr < code.End && len(accesses) <= maxGauged; {
			inst, err := x86.Decode(site.Module.Bytes(addr), addr)
			if err != nil {
				break
			}
			operand, _ := inst.Memory()
			if base, _, _, ok := x86.Locate(operand.Base); inst.Access() != x86.NoAccess && ok && base != x86.RSP {
				accesses = append(accesses, program.Location{Module: site.Module, Addr: addr})
			}
			addr = inst.Next()
		}
	}
	return accesses
}

// Close releases the machine.
func (g *Gauge) Close() {
	if g.machine != nil {
		g.machine.Close()
	}
}

// Margins runs an input, and returns its margin for each target.
func (g *Gauge) Margins(input []byte) ([]Margin, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.machine == nil {
		if err := g.start(); err != nil {
			return nil, err
		}
	}
	margins, stacks := make([]Margin, len(g.targets)), make([][]uint64, len(g.targets))
	for i := range margins {
		margins[i].Bytes = NoMargin
	}
	g.machine.Start(input)
	for stops := 0; stops < maxStops && g.machine.Resume().Kind != vm.Ended; stops++ {
		for _, i := range g.watched[g.machine.Regs().RIP] {
			bytes := g.margin()
			if bytes > margins[i].Bytes || bytes == NoMargin {
				continue
			}
			frames := g.machine.Stack(g.frames[:0])
			if t := &g.targets[i]; len(t.Callers) > 0 && !t.ExposedBy(frames) {
				continue
			}
			if bytes < margins[i].Bytes {
				margins[i], stacks[i] = Margin{Bytes: bytes}, stacks[i][:0]
			}
			if stack := hashCallers(frames); !slices.Contains(stacks[i], stack) {
				stacks[i] = append(stacks[i], stack)
				margins[i].Context += stack
			}
		}
	}
	return margins, nil
}

// hashCallers hashes the nearest callers on a stack.
func hashCallers(stack []program.Location) (hash uint64) {
	for _, caller := range stack[1:min(len(stack), 1+groupDepth)] {
		hash = mix(hash, caller.Addr)
	}
	return hash
}

func (g *Gauge) start() (err error) {
	if g.machine, err = vm.New(g.config); err != nil {
		g.machine = nil
		return err
	}
	g.machine.SetLoopLimit(gaugeLoopLimit)
	g.machine.SetDirtyHeap(true) // a way to the edge that leans on unset memory leads to no firm finding
	g.watched = map[uint64][]int{}
	for at, targets := range g.accesses {
		if addr, ok := g.machine.Address(at); ok {
			g.watched[addr] = targets
			g.machine.SetBreakpoint(addr)
		}
	}
	return nil
}

// margin is that of the instruction about to run.
func (g *Gauge) margin() uint64 {
	inst, err := g.machine.Inst()
	if err != nil {
		return NoMargin
	}
	addr := inst.Address(g.machine.Regs())
	o, ok := g.machine.Object(addr)
	if end := addr + uint64(inst.MemBytes); ok && !o.Freed && o.Addr <= addr && end <= o.Addr+o.Size {
		return o.Addr + o.Size - end
	}
	return NoMargin
}
