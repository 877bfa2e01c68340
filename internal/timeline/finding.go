package timeline

import (
	"fmt"
	"slices"

	"symfuzz/internal/finding"
	"symfuzz/internal/vm"
)

// Moments has the times of a finding, and of what was done with its object. One that is unknown is 0.
type Moments struct{ Error, Free, Allocation uint64 }

// Find returns the moments of one of the input's findings.
func (t *Timeline) Find(f *finding.Finding) (Moments, error) {
	t.leave()
	var machine *vm.Machine
	if f.Deep || f.PastTimeLimit {
		var err error
		if machine, err = vm.New(t.specialFor(f)); err != nil {
			return Moments{}, err
		}
		defer machine.Close()
		if f.Deep && f.PastTimeLimit {
			machine.SetLoopLimit(finding.DeepLoopLimit)
		}
	} else {
		if t.Restart() == vm.Never {
			t.Close() // its start-up may have been abandoned
		}
		if !t.start() {
			return Moments{}, t.err
		}
		machine = t.machine
		machine.SetStops(nil)
		machine.SetWatchpoints(nil)
		machine.SetTimeout(t.config.Timeout)
		defer machine.SetTimeout(0)
	}
	result := machine.Explain(t.input)
	i := slices.IndexFunc(finding.Describe(result), f.SameAs)
	if i < 0 || result.Errors[i].Time == 0 {
		return Moments{}, fmt.Errorf("the %s does not recur when instructions are counted", f.Kind)
	}
	moments := Moments{Error: result.Errors[i].Time}
	if o := result.Errors[i].Object; o != nil {
		moments.Free, moments.Allocation = o.FreeTime, o.AllocTime
	}
	return moments, nil
}

// specialFor configures a machine for a finding that needs the deep checks or the time limit.
func (t *Timeline) specialFor(f *finding.Finding) vm.Config {
	config := t.config
	config.Deep, config.Checks = f.Deep, config.Checks|f.Kind.Check()
	config.Stdout, config.Stderr, config.Dialogue = nil, nil, nil
	config.Monitor = func(m *vm.Machine) bool {
		if len(f.Stack) > 0 {
			if addr, loaded := m.Address(f.Stack[0].At); loaded {
				m.SetStops([]uint64{addr})
			}
		}
		return true
	}
	return config
}

// SeekCall is Seek, but where the machine stands in for a function, it goes to the call of that.
func (t *Timeline) SeekCall(time uint64) error {
	const longestStub = 4 // instructions from a call through the PLT
	if err := t.Seek(time - min(time, longestStub)); err != nil {
		return err
	}
	var call, returnTo uint64
	for t.Now() < time {
		if inst, err := t.machine.Inst(); err == nil && inst.Flow().IsCall() {
			call, returnTo = t.Now(), inst.Next()
		}
		if err := t.Seek(t.Now() + 1); err != nil {
			return err
		}
	}
	_, replaced := t.machine.Replaced(t.machine.Regs().RIP)
	if callers := t.machine.Callers(nil); replaced && len(callers) > 0 && callers[0] == returnTo {
		return t.Seek(call)
	}
	return nil
}
