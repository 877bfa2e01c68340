package asan

import (
	"slices"
	"strings"

	"symfuzz/internal/vm/mem"
)

// Runtime is what AddressSanitizer knows of one guest.
type Runtime struct {
	Shadow
	Stack   FakeStack
	Options Options
	state
	saved state
}

// state is the part that a run changes outside guest memory. Its lists only grow.
type state struct {
	globals []mem.Span // arrays of descriptors
	// Ignored has pointers into the objects that the program has told LeakSanitizer to leave alone.
	Ignored []uint64
	// LeaksDisabled counts the calls of __lsan_disable that have not been undone.
	LeaksDisabled int
}

// New maps the shadow and the fake stack, in a space in which no program is loaded yet.
func New(space *mem.Space) (*Runtime, error) {
	if err := space.MapASan(); err != nil {
		return nil, err
	}
	stack, err := mapFakeStack(space)
	return &Runtime{Shadow: Shadow{space}, Stack: stack, Options: Options{}}, err
}

// Snapshot makes the present state the one that Restore returns to.
func (r *Runtime) Snapshot() { r.saved = r.state }

// Restore returns to the snapshot, along with the space's Restore.
func (r *Runtime) Restore() { r.state = r.saved }

// Fork returns a copy, for a copy of its space.
func (r *Runtime) Fork(space *mem.Space) *Runtime {
	return &Runtime{Shadow: Shadow{space}, Stack: r.Stack, Options: r.Options, state: state{slices.Clone(r.globals), slices.Clone(r.Ignored), r.LeaksDisabled}}
}

// Options holds the settings of ASAN_OPTIONS by name.
type Options map[string]string

// Parse adds the settings of a list. Of two, the later counts.
func (o Options) Parse(list string) {
	for setting := range strings.FieldsFuncSeq(list, func(c rune) bool { return strings.ContainsRune(":, \t\r\n", c) }) {
		if name, value, ok := strings.Cut(setting, "="); ok {
			o[name] = strings.Trim(value, `"'`)
		}
	}
}

// IsOff reports whether a switch has been turned off.
func (o Options) IsOff(name string) bool {
	return slices.Contains([]string{"0", "no", "false"}, o[name])
}
