package vm

import (
	"fmt"
	"slices"
	"strings"
)

// Checks is a set of the checks that are off unless they are asked for.
type Checks uint8

// The optional checks.
const (
	CheckLeaks Checks = 1 << iota
	CheckUninitialized
	CheckHangs
	CheckMemory

	AllChecks = CheckLeaks | CheckUninitialized | CheckHangs | CheckMemory
)

// optionalChecks has each check's name and the kind that it reports, in the order of the bits.
var optionalChecks = []struct {
	name string
	kind Kind
}{{"leaks", MemoryLeak}, {"uninitialized", UninitializedValue}, {"hangs", Timeout}, {"memory", MemoryExhausted}}

// ParseChecks returns the checks of these names.
func ParseChecks(names []string) (checks Checks, err error) {
	known := AllChecks.Names()
	for _, name := range names {
		i := slices.Index(known, strings.TrimSpace(name))
		if i < 0 {
			return 0, fmt.Errorf("%q is no optional check; choose from %s", name, strings.Join(known, ", "))
		}
		checks |= 1 << i
	}
	return checks, nil
}

// Names returns the members' names.
func (c Checks) Names() (names []string) {
	for i, check := range optionalChecks {
		if c>>i&1 != 0 {
			names = append(names, check.name)
		}
	}
	return names
}

func (c Checks) String() string { return strings.Join(c.Names(), ",") }

// Check returns the optional check that reports the kind, or none if it is always reported.
func (k Kind) Check() Checks {
	for i, check := range optionalChecks {
		if check.kind == k {
			return 1 << i
		}
	}
	return 0
}

func (m *Machine) checks(c Checks) bool { return m.config.Checks&c != 0 }

// DeepSeesMore reports whether a Deep machine could report anything that an Exact one does not, in the code loaded so far.
func (m *Machine) DeepSeesMore() bool {
	return m.checks(CheckUninitialized) || slices.ContainsFunc(m.all, func(each *image) bool {
		return each.isChecked && slices.ContainsFunc(each.mappings, func(in mapping) bool {
			return (*deepHost)(m).Checks(in.module) && (in.module.HasSymbolTable() || in.module.HasDebugInfo())
		})
	})
}
