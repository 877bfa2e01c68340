package intake

import (
	"cmp"
	"regexp"
	"strings"
)

// gdbBase is where Linux loads a position-independent program on x86-64 when GDB has turned randomization off.
const gdbBase = 0x555555554000

var (
	gdbSignal = mark("signal SIG", `(?:received|terminated with) signal SIG(\w+)`)
	gdbThread = mark("Thread ", `Thread \d+ \(.*\):`)
	// heapComplaint matches what glibc's allocator prints before it aborts.
	heapComplaint = regexp.MustCompile(`\b(malloc|free|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or corruption|corrupted (size vs|double-linked)|\bsysmalloc\b`)
	// The function ends at the first " (" that opens its arguments: none, elided, or with a name.
	gdbFrame = mark("#", `#(\d+)\s+(?:0x([0-9a-f]+) in )?([^\s\d].*?) \((?:\)|\.\.\.\)|[\w#@]+=|\s*$)(.*)`)
	gdbPlace = regexp.MustCompile(`^(?:.*[\s)])?(?:at (\S[^"]*):(\d+)|from (\S+))[\s` + "`" + `]*$`)
)

// maxWrapped is how many lines GDB may have broken a frame into, to fit the terminal.
const maxWrapped = 8

// readGDB reads the backtrace of the thread that got the signal.
func readGDB(lines []string) *Document {
	bug := Bug{Title: "backtrace"}
	var stacks []Stack
	allThreads := false
	for i, line := range lines {
		if m := gdbSignal.find(line); m != nil && stacks == nil {
			bug.Title, bug.Kind = "SIG"+m[1], signalKinds[m[1]]
		}
		allThreads = allThreads || gdbThread.find(line) != nil
		m := gdbFrame.find(line)
		if m == nil {
			continue
		}
		if m[1] == "0" || stacks == nil {
			stacks = append(stacks, nil)
		}
		last := &stacks[len(stacks)-1]
		*last = append(*last, parseGDBFrame(m, lines[i+1:min(i+maxWrapped, len(lines))]))
	}
	if stacks == nil {
		return &Document{}
	}
	bug.Stack = faultingStack(stacks)
	if bug.Kind == Abort || bug.Kind == Any {
		bug.Kind = cmp.Or(allocatorKind(lines), bug.Kind)
	}
	doc := &Document{Bugs: []Bug{bug}}
	if allThreads && len(stacks) > 1 {
		doc.note("the backtrace has several threads; taking the one at " + quote(bug.Stack[0].String()) + ". To choose another, paste it alone")
	}
	return doc
}

// allocatorKind tells from the allocator's message why it aborted, or returns Any if there is none.
func allocatorKind(lines []string) Kind {
	for _, line := range lines {
		switch {
		case !strings.Contains(line, "(): ") && !strings.Contains(line, "corrupt") && !strings.Contains(line, "sysmalloc"):
		case strings.Contains(line, "double free detected"):
			return DoubleFree
		case heapComplaint.MatchString(line):
			return HeapCorruption
		}
	}
	return Any
}

// waiting matches the functions in which a thread is blocked, and so cannot have faulted.
var waiting = regexp.MustCompile(`futex|wait|sleep|poll|select|pause|accept|recv|^(__GI_|__libc_|_)*read$|^_*(internal_)?syscall`)

// faultingStack takes the longest of the stacks that start where the first running one does. On loading
// a core file, GDB prints the faulting frame alone; after that, threads come in no useful order.
func faultingStack(stacks []Stack) Stack {
	best := stacks[0]
	for _, s := range stacks[1:] {
		if s[0] == best[0] && len(s) > len(best) || waiting.MatchString(best[0].Function) && !waiting.MatchString(s[0].Function) {
			best = s
		}
	}
	return best
}

func parseGDBFrame(m, following []string) Frame {
	f := Frame{Addr: hex(m[2]), Function: strings.TrimSuffix(m[3], "@plt")}
	if f.Function == "??" {
		f.Function = ""
	}
	if m[1] != "0" && f.Addr > 0 {
		f.Addr-- // a return address
	}
	place := gdbPlace.FindStringSubmatch(m[4])
	for _, line := range following {
		if place != nil || gdbFrame.find(line) != nil {
			break
		}
		place = gdbPlace.FindStringSubmatch(line)
	}
	if place != nil {
		f.File, f.Line, f.Module = place[1], decimal(place[2]), place[3]
	}
	if f.Module == "" && f.Addr > gdbBase {
		f.Offset = f.Addr - gdbBase
	}
	return f
}
