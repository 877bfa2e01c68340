package intake

import (
	"regexp"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
)

// wordedKind is a kind, and the words that a tool may use for it.
type wordedKind struct {
	words *regexp.Regexp
	kind  errkind.Kind
}

// kindByWords returns the first kind whose words a text has, or Any.
func kindByWords(kinds []wordedKind, text string) errkind.Kind {
	if i := slices.IndexFunc(kinds, func(k wordedKind) bool { return k.words.MatchString(text) }); i >= 0 {
		return kinds[i].kind
	}
	return errkind.Any
}

// warningKinds go by the words in a rule's id and its message.
var warningKinds = []wordedKind{
	{regexp.MustCompile(`(?i)double.{0,4}free|free released`), errkind.DoubleFree},
	{regexp.MustCompile(`(?i)used?.after.{1,4}free|after it is (freed|deallocated)`), errkind.UseAfterFree},
	{regexp.MustCompile(`(?i)divi(de|sion).?(by)?.?zero|div-by-zero`), errkind.Division},
	{regexp.MustCompile(`(?i)null.?(pointer.)?(dereference|argument)`), errkind.NullDereference},
	{regexp.MustCompile(`(?i)\bleak\b`), errkind.Leak},
	{regexp.MustCompile(`(?i)\bdeadcode\.|\b(W)?unused-|^(style|performance|portability|information) `), errkind.Unchecked},
}

// prediction makes a bug of an analyzer's warning. The words are its message with the rule's id.
func prediction(title, words string, stack Stack) Bug {
	bug := Bug{Title: title, Kind: kindByWords(warningKinds, words), Stack: stack, Predicted: true}
	// An analyzer blames the call that passes a bad pointer on.
	bug.Within = bug.Kind == errkind.UseAfterFree || bug.Kind == errkind.DoubleFree || bug.Kind == errkind.NullDereference
	return bug
}

var (
	severities = []string{"warning", "error", "note", "style", "performance", "portability", "information"}
	severity   = "(" + strings.Join(severities, "|") + ")"
	// diagnostic matches the form that gcc, clang, clang-tidy and cppcheck share, and cppcheck's older one.
	diagnostic = regexp.MustCompile(`((?:[A-Za-z]:)?[^\s:[]+):(\d+)(?:(?::\d+)?: ` + severity + `:|\]: \(` + severity + `[^)]*\)) (.*)`)
	// inFunction matches gcc's title for the warnings that follow, and its lines for the callers that the function is inlined into.
	inFunction = regexp.MustCompile(`(?:In [a-z ]*(?:function|structor)|(inlined from)) ['‘](.*)['’](?: at (\S+?):(\d+))?`)
	// heapEvent matches the notes that say where an object was allocated or freed.
	heapEvent = regexp.MustCompile(`(?i)\b(allocated|released|freed|deallocated)\b|(call to|first) ['‘]free['’] here`)
)

// readWarnings reads the diagnostics of compilers and analyzers.
func readWarnings(lines []string) *Document {
	doc := &Document{}
	var callers Stack
	for _, line := range lines {
		if containsAny(line, "In ", "inlined from") {
			if m := inFunction.FindStringSubmatch(line); m != nil && m[1] == "" {
				callers = nil
			} else if m != nil && m[3] != "" {
				callers = append(callers, Frame{Function: m[2], File: m[3], Line: decimal(m[4])})
			}
		}
		if !strings.Contains(line, ": ") || !containsAny(line, severities...) {
			continue
		}
		m := diagnostic.FindStringSubmatch(line)
		if m == nil || decimal(m[2]) == 0 {
			continue
		}
		at, level, message := Frame{File: m[1], Line: decimal(m[2])}, m[3]+m[4], trimmed(m[5])
		if level != "note" {
			doc.Bugs, callers = append(doc.Bugs, prediction(message, level+" "+message, append(Stack{at}, callers...))), nil
		} else if doc.Bugs != nil {
			addNote(&doc.Bugs[len(doc.Bugs)-1], at, message)
		}
	}
	return doc
}

func addNote(bug *Bug, at Frame, message string) {
	switch {
	case strings.HasPrefix(message, "in expansion of macro"):
		bug.Stack[0] = at // the code counts for the line that uses the macro
	case (bug.Kind == errkind.UseAfterFree || bug.Kind == errkind.DoubleFree) && heapEvent.MatchString(message) && !strings.HasPrefix(bug.Title, message) &&
		!passage.MatchString(message):
		bug.Before = append(bug.Before, Stack{at})
	}
}
