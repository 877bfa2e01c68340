package intake

import (
	"regexp"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
)

// reader finds the bugs that a text gives in one layout. It may return notes without bugs, to say what is missing.
type reader func(lines []string) *Document

// crashReaders are tried in order, those that tell most first: a debugger may have been run on a
// checker, and a message often stands above the stack that it belongs to.
var crashReaders = []reader{
	readSanitizer, readValgrindXML, readValgrind, readTombstone, readGDB, readLLDB, readGEF, readPwndbg, readCoredump,
	readAppleJSON, readAppleText, readWindows, readExcerpt, readClusterFuzz, readPanics, readAssertions, readGDBStop,
}

// readReports reads the crashes in lines that undoPasting has given.
func readReports(lines []string) *Document {
	var notes []string
	for _, read := range crashReaders {
		doc := read(lines)
		if doc.Bugs != nil {
			complete(doc, lines)
			return doc
		}
		notes = append(notes, doc.Notes...)
	}
	return &Document{Notes: notes}
}

var (
	// remark matches an arrow that someone has pointed at a frame, with their words.
	remark = regexp.MustCompile(`\s+(<-+|<==+|←)(\s.*)?$`)
	// link matches what a tracker makes of a frame's number or a line's when text is copied from one of its pages.
	link = regexp.MustCompile(`\[([^][]*)\]\(https?://[^)\s]*\)`)
	// escapedLines matches a trace in a JSON string.
	escapedLines = regexp.MustCompile(`\\n\s*#[01] |(?i:Crash state:)\\n`)
	// padded matches the start of a line that follows blanks in the place of a line break, as some terminals copy it.
	padded = regexp.MustCompile(`(\S) {16,}(#\d+ +0x|==\d+==|(?:READ|WRITE) of size|freed by|(?:previously )?allocated by|SUMMARY:)`)
	// Syslog writes control characters in octal.
	unfoldSyslog = strings.NewReplacer("#012", "\n", "#011", "\t", "#015", "")
	unfoldJSON   = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "", `\"`, `"`, `\\`, `\`)
)

// undoPasting gives the lines as the tool printed them.
func undoPasting(lines []string) []string {
	plain := make([]string, 0, len(lines))
	for _, line := range lines {
		if strings.Contains(line, "<-") || strings.Contains(line, "<==") || strings.Contains(line, "←") {
			line = remark.ReplaceAllString(line, "")
		}
		if strings.Contains(line, "](http") {
			line = link.ReplaceAllString(line, "$1")
		}
		switch {
		case strings.Count(line, "#012") > 1:
			plain = append(plain, strings.Split(unfoldSyslog.Replace(line), "\n")...)
		case strings.Contains(line, `\n`) && escapedLines.MatchString(line):
			plain = append(plain, strings.Split(unfoldJSON.Replace(line), "\n")...)
		case strings.Contains(line, "                "):
			plain = append(plain, strings.Split(padded.ReplaceAllString(line, "$1\n$2"), "\n")...)
		default:
			plain = append(plain, line)
		}
	}
	return plain
}

// complete adds to each bug what holds for every layout: the fault below a crash handler, and why the program aborted.
func complete(doc *Document, lines []string) {
	messages := slices.Concat(readPanics(lines).Bugs, readAssertions(lines).Bugs)
	messages = messages[:min(len(messages), maxMessages)]
	complaint := allocatorKind(lines)
	for i := range doc.Bugs {
		bug := &doc.Bugs[i]
		if leaveHandler(bug) {
			doc.note("the stack passes through a signal handler; aiming at the code that it interrupted")
		}
		if bug.Kind == errkind.Any && slices.ContainsFunc(bug.Stack, aborts) {
			bug.Kind = errkind.Abort
		}
		switch {
		case bug.Kind != errkind.Any && bug.Kind != errkind.Abort && bug.Kind != errkind.Trap:
		case complaint != errkind.Any && bug.Kind != errkind.Trap:
			bug.Kind = complaint
		default:
			addMessage(bug, messages)
		}
	}
}

var aborting = regexp.MustCompile(`^(_*(GI_)?_*(abort|assert_fail|assert_rtn)|__cxa_throw)$`)

func aborts(f Frame) bool { return aborting.MatchString(f.Function) }

// maxMessages bounds the assertions and panics that each stack is compared with.
const maxMessages = 64

// addMessage joins a stack with the assertion or the panic that the program printed before it.
// A message is exact about the line even where the stack has none, or lacks the function because it was inlined.
func addMessage(bug *Bug, messages []Bug) {
	for _, m := range messages {
		if i := slices.IndexFunc(bug.Stack, m.Stack[0].describes); i >= 0 {
			bug.Kind, bug.Condition = m.Kind, m.Condition
			if f := &bug.Stack[i]; f.Line == 0 {
				f.File, f.Line = m.Stack[0].File, m.Stack[0].Line
			}
			return
		}
	}
	if len(messages) == 1 && bug.Kind != errkind.Any {
		m, at := messages[0], 0
		for i, f := range bug.Stack {
			if aborts(f) {
				at = i + 1
			}
		}
		bug.Kind, bug.Condition, bug.Within, bug.Stack = m.Kind, m.Condition, m.Within, slices.Insert(bug.Stack, at, m.Stack[0])
	}
}

// describes reports whether the place that a message gives is that of a frame.
func (f Frame) describes(frame Frame) bool {
	name := identifierOf(frame.Function)
	return sameLine(f, frame) || name != "" && name == identifierOf(f.Function)
}

// identifierOf gives the last word before a function's parameters, on which every spelling of its name agrees.
func identifierOf(function string) string {
	name, _, _ := strings.Cut(strings.ReplaceAll(function, "(anonymous namespace)", ""), "(")
	return name[strings.LastIndexAny(name, ": *&")+1:]
}

// heapComplaint matches what the allocators of glibc, Android and macOS print before they abort.
var heapComplaint = regexp.MustCompile(`\b(malloc|free|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or corruption|` +
	`corrupted (size vs|double-linked)|\bsysmalloc\b|Scudo ERROR|malloc: (\*\*\* error for object|Heap corruption|Incorrect checksum)`)

// allocatorKind tells from the allocator's message why it aborted, or returns Any if there is none.
func allocatorKind(lines []string) errkind.Kind {
	for _, line := range lines {
		switch {
		case !containsAny(line, "(): ", "corrupt", "sysmalloc", "Scudo", "malloc: "):
		case strings.Contains(line, "double free detected"):
			return errkind.DoubleFree
		case heapComplaint.MatchString(line):
			return errkind.HeapCorruption
		}
	}
	return errkind.Any
}
