package target

import (
	"fmt"
	"regexp"
	"slices"

	"symfuzz/internal/errkind"
	"symfuzz/internal/intake"
	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

const withASan = "; fuzz a build with -fsanitize=address, which "

// sanitizerBuilds says for the kinds that only a sanitizer's build shows which build that is.
var sanitizerBuilds = map[errkind.Kind]string{
	errkind.UseAfterScope: "this build shows a use after a variable's scope only once its function has returned" + withASan + "shows any",
	errkind.Poisoned:      "this build shows a use of poisoned memory only if it has Valgrind's annotations" + withASan + "shows any",
	errkind.Undefined:     "this build cannot show undefined behaviour there; fuzz one with -fsanitize=undefined, which can",
}

var ubsanHandlers = regexp.MustCompile(`^__ubsan_handle_`)

// needs says which build would show a bug if this one may not, and is "" otherwise. The code is that around its line.
func needs(bug intake.Bug, code *Site) string {
	m := code.Module
	switch kind := bug.Kind; {
	case bug.Predicted:
		return ""
	case bug.Title == intake.OverflowPanic:
		return "an arithmetic overflow panics only in a debug build, or in one with -C overflow-checks=on"
	case kind == errkind.Assertion && !bug.Within && !slices.ContainsFunc(code.transfers(), callerOfFamily(aborters).call):
		return "this build has no assertion there; if it has -DNDEBUG, fuzz one without"
	case kind == errkind.DataRace:
		return "SymFuzz cannot show a data race; run the saved inputs on a build with -fsanitize=thread, which can"
	case kind == errkind.Undefined:
		if code.has(func(inst *x86.Inst) bool { return checksBehaviour(m, inst) }) {
			return ""
		}
	case m.Instrumented():
		return ""
	case kind == errkind.GlobalOverflow && !m.HasSymbolTable():
		return "this build is stripped, so it shows no overflow of a global variable; fuzz one with -g"
	case kind != errkind.GlobalOverflow && kind.ConcernsVariable() && !m.HasDebugInfo():
		return "this build has no debug information, so it shows few errors on local variables; fuzz one with -g"
	}
	return sanitizerBuilds[bug.Kind]
}

// checksBehaviour reports whether an instruction is where one of UBSan's checks fails.
func checksBehaviour(m *program.Module, inst *x86.Inst) bool {
	t, leaves := transferAt(m, inst)
	return traps(m, inst) || leaves && ubsanHandlers.MatchString(t.symbol)
}

// preferExposable leaves out the targets that need a sanitizer's build, unless there are no others.
func (r *resolver) preferExposable(targets []Target) []Target {
	lacksBuild := func(t Target) bool { return t.Needs != "" && t.Needs == sanitizerBuilds[t.Kind] }
	first := slices.IndexFunc(targets, lacksBuild)
	if first < 0 {
		return targets
	}
	example, kept := targets[first], slices.DeleteFunc(slices.Clone(targets), lacksBuild)
	if len(kept) == 0 {
		r.note(spec{text: example.Spec}, "%s", example.Needs)
		return targets
	}
	r.notes = append(r.notes, fmt.Sprintf("skipping %d of the %d errors, such as that at %s: %s", len(targets)-len(kept), len(targets), quote(example.Spec), example.Needs))
	return kept
}
