package intake

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"symfuzz/internal/errkind"
)

// The patterns for reports are not anchored at the start of the line, so no margin gets in their way.
var (
	sanitizerError = regexp.MustCompile(`(?:ERROR|WARNING): (\w+Sanitizer|libFuzzer|SymFuzz):? (?:attempting )?([\w-]+)(.*)`)
	runtimeError   = mark(": runtime error: ", `(?:(\S+?):(\d+)(?::\d+)?|\S+): runtime error: (.*)`)
	leak           = mark("irect leak of ", `(Direct|Indirect) leak of \d+ byte`)
	summary        = mark("SUMMARY: ", `SUMMARY: \w+Sanitizer: ([\w-]+) (?:(\S+?):(\d+)(?::\d+)?(?: in (.*))?|\(.*\) in (.*))?`)
	sanitizerFrame = mark("0x", `#(\d+)\s+0x([0-9a-fA-F]+)\s+(?:in\s+)?(.*)`)
	// ThreadSanitizer's frames have no address.
	threadFrame = mark("#", `#(\d+) ()([^\s\d].* (?:<null>|\S+:\d+)(?: \(.*\))?)\s*$`)
	access      = mark(" of size ", `\b(READ|WRITE|[Rr]ead|[Ww]rite) of size \d+ at`)
	// cause matches HWASan's explanation of a tag mismatch.
	cause = mark("Cause: ", `Cause: ([\w-]+)`)

	faultAddress = regexp.MustCompile(`unknown address (?:0x)?([0-9a-f]+)`)
	buildID      = regexp.MustCompile(`\s*\(BuildId: ([0-9a-f]+)\)$`)
	// On macOS the architecture follows the module, and on Windows its folder may have brackets.
	moduleOffset = regexp.MustCompile(`\s*\(((?:[^()]|\(x86\))+?)(:(?:arm|x86|i386)\w*)?\+0x([0-9a-f]+)\)$`)
	// A path may hold spaces, and so may a function, so the path is taken to start at the first word that looks absolute.
	absoluteSource = regexp.MustCompile(`^(?:(.*?)\s+)??((?:/|[A-Za-z]:[\\/]).*?)(?::(\d+)(?::\d+)?)?$`)
	relativeSource = regexp.MustCompile(`^(?:(.*)\s+)?(\S+?):(\d+)(?::\d+)?$`)
	sourceOnly     = regexp.MustCompile(`^(.*)\s+(\S+\.\w+)$`)
	// sharedLibrary matches what ClusterFuzz gives in the place of a function with no symbol.
	sharedLibrary = regexp.MustCompile(`^\S+\.so(\.\d+)*$`)
	// studioLine matches a line and a column as Visual Studio likes them.
	studioLine = regexp.MustCompile(`(\.\w+)\((\d+)(?:,\d+)?\)$`)
)

// proseErrors has the errors whose first line gives no name, by the first word of that line.
var proseErrors = map[string]Bug{
	"free":      {Title: "bad-free", Kind: errkind.BadFree},
	"detected":  {Title: "memory leak", Kind: errkind.Leak},
	"data":      {Title: "data race", Kind: errkind.DataRace},
	"deadly":    {Title: "deadly signal", Kind: errkind.Any},
	"requested": {Title: "allocation-size-too-big", Kind: errkind.OutOfMemory},
	"allocator": {Title: "out-of-memory", Kind: errkind.OutOfMemory},
	"out":       {Title: "out-of-memory", Kind: errkind.OutOfMemory},
	"calloc":    {Title: "calloc-overflow", Kind: errkind.OutOfMemory},
}

// sanitizerLog is the state of reading the reports of the sanitizers and libFuzzer.
type sanitizerLog struct {
	Document
	bug          *Bug
	alloc, freed Stack
	stack        *Stack // that frames are added to, or nil
	threads      bool   // the report is ThreadSanitizer's
	leaked       bool   // a direct leak has been read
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
		if m := summary.find(trimEnd(line)); m != nil && log.bug.Kind == errkind.Any {
			log.bug.Title, log.bug.Kind = m[1], sanitizerBug(m[1], "").Kind
			if f := (Frame{File: m[2], Line: decimal(m[3]), Function: plainFunction(m[4] + m[5])}); log.bug.Stack == nil && f != (Frame{}) {
				log.bug.Stack = Stack{f}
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
	if l.readHeadline(line) || l.bug == nil {
		return
	}
	m := sanitizerFrame.find(line)
	if m == nil && l.threads {
		m = threadFrame.find(line)
	}
	switch {
	case m == nil:
		l.readDetail(line)
	case l.stack != nil:
		if l.stack == &l.bug.Stack && l.bug.Stack == nil {
			l.bug.Omitted = decimal(m[1])
		}
		l.addFrame(m[1] == "0", parseSanitizerFrame(hex(m[2]), m[3]))
	}
}

// readHeadline starts a bug, and reports whether the line is the first of one.
func (l *sanitizerLog) readHeadline(line string) bool {
	if containsAny(line, "Sanitizer", "libFuzzer: ", "SymFuzz: ") {
		if m := sanitizerError.FindStringSubmatch(line); m != nil && m[2] != "failed" { // a failed malloc that returns null is no error
			l.start(sanitizerBug(m[2], m[3]))
			l.threads = m[1] == "ThreadSanitizer"
			return true
		}
	}
	if m := runtimeError.find(line); m != nil {
		l.start(Bug{Title: strings.TrimSpace(m[3]), Kind: undefinedKind(m[3])})
		if m[1] != "" {
			l.bug.Stack = Stack{{File: m[1], Line: decimal(m[2])}} // a stack is printed only on request
		}
		return true
	}
	m := leak.find(line)
	switch {
	case m == nil:
		return false
	case m[1] == "Indirect" && l.leaked: // it goes when the object that points to it does
		l.stack = nil
		return true
	case l.bug != nil && l.bug.Kind == errkind.Leak && l.bug.Stack == nil:
		l.bug = nil // the title of all the leaks
	}
	l.start(proseErrors["detected"])
	l.leaked = m[1] == "Direct"
	return true
}

func (l *sanitizerLog) readDetail(line string) {
	if m := access.find(line); m != nil && l.bug.Stack == nil {
		l.bug.Access = accesses[m[1]]
	}
	switch m := cause.find(line); {
	case m != nil && l.bug.Title == "tag-mismatch": // the first is the likeliest
		l.bug.Title, l.bug.Kind = m[1], cmp.Or(namedKinds[m[1]], errkind.BadAccess)
	case strings.Contains(line, "freed by thread"), l.bug.Kind == errkind.UseAfterFree && strings.Contains(line, "Previous write of size"):
		l.stack = &l.freed
	case containsAny(line, "allocated by thread", "allocated by main thread", "previously allocated here"):
		l.stack = &l.alloc
	case strings.Contains(line, "caused by a dereference of a high value"):
		l.bug.Kind = errkind.BadAccess // the CPU does not give such an address, and the report shows 0
	case strings.Contains(line, "SUMMARY: "):
		// Some first lines are prose, and only the summary names the error.
		if m := summary.find(line); m != nil && l.bug.Kind == errkind.Unchecked && !strings.ContainsAny(l.bug.Title, " -") {
			l.bug.Title, l.bug.Kind = m[1], sanitizerBug(m[1], "").Kind
		}
		l.stack = nil
	}
}

func (l *sanitizerLog) addFrame(first bool, f Frame) {
	switch {
	case !first || len(*l.stack) == 0:
		*l.stack = append(*l.stack, f)
	case (*l.stack)[0].Addr != 0 || l.threads:
		l.stack = nil // another stack: the frame that holds a variable, or where a thread was created
	case f.Line == 0:
		(*l.stack)[0].Addr, (*l.stack)[0].Function = f.Addr, f.Function // UBSan knows the line even without symbols
	default:
		*l.stack = Stack{f}
	}
}

func (l *sanitizerLog) start(bug Bug) {
	l.finish()
	l.bug, l.alloc, l.freed, l.threads = &bug, nil, nil, false
	l.stack = &bug.Stack
}

func (l *sanitizerLog) finish() {
	switch {
	case l.bug == nil:
	case l.bug.Stack == nil:
		l.note("the report of " + quote(l.bug.Title) + " has no stack; paste it whole")
	default:
		// UBSan warns of an operation, lets it run, and then reports the signal with a stack.
		if n := len(l.Bugs); n > 0 && sameLine(l.Bugs[n-1].Stack[0], l.bug.Stack[0]) && l.bug.Kind != errkind.Leak &&
			(len(l.Bugs[n-1].Stack) == 1 || l.Bugs[n-1].Kind == errkind.Undefined) {
			l.Bugs = l.Bugs[:n-1]
		}
		l.Bugs = append(l.Bugs, withHistory(*l.bug, l.alloc, l.freed))
	}
}

func sameLine(a, b Frame) bool {
	return a.Line > 0 && a.Line == b.Line && path.Base(a.File) == path.Base(b.File)
}

// sanitizerBug gives the title and the kind, from an error's name and the rest of its line.
func sanitizerBug(name, rest string) Bug {
	if bug, ok := proseErrors[name]; ok {
		return bug
	}
	bug := Bug{Title: name, Kind: cmp.Or(namedKinds[strings.ToLower(name)], errkind.Unchecked)}
	if bug.Kind == errkind.Unchecked && errkind.IsUndefinedBehaviour(name) {
		bug.Kind = errkind.Undefined
	}
	// MemorySanitizer may object to an argument already, where the value is used only in the function called.
	bug.Within = bug.Kind == errkind.Uninitialized
	if m := faultAddress.FindStringSubmatch(rest); (name == "SEGV" || name == "access-violation") && m != nil && hex(m[1]) < errkind.NullPage {
		bug.Kind = errkind.NullDereference
	}
	return bug
}

func undefinedKind(message string) errkind.Kind {
	has := func(text string) bool { return strings.Contains(message, text) }
	switch {
	case has("division by zero"), has("division of"):
		return errkind.Division
	case has("null pointer") && !has("offset"):
		return errkind.NullDereference
	case has("out of bounds"), has("insufficient space"):
		return errkind.BadAccess
	}
	return errkind.Undefined
}

// parseSanitizerFrame reads a function, a source line, and a module with an offset, any of which may be missing.
func parseSanitizerFrame(addr uint64, text string) Frame {
	f := Frame{Addr: addr}
	text = trimmed(text)
	if m := buildID.FindStringSubmatch(text); m != nil {
		f.BuildID, text = m[1], strings.TrimSuffix(text, m[0])
	}
	if m := moduleOffset.FindStringSubmatch(text); m != nil {
		text, f.Module = strings.TrimSuffix(text, m[0]), m[1]
		if m[2] == "" {
			f.Offset = hex(m[3])
		} else {
			f.Addr = 0
		}
	}
	text = studioLine.ReplaceAllString(strings.TrimSuffix(text, " <null>"), "$1:$2")
	f.Function = text
	if sharedLibrary.MatchString(text) {
		f.Function, f.Module = "", text
	} else if m := absoluteSource.FindStringSubmatch(text); m != nil {
		f.Function, f.File, f.Line = m[1], m[2], decimal(m[3])
	} else if m := relativeSource.FindStringSubmatch(text); m != nil {
		f.Function, f.File, f.Line = m[1], m[2], decimal(m[3])
	} else if m := sourceOnly.FindStringSubmatch(text); m != nil {
		f.Function, f.File = m[1], m[2]
	}
	f.Function = plainFunction(f.Function)
	return f
}
