package intake

import (
	"html"
	"regexp"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
)

// This file has what the debuggers and the systems' crash logs share: a signal, and a stack for each thread.

// debuggerBase is where Linux loads a position-independent program on x86-64 when a debugger has turned randomization off.
const debuggerBase = 0x555555554000

// debuggerFrame makes a frame of a function at an address, which is a return address in all but the innermost.
func debuggerFrame(number, addr, function string) Frame {
	f := Frame{Addr: hex(addr), Function: plainFunction(function)}
	if decimal(number) > 0 && f.Addr > 0 {
		f.Addr--
	}
	if f.Addr > debuggerBase {
		f.Offset = f.Addr - debuggerBase
	}
	return f
}

var (
	symbolOffset = regexp.MustCompile(`\s*\+\s*(0x[0-9a-fA-F]+|\d+)$`)
	// arguments matches where a debugger's list of them opens: it is empty, elided, or starts with a name.
	arguments = regexp.MustCompile(`\((\)|\.\.\.\)|[\w#@]*=)`)
	// rustHash matches what tells apart Rust's crates and functions of one name, and differs from build to build.
	rustHash = regexp.MustCompile(`::h[0-9a-f]{16}\b|\[[0-9a-f]{12,16}\]`)
	unnamed  = []string{"??", "???", "n/a", "None", "<null>", "<unknown>", "(<unknown module>)", "UnknownInlinedFun"}
)

// plainFunction drops what tools and web pages add to a function's name, and gives "" for their ways of saying that it has none.
func plainFunction(name string) string {
	name = rustHash.ReplaceAllString(symbolOffset.ReplaceAllString(html.UnescapeString(trimmed(name)), ""), "")
	if slices.Contains(unnamed, name) || strings.HasPrefix(name, "___lldb_unnamed_symbol") {
		return ""
	}
	name, _, _ = strings.Cut(name, "@") // a symbol's version, or a stub
	return name
}

// beforeArguments cuts a debugger's list of arguments off a function.
func beforeArguments(text string) string {
	for _, at := range arguments.FindAllStringIndex(text, -1) {
		if !strings.HasSuffix(text[:at[0]], "operator") && !strings.HasPrefix(text[at[1]:], "::") {
			return text[:at[0]]
		}
	}
	return text
}

// thread is one of the stacks that a tool lists.
type thread struct {
	Stack
	faulted bool // the tool says so
}

// threads collects stacks from their frames.
type threads struct {
	all     []thread
	faulted bool // of the stack that comes next
}

func (t *threads) add(number string, f Frame) {
	if decimal(number) == 0 || t.all == nil {
		t.all, t.faulted = append(t.all, thread{faulted: t.faulted}), false
	}
	last := &t.all[len(t.all)-1]
	last.Stack = append(last.Stack, f)
}

// waiting matches the functions in which a thread is blocked, and so cannot have faulted.
var waiting = regexp.MustCompile(`futex|wait|sleep|poll|select|pause|accept|recv|join|^(__GI_|__libc_|_)*read$|^_*(internal_)?syscall`)

// suspicion ranks a thread by the signs that it is the one that failed.
func (t thread) suspicion() int {
	switch {
	case slices.ContainsFunc(t.Stack, isTrampoline), slices.ContainsFunc(t.Stack, aborts):
		return 3 // a debugger that is attached afterwards makes any thread the current one
	case t.faulted:
		return 2
	case !waiting.MatchString(t.Stack[0].Function):
		return 1
	}
	return 0
}

// document makes a bug of the thread that failed. A debugger prints the faulting frame
// alone when it stops, so of the stacks that start at one place the longest counts.
func (t *threads) document(lines []string) *Document {
	if t.all == nil {
		return &Document{}
	}
	best, rank, guessed := t.all[0], t.all[0].suspicion(), false
	for _, other := range t.all[1:] {
		switch suspicion, same := other.suspicion(), other.Stack[0] == best.Stack[0]; {
		case suspicion > rank:
			best, rank, guessed = other, suspicion, false
		case same && len(other.Stack) > len(best.Stack):
			best = other
		case suspicion == rank && !same:
			guessed = true
		}
	}
	bug := signalled(lines)
	bug.Stack = best.Stack
	doc := &Document{Bugs: []Bug{bug}}
	if guessed {
		doc.note("the backtrace has several stacks; taking the one at " + quote(bug.Stack[0].String()) + ". To choose another, paste it alone")
	}
	return doc
}

var (
	// signalName matches the signal as GDB and its extensions, LLDB, systemd, Android and Apple give it.
	signalName = regexp.MustCompile(`(?:signal|[Rr]eason:) SIG([A-Z]+)|[Ss]ignal:? +\d+ \((?:SIG)?([A-Z]+)\)|EXC_\w+ \(SIG([A-Z]+)\)`)
	// signalWords has what shells and macOS say in the place of a signal's name.
	signalWords = [][2]string{
		{"Segmentation fault", "SEGV"}, {"EXC_BAD_ACCESS", "SEGV"}, {"Bus error", "BUS"}, {"Aborted", "ABRT"}, {"Abort trap", "ABRT"},
		{"Floating point exception", "FPE"}, {"EXC_ARITHMETIC", "FPE"}, {"Illegal instruction", "ILL"}, {"EXC_BAD_INSTRUCTION", "ILL"},
	}
)

// signalled returns a bug, without a stack, for the signal that a text tells of. A fault
// counts before an abort, with which a handler may have ended, and that before an interruption.
func signalled(lines []string) Bug {
	var signals, inWords []string
	for _, line := range lines {
		if containsAny(line, "SIG", "Signal:") {
			if m := signalName.FindStringSubmatch(line); m != nil {
				signals = append(signals, m[1]+m[2]+m[3])
			}
		}
		for _, w := range signalWords {
			if strings.Contains(line, w[0]) {
				inWords = append(inWords, w[1])
			}
		}
	}
	for _, found := range [][]string{signals, inWords} {
		for _, group := range [][]string{{"SEGV", "BUS", "FPE", "ILL"}, {"ABRT"}, {"TRAP"}} {
			if i := slices.IndexFunc(found, func(name string) bool { return slices.Contains(group, name) }); i >= 0 {
				return Bug{Title: "SIG" + found[i], Kind: signalKinds[found[i]]}
			}
		}
	}
	if slices.Contains(signals, "INT") {
		return Bug{Title: "a run that had to be interrupted", Kind: errkind.Timeout}
	}
	return Bug{Title: "backtrace"}
}
