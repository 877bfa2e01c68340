package intake

import (
	"regexp"
	"strings"

	"symfuzz/internal/errkind"
)

// Mentions is what may be a place in a text of unknown layout. Only the program can tell which of them are.
type Mentions struct {
	// Places are in the order of the text, each with a function or with a file and a line.
	Places []Mention
	// Bug has the kind that the text speaks of, and no stack.
	Bug Bug
	// Unknown says why the text is in no known format. It is nil if the text may be a list.
	Unknown error
}

// Mention is a possible place, and the line of the text that has it.
type Mention struct {
	Frame
	Row int
	// InStack says that the row looks like a frame, and not like a sentence.
	InStack bool
}

// maxUnknown is the longest text of unknown layout that is searched. A longer one would mention too much to go by.
const maxUnknown = 1 << 20

var (
	// mention matches a source file with its line, as tools, people and a repository's web pages write it, or else a name.
	mention = regexp.MustCompile(`([\w./\\+-]*\w\.(?:c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|rs|y|l))(?::|\(|#L|"?,? line | @ )(\d+)|` +
		`\b[A-Za-z_]\w*(?:::~?\w+)*`)
	// oneWord matches a name that could be a word of the text.
	oneWord   = regexp.MustCompile(`^[A-Za-z][a-z]*$|^[A-Z]+$`)
	numbered  = regexp.MustCompile(`0x[0-9a-fA-F]+|^\W*\d+\W`)
	codeStart = regexp.MustCompile("(`|!|\\bfunction )$")
	codeEnd   = regexp.MustCompile("^( ?\\(\\)|[(+`])")
)

// spokenKinds has how people and other tools name errors.
var spokenKinds = []wordedKind{
	{regexp.MustCompile(`(?i)double.free`), errkind.DoubleFree},
	{regexp.MustCompile(`(?i)use.after.free`), errkind.UseAfterFree},
	{regexp.MustCompile(`(?i)divi(de|sion).by.zero`), errkind.Division},
	{regexp.MustCompile(`\bpanicked\b`), errkind.Panic},
	{regexp.MustCompile(`(?i)null.(pointer.)?deref|segfault|access.violation|buffer.over(flow|read|run)|\bsignal:? 11\b`), errkind.BadAccess},
}

// spokenOf returns a bug, without a stack, of the kind that the start of a text speaks of.
func spokenOf(lines []string) Bug {
	bug := signalled(lines)
	if text := strings.Join(lines, "\n"); bug.Kind == errkind.Any {
		bug.Kind = kindByWords(spokenKinds, text[:min(len(text), maxUnknown)])
	}
	return bug
}

// readMentions collects the names and the source lines in a text, or returns nil if it has none.
func readMentions(lines []string, unknown error) *Mentions {
	if len(strings.Join(lines, "\n")) > maxUnknown {
		return nil
	}
	found := &Mentions{Bug: spokenOf(lines), Unknown: unknown}
	found.Bug.Title = "the text"
	for row, line := range lines {
		line = rustHash.ReplaceAllString(line, "")
		matches := mention.FindAllStringSubmatchIndex(line, -1)
		inStack := isStackRow(line, matches)
		for _, m := range matches {
			name, before, after := line[m[0]:m[1]], line[max(m[0]-len(" function "), 0):m[0]], line[m[1]:]
			switch {
			case m[2] >= 0:
				if number := decimal(line[m[4]:m[5]]); number > 0 {
					found.Places = append(found.Places, Mention{Frame{File: line[m[2]:m[3]], Line: number}, row, inStack})
				}
			case strings.HasSuffix(before, "/") || strings.HasPrefix(after, "/") || isExtension(after): // part of a path
			case !oneWord.MatchString(name) || inStack || codeStart.MatchString(before) || codeEnd.MatchString(after):
				found.Places = append(found.Places, Mention{Frame{Function: name}, row, inStack})
			}
		}
	}
	if found.Places == nil {
		return nil
	}
	return found
}

// isStackRow tells a line of a stack from a sentence: it has a number or a source line, and few plain words.
func isStackRow(line string, matches [][]int) bool {
	const mostWords = 4
	words, hasSource := 0, false
	for _, m := range matches {
		if hasSource = hasSource || m[2] >= 0; oneWord.MatchString(line[m[0]:m[1]]) {
			words++
		}
	}
	return words <= mostWords && (hasSource || numbered.MatchString(line))
}

func isExtension(text string) bool {
	return len(text) > 1 && text[0] == '.' && 'a' <= text[1] && text[1] <= 'z'
}
