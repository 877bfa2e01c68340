package rootcause

import (
	"regexp"
	"slices"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/vm"
	"symfuzz/internal/x86"
)

const (
	// mostVariables are shown of a line.
	mostVariables = 8
	// timelineWork is that of an instruction on a timeline, which is run about five times.
	timelineWork = 10 * time.Nanosecond
)

func (a *Analyzer) readValues(f *finding.Finding, input []byte) (work time.Duration) {
	if !slices.ContainsFunc(f.Stack, func(frame finding.Frame) bool { return frame.Source() != "" }) {
		return 0
	}
	t := a.timeline
	t.SetInput(input)
	moments, err := t.Find(f)
	if err != nil || t.SeekCall(moments.Error) != nil {
		return 0
	}
	now := t.Now()
	start := min(t.Restart(), now)
	entries := a.entryRegisters(activations(t.Machine()), start, now)
	if t.Now() != now {
		return 0
	}
	// The finding's stack also has tail calls, whose frames are gone.
	rest, site := f.Stack, f.Site()
	for _, call := range activations(t.Machine()) {
		if regs, ok := entries[call.Top]; ok {
			call.AtEntry = &regs
		}
		for depth, scope := range call.Scopes() {
			place := call.Module.Symbolize(call.Addr)[depth]
			i := slices.IndexFunc(rest, func(frame finding.Frame) bool { return frame.Frame == place })
			if i < 0 {
				continue
			}
			if rest[i].Values = new(finding.Values); rest[i].InProgram() {
				rest[i].Values.Arguments = scope.Arguments()
			}
			if rest[i].At == site.At && place == site.Frame {
				rest[i].Values.Variables, site = a.variablesOf(scope, place), finding.Frame{}
			}
			rest = rest[i+1:]
		}
	}
	return time.Duration(now-start) * timelineWork
}

// activations returns the calls under way, the innermost first.
func activations(m *vm.Machine) (all []program.Activation) {
	pc, regs := m.Regs().RIP, program.RegistersOf(m.Regs())
	for call := range m.Calls() {
		at, _ := m.Locate(pc)
		a := program.Activation{Location: at, Bias: pc - at.Addr, Top: call.Slot + 8, Regs: regs, Memory: m.Memory().Readable}
		if all = append(all, a); len(all) == finding.MaxStoredFrames {
			break
		}
		pc, regs = call.Return-1, a.CallerRegisters()
	}
	return all
}

// entryRegisters runs from one time to another, and returns the registers with which those of some calls began that did so in between, by the tops of their frames.
func (a *Analyzer) entryRegisters(calls []program.Activation, from, to uint64) map[uint64]program.Registers {
	t, entries, found := a.timeline, map[uint64]uint64{}, map[uint64]program.Registers{}
	t.Stops = nil
	for _, call := range calls {
		if call.Module == nil {
			continue
		}
		if entry, ok := call.Module.EntryOf(call.Addr); ok {
			entries[call.Top], t.Stops = entry+call.Bias, append(t.Stops, entry+call.Bias)
		}
	}
	for ok := t.Seek(from) == nil; ok && t.Now() < to; ok = t.Advance(to) {
		if regs := t.Machine().Regs(); entries[regs.GPR[x86.RSP]+8] == regs.RIP {
			found[regs.GPR[x86.RSP]+8] = program.RegistersOf(regs)
		}
	}
	return found
}

var (
	// token matches a literal, a comment, a member of something that is not followed, or else a name with its members.
	token      = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//.*|/\*.*?(?:\*/|$)|(?:\.|->)\s*\w+|\d\w*|(\w+(?:\s*(?:\.|->)\s*[A-Za-z_]\w*)*)`)
	identifier = regexp.MustCompile(`\w+`)
)

// variablesOf returns those that a line names. Without its source, it takes the innermost in scope.
func (a *Analyzer) variablesOf(scope program.Scope, place program.Frame) (values []program.Value) {
	names := scope.Locals()
	if line, ok := a.sources.Line(place.File, place.Line); ok {
		names = nil
		for _, match := range token.FindAllStringSubmatch(line, -1) {
			names = append(names, match[1])
		}
	}
	for _, name := range names {
		if path := identifier.FindAllString(name, -1); path != nil && len(values) < mostVariables {
			if value, ok := scope.Lookup(path[0], path[1:]...); ok && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	return values
}
