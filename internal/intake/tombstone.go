package intake

import (
	"regexp"
	"strings"

	"symfuzz/internal/errkind"
)

var (
	tombstoneFrame = mark(" pc ", `#(\d+) +pc (?:0x)?[0-9a-f]+ +(\S+)(?: \(offset 0x[0-9a-f]+\))?(.*)`)
	// The causes come from the debugger daemon itself, from GWP-ASan, and from memory tagging.
	tombstoneCauses = []wordedKind{
		{regexp.MustCompile(`Use After Free`), errkind.UseAfterFree},
		{regexp.MustCompile(`Double Free`), errkind.DoubleFree},
		{regexp.MustCompile(`Invalid \(Wild\) Free`), errkind.BadFree},
		{regexp.MustCompile(`Buffer (Over|Under)flow`), errkind.HeapOverflow},
		{regexp.MustCompile(`stack overflow`), errkind.StackExhaustion},
	}
)

// readTombstone reads Android's account of a crash. Its addresses are those of another system, and are dropped.
func readTombstone(lines []string) *Document {
	var crashed, alloc, freed Stack
	stack, cause := &crashed, errkind.Any
	for _, line := range lines {
		if strings.Contains(line, "--- --- ---") && crashed != nil {
			break // the other threads follow
		}
		switch m := tombstoneFrame.find(line); {
		case m != nil && decimal(m[1]) == 0 && stack != nil && *stack != nil:
			stack = nil
		case m != nil && stack != nil:
			symbol := strings.TrimSpace(buildID.ReplaceAllString(trimmed(m[3]), ""))
			symbol = strings.TrimSuffix(strings.TrimPrefix(symbol, "("), ")")
			*stack = append(*stack, Frame{Function: plainFunction(symbol), Module: m[2]})
		case strings.Contains(line, "deallocated by thread"):
			stack = &freed
		case strings.Contains(line, "allocated by thread"):
			stack = &alloc
		case strings.Contains(line, "Cause: ") && cause == errkind.Any:
			cause = kindByWords(tombstoneCauses, line)
		}
	}
	if crashed == nil {
		return &Document{}
	}
	bug := signalled(lines)
	if bug.Stack = crashed; cause != errkind.Any {
		bug.Title, bug.Kind = string(cause), cause
	}
	return &Document{Bugs: []Bug{withHistory(bug, alloc, freed)}}
}
