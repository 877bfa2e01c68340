package vm

import (
	"hash/maphash"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/suppress"
)

// maxVerdicts bounds the cache of suppressions' verdicts, which a recursion could fill without end.
const maxVerdicts = 1 << 14

// suppresses reports whether a rule covers an error that has its stack, and counts that.
func (m *Machine) suppresses(e *Error) bool {
	if m.config.Suppressions == nil {
		return false
	}
	key := expr.Hash(e.Size, maphash.String(verdictSeed, string(e.Kind)), maphash.String(verdictSeed, e.Function))
	for _, at := range e.Stack {
		key = expr.Mix(key, maphash.Comparable(verdictSeed, at))
	}
	rule, known := m.verdicts[key]
	if !known {
		if m.verdicts == nil || len(m.verdicts) == maxVerdicts {
			m.verdicts = map[uint64]*suppress.Rule{}
		}
		rule = m.config.Suppressions.Match(suppress.Error{Kind: string(e.Kind), Size: e.Size, Function: e.Function, Stack: e.Stack})
		m.verdicts[key] = rule
	}
	if rule == nil {
		return false
	}
	if !slices.Contains(m.result.Suppressed, rule) {
		m.result.Suppressed = append(m.result.Suppressed, rule)
	}
	m.result.StrayWrite = m.result.StrayWrite || e.Write && !e.Kind.IsRecoverable()
	return true
}

var verdictSeed = maphash.MakeSeed()

// suppressesWithoutTailCalls makes a traced run agree with the others, whose stacks lack those frames as Valgrind's do.
func (m *Machine) suppressesWithoutTailCalls(e Error, from origin) bool {
	if m.config.Suppressions == nil || len(m.tailCalls) == 0 || from.stack != nil {
		return false
	}
	known := m.tailCalls
	m.tailCalls = nil
	e.Stack, m.tailCalls = m.newStack(from.pc), known
	return m.suppresses(&e)
}
