package vm

import (
	"errors"
	"fmt"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// A harness's own mutator and cross-over run from the snapshot, in the place of the harness.

// mutation is what a machine knows of those.
type mutation struct {
	mutator, crossOver uint64 // 0 if there is none
	// The rest is of the call under way.
	builtIn     func(data []byte, limit int) []byte
	addr, limit uint64
	mutant      []byte
	hasReturned bool
}

// HasMutator reports whether the harness defines LLVMFuzzerCustomMutator or LLVMFuzzerCustomCrossOver.
func (m *Machine) HasMutator() bool { return m.mutation.mutator != 0 || m.mutation.crossOver != 0 }

func (m *Machine) installMutator() {
	find := func(name string) (addr uint64) {
		if at, ok := m.program.Main.Function(name); ok && m.program.Call == nil {
			addr, _ = m.Address(program.Location{Module: m.program.Main, Addr: at})
		}
		return addr
	}
	m.mutation.mutator, m.mutation.crossOver = find(program.HarnessMutator), find(program.HarnessCrossOver)
	if !m.HasMutator() {
		return
	}
	m.space.Poke(m.stubs+mutatorDriverOffset, jit.Assemble(func(a *jit.Assembler) {
		a.Push(x86.R11) // the seventh argument, which also aligns the stack
		a.CallTo(jit.Reg(x86.RAX))
		a.CallTo(slotAt(m.stubs, slotMutated))
	}))
	m.cpu.Replace(m.stubs+mutatedOffset, jit.Replacement{Number: mutatedNumber})
	for _, addr := range append(m.Lookup(program.BuiltInMutator), m.stubs+mutateOffset) {
		m.cpu.Replace(addr, jit.Replacement{Number: mutateNumber})
	}
}

// Mutate has the harness change an input, or cross it with another unless that is nil, within a limit. builtIn stands for LLVMFuzzerMutate.
// It returns nil if the harness has no such function, or made nothing. The mutant is valid until the next call, and Result has the cost.
func (m *Machine) Mutate(input, other []byte, limit int, seed uint32, builtIn func(data []byte, limit int) []byte) ([]byte, error) {
	mu := &m.mutation
	function, name := mu.mutator, program.HarnessMutator
	if other != nil && mu.crossOver != 0 || function == 0 {
		function, name = mu.crossOver, program.HarnessCrossOver
	}
	if m.Start(input); m.ended {
		return nil, nil
	}
	mu.builtIn, mu.limit, mu.mutant, mu.hasReturned = builtIn, uint64(max(limit, len(input))), mu.mutant[:0], false
	size := uint64(len(input))
	mu.addr = m.placeBytes(input, mu.limit)
	args := []uint64{mu.addr, size, mu.limit, uint64(seed)}
	if function != mu.mutator {
		args = []uint64{m.placeBytes(input, size), size, m.placeBytes(other, uint64(len(other))), uint64(len(other)), mu.addr, mu.limit}
	}
	for i, value := range args {
		m.regs.SetArg(i, value)
	}
	m.regs.GPR[x86.RAX], m.regs.GPR[x86.R11], m.regs.RIP = function, uint64(seed), m.stubs+mutatorDriverOffset
	if m.ended {
		m.finish()
	}
	result := m.runToEnd()
	switch mu.builtIn = nil; {
	case len(result.Errors) > 0:
		return nil, fmt.Errorf("%s has an error of its own (%s)", name, result.Errors[0].Kind)
	case result.End == Failed:
		return nil, fmt.Errorf("%s cannot run: %w", name, result.Failure)
	case !mu.hasReturned || len(mu.mutant) == 0:
		return nil, nil
	}
	return mu.mutant, nil
}

// mutateForHarness is LLVMFuzzerMutate.
func (m *Machine) mutateForHarness(addr, size, limit uint64) uint64 {
	if m.mutation.builtIn == nil || limit == 0 {
		return size
	}
	from := origin{function: program.BuiltInMutator}
	data, _ := m.view(access{addr, min(size, limit), false}, from)
	mutant := m.mutation.builtIn(data, int(min(limit, 1<<30)))
	to, _ := m.view(access{addr, uint64(len(mutant)), true}, from)
	return uint64(copy(to, mutant))
}

func (m *Machine) takeMutant(size uint64) {
	mu := &m.mutation
	if size > mu.limit {
		m.fail(errors.New("it returns a size past the limit that it was given"))
	}
	data, _ := m.space.Readable(mu.addr, size)
	mu.mutant, mu.hasReturned = append(mu.mutant, data...), true
	m.end(Exited)
}
