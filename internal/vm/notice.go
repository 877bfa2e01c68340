package vm

import (
	"fmt"
	"path"
	"slices"

	"symfuzz/internal/program"
)

func (m *Machine) notice(text string) {
	if m.config.Notice != nil && !m.noticed[text] {
		m.noticed[text] = true
		m.config.Notice(text)
	}
}

// noticeUncheckedBounds speaks of the program, and of the libraries that hold targets.
func (m *Machine) noticeUncheckedBounds() {
	for i, module := range m.program.Modules() {
		switch {
		case m.config.Notice == nil, !m.isChecked, i > 0 && (module.Runtime() || !m.isProbed[module]), module.HasDebugInfo(), module.Instrumented():
		case len(module.Problems()) > 0:
			m.notice("checks of variables' bounds are off in " + module.Name + ": " + module.Problems()[0])
		case module.HasSymbolTable():
			m.notice("checks of local variables' bounds are off in " + module.Name + ", which has no debug information; build it with -g")
		default:
			m.notice("checks of local and global variables' bounds are off in " + module.Name + ", which is stripped; build it with -g, or install its debug symbols")
		}
	}
}

// atSystemCall says which of the program's own code led to the system call under way.
func (m *Machine) atSystemCall(text string) string {
	stack := m.newStack(m.syscallPC)
	own := slices.IndexFunc(stack, func(loc program.Location) bool { return loc.Module != nil && !loc.Module.RuntimeAt(loc.Addr) })
	if own < 0 {
		return text
	}
	loc := stack[own]
	switch frame := loc.Module.Symbolize(loc.Addr)[0]; {
	case frame.Line != 0:
		return fmt.Sprintf("in %s at %s:%d, %s", frame.Function, path.Base(frame.File), frame.Line, text)
	case frame.Function != "":
		return fmt.Sprintf("in %s at %s, %s", frame.Function, loc, text)
	}
	return fmt.Sprintf("at %s, %s", loc, text)
}
