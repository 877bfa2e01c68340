package intake

import (
	"regexp"
	"slices"

	"symfuzz/internal/errkind"
)

// handlerMark is GDB's frame for a signal.
const handlerMark = "<signal handler called>"

// isTrampoline reports whether a frame is named as standing between a signal's handler and the code that it interrupted.
func isTrampoline(f Frame) bool {
	return slices.Contains([]string{handlerMark, "__restore_rt", "_sigtramp", "__kernel_rt_sigreturn"}, f.Function)
}

// leaveHandler drops the frames of a signal handler, and reports whether there were any.
func leaveHandler(bug *Bug) bool {
	for i, f := range slices.Backward(bug.Stack[:len(bug.Stack)-1]) {
		if isTrampoline(f) || isUnnamedTrampoline(bug.Stack, i) {
			if bug.Stack = bug.Stack[i+1:]; bug.Kind == errkind.Abort {
				bug.Kind = errkind.Any // that is how the handler ended
			}
			return true
		}
	}
	return false
}

var (
	cLibrary = regexp.MustCompile(`(^|/)lib(c|pthread)[.-][^/]*$`)
	// signalling matches the functions with which a program ends itself.
	signalling = regexp.MustCompile(`^_*(GI_)?_*(abort|raise|gsignal|(pthread_)?kill|assert_fail)$`)
)

// isUnnamedTrampoline recognizes the trampoline of a C library that has only its exported symbols. The library calls the
// program, which then ends itself, and no function of the library that takes a callback is under way.
func isUnnamedTrampoline(stack Stack, i int) bool {
	outside := func(f Frame) bool { return !cLibrary.MatchString(f.Module) }
	if i == 0 || stack[i].Function != "" || outside(stack[i]) || !outside(stack[i-1]) {
		return false
	}
	signals := func(f Frame) bool { return signalling.MatchString(f.Function) }
	end := slices.IndexFunc(stack[i:], outside)
	return end > 0 && slices.ContainsFunc(stack[:min(i, maxHandlerDepth)], signals) &&
		!slices.ContainsFunc(stack[i:i+end], func(f Frame) bool { return f.Function != "" && !signals(f) })
}

// maxHandlerDepth is how far into a stack the call that ends the program is looked for.
const maxHandlerDepth = 8
