package intake

import (
	"path"
	"regexp"
	"strings"
)

// The patterns for reports are not anchored at the start of the line, so no margin gets in their way.
var (
	sanitizerError = mark("Sanitizer", `(?:ERROR|WARNING): (\w+)Sanitizer:? (?:attempting )?([\w-]+)(.*)`)
	runtimeError   = mark(": runtime error: ", `(?:(\S+?):(\d+)(?::\d+)?|\S+): runtime error: (.*)`)
	summary        = mark("SUMMARY: ", `SUMMARY: \w+Sanitizer: ([\w-]+) (?:(\S+?):(\d+)(?::\d+)? in (.*))?`)
	sanitizerFrame = mark("0x", `#(\d+)\s+0x([0-9a-fA-F]+)\s+(?:in\s+)?(.*)`)

	faultAddress = regexp.MustCompile(`unknown address (?:0x)?([0-9a-f]+)`)
	buildID      = regexp.MustCompile(`\s*\(BuildId: ([0-9a-f]+)\)$`)
	moduleOffset = regexp.MustCompile(`\s*\(([^()]+)\+0x([0-9a-f]+)\)$`)
	// A path may hold spaces, and so may a function, so the path is taken to start at the first word that looks absolute.
	absoluteSource = regexp.MustCompile(`^(?:(.*?)\s+)??((?:/|[A-Za-z]:\\).*?)(?::(\d+)(?::\d+)?)?$`)
	relativeSource = regexp.MustCompile(`^(?:(.*)\s+)?(\S+?):(\d+)(?::\d+)?$`)
	sourceOnly     = regexp.MustCompile(`^(.*)\s+(\S+\.\w+)$`)
)

var sanitizerKinds = map[string]Kind{
	"heap-buffer-overflow": HeapOverflow, "heap-use-after-free": UseAfterFree,
	"double-free": DoubleFree, "free": BadFree, "bad-free": BadFree, "stack-overflow": StackExhaustion,
	"stack-buffer-overflow": StackOverwrite, "stack-buffer-underflow": StackOverwrite, "dynamic-stack-buffer-overflow": StackOverwrite,
	"global-buffer-overflow": BadAccess, "unknown-crash": BadAccess, "negative-size-param": BadAccess,
}

// sanitizerLog is the state of reading the reports of AddressSanitizer, UBSan and their relatives.
type sanitizerLog struct {
	Document
	bug          *Bug
	alloc, freed Stack
	stack        *Stack // that frames are added to, or nil
}

func readSanitizer(lines []string) *Document {
	var log sanitizerLog
	for _, line := range lines {
		log.read(line)
	}
	log.finish()
	return &log.Document
}

// readExcerpt reads what is left of a sanitizer's report that was pasted without its first line: stacks, the summary, or both.
func readExcerpt(lines []string) *Document {
	var log sanitizerLog
	log.start(Bug{Title: "stack trace"})
	for _, line := range lines {
		if m := summary.find(line); m != nil && log.bug.Kind == Any {
			log.bug.Title, log.bug.Kind = m[1], sanitizerKind(m[1], "")
			if log.bug.Stack == nil && m[2] != "" {
				log.bug.Stack = Stack{{File: m[2], Line: decimal(m[3]), Function: strings.Trim(m[4], " \t`")}}
			}
		}
		log.read(line)
	}
	if log.bug.Stack == nil {
		return &Document{}
	}
	log.finish()
	return &log.Document
}

func (l *sanitizerLog) read(line string) {
	if m := sanitizerError.find(line); m != nil && m[2] != "failed" { // a failed malloc that returns null is no error
		title := m[2]
		if m[1] == "Leak" {
			title = "memory leak"
		}
		l.start(Bug{Title: title, Kind: sanitizerKind(m[2], m[3])})
		return
	}
	if m := runtimeError.find(line); m != nil {
		l.start(Bug{Title: strings.TrimSpace(m[3]), Kind: undefinedKind(m[3])})
		if m[1] != "" {
			l.bug.Stack = Stack{{File: m[1], Line: decimal(m[2])}} // a stack is printed only on request
		}
		return
	}
	switch m := sanitizerFrame.find(line); {
	case l.bug == nil:
	case m != nil && l.stack != nil:
		l.addFrame(m[1] == "0", parseSanitizerFrame(hex(m[2]), m[3]))
	case strings.Contains(line, "freed by thread"):
		l.stack = &l.freed
	case strings.Contains(line, "allocated by thread"):
		l.stack = &l.alloc
	case strings.Contains(line, "caused by a dereference of a high value"):
		l.bug.Kind = BadAccess // the CPU does not give such an address, and the report shows 0
	case strings.Contains(line, "SUMMARY: "):
		// Some first lines are prose, and only the summary names the error.
		if m := summary.find(line); m != nil && l.bug.Kind == Unchecked && !strings.ContainsAny(l.bug.Title, " -") {
			l.bug.Title = m[1]
		}
		l.stack = nil
	}
}

func (l *sanitizerLog) addFrame(first bool, f Frame) {
	switch {
	case !first || len(*l.stack) == 0:
		*l.stack = append(*l.stack, f)
	case (*l.stack)[0].Addr != 0:
		l.stack = nil // another stack: the frame that holds a variable, or where a thread was created
	case f.Line == 0:
		(*l.stack)[0].Addr, (*l.stack)[0].Function = f.Addr, f.Function // UBSan knows the line even without symbols
	default:
		*l.stack = Stack{f}
	}
}

func (l *sanitizerLog) start(bug Bug) {
	l.finish()
	l.bug, l.alloc, l.freed = &bug, nil, nil
	l.stack = &bug.Stack
}

func (l *sanitizerLog) finish() {
	switch {
	case l.bug == nil:
	case l.bug.Stack == nil:
		l.note("the report of " + quote(l.bug.Title) + " has no stack; paste it whole")
	default:
		// UBSan warns of an operation, lets it run, and then reports the signal with a stack.
		if n := len(l.Bugs); n > 0 && sameLine(l.Bugs[n-1].Stack[0], l.bug.Stack[0]) &&
			(len(l.Bugs[n-1].Stack) == 1 || l.Bugs[n-1].Kind == Unchecked) {
			l.Bugs = l.Bugs[:n-1]
		}
		l.Bugs = append(l.Bugs, withHistory(*l.bug, l.alloc, l.freed))
	}
}

func sameLine(a, b Frame) bool {
	return a.Line > 0 && a.Line == b.Line && path.Base(a.File) == path.Base(b.File)
}

// withHistory puts the allocation and the free before an error on freed memory. For an overflow they
// are left out, since the object that the tool names may be only the one that the access landed near.
func withHistory(bug Bug, alloc, freed Stack) Bug {
	for _, stack := range []Stack{alloc, freed} {
		if stack != nil && (bug.Kind == UseAfterFree || bug.Kind == DoubleFree || bug.Kind == Any && freed != nil) {
			bug.Before = append(bug.Before, stack)
		}
	}
	return bug
}

func sanitizerKind(name, rest string) Kind {
	if m := faultAddress.FindStringSubmatch(rest); name == "SEGV" && m != nil && hex(m[1]) < NullPage {
		return NullDereference
	}
	for _, kinds := range []map[string]Kind{sanitizerKinds, signalKinds} {
		if kind, ok := kinds[name]; ok {
			return kind
		}
	}
	return Unchecked
}

func undefinedKind(message string) Kind {
	has := func(text string) bool { return strings.Contains(message, text) }
	switch {
	case has("division by zero"), has("division of"):
		return Division
	case has("null pointer") && !has("offset"):
		return NullDereference
	case has("out of bounds"), has("insufficient space"):
		return BadAccess
	}
	return Unchecked
}

// parseSanitizerFrame reads a function and then a source line or a module and offset, any of which may be missing.
func parseSanitizerFrame(addr uint64, text string) Frame {
	f := Frame{Addr: addr}
	text = strings.TrimRight(text, " \t`")
	if m := buildID.FindStringSubmatch(text); m != nil {
		f.BuildID, text = m[1], strings.TrimSuffix(text, m[0])
	}
	f.Function = text
	if m := moduleOffset.FindStringSubmatch(text); m != nil {
		f.Function, f.Module, f.Offset = strings.TrimSuffix(text, m[0]), m[1], hex(m[2])
	} else if m := absoluteSource.FindStringSubmatch(text); m != nil {
		f.Function, f.File, f.Line = m[1], m[2], decimal(m[3])
	} else if m := relativeSource.FindStringSubmatch(text); m != nil {
		f.Function, f.File, f.Line = m[1], m[2], decimal(m[3])
	} else if m := sourceOnly.FindStringSubmatch(text); m != nil {
		f.Function, f.File = m[1], m[2]
	}
	if strings.HasPrefix(f.Function, "(<unknown") || f.Function == "??" || f.Function == "<null>" {
		f.Function = ""
	}
	return f
}
