package target

import (
	"slices"

	"symfuzz/internal/errkind"
	"symfuzz/internal/intake"
	"symfuzz/internal/x86"
)

const withASan = "; run the saved inputs on a build with -fsanitize=address, which "

// otherBuilds says for the kinds that an ordinary build does not show, or not always, which build does.
var otherBuilds = map[errkind.Kind]string{
	errkind.StackOverwrite: "this build shows an overflow of a local variable only where it hits padding or a return address" + withASan + "shows any",
	errkind.GlobalOverflow: "this build shows an overflow of a global variable only where it hits padding" + withASan + "shows any",
	errkind.Leak:           "this build cannot show a leak" + withASan + "can",
	errkind.Misuse:         "this build cannot show that misuse of memory" + withASan + "can",
	errkind.OutOfMemory:    "an allocation past the limit is no finding" + withASan + "reports it",
	errkind.Uninitialized: "this build cannot show a use of uninitialized memory; run the saved inputs " +
		"under Valgrind, or on a build with clang -fsanitize=memory, which can",
	errkind.DataRace: "this build cannot show a data race; run the saved inputs on a build with -fsanitize=thread, which can",
	errkind.Timeout:  "a run that does not end is no finding, in any build; look for the input in hangs/",
	errkind.Undefined: "this build cannot show undefined behaviour; fuzz one with " +
		"-fsanitize=undefined -fsanitize-undefined-trap-on-error, which can",
}

// needs says which build would show a bug if this one may not, and is "" otherwise. The code is that around its line.
func needs(bug intake.Bug, code *Site) string {
	switch {
	case bug.Predicted && bug.Kind != errkind.Leak:
		return ""
	case bug.Title == intake.OverflowPanic:
		return "an arithmetic overflow panics only in a debug build, or in one with -C overflow-checks=on"
	case bug.Kind == errkind.Undefined && code.has(func(inst *x86.Inst) bool { return traps(code.Module, inst) }):
		return ""
	case bug.Kind == errkind.Assertion && !bug.Within && !slices.ContainsFunc(code.transfers(), callerOfFamily(aborters).call):
		return "this build has no assertion there; if it has -DNDEBUG, fuzz one without"
	}
	return otherBuilds[bug.Kind]
}
