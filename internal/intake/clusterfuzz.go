package intake

import (
	"regexp"
	"strings"

	"symfuzz/internal/errkind"
)

var (
	crashType  = mark("Crash ", `Crash [Tt]ype:\**\s*([\w-]+)(?: (READ|WRITE|race))?`)
	crashState = mark("Crash ", `^(.*?)Crash [Ss]tate:\**(.*)`)
	// afterState matches the end of a code block, and the next field.
	afterState = regexp.MustCompile("^(```|['\"]$|[A-Z][\\w ]*:(\\s|$))")
)

// stateLines is how many lines a crash state has at most.
const stateLines = 3

// readClusterFuzz reads the crash type and state of OSS-Fuzz, OSV and ClusterFuzz. The state has
// the innermost functions, less those of the runtime, and for some types a message before them.
func readClusterFuzz(lines []string) *Document {
	doc, bug := &Document{}, Bug{Title: "crash state"}
	for i, line := range lines {
		if m := crashType.find(line); m != nil {
			bug = Bug{Title: m[1], Kind: namedKinds[strings.ToLower(m[1])]}
			if m[2] == "race" {
				bug.Title, bug.Kind = "data race", errkind.DataRace
			} else if bug.Kind != errkind.BadAccess && bug.Kind != errkind.NullDereference {
				bug.Access = accesses[m[2]] // of a fault, the direction may be that of the sanitizer's own check
			}
		}
		m := crashState.find(line)
		if m == nil {
			continue
		}
		state := stateOf(m[2], withoutMargin(lines[i+1:min(i+2+2*stateLines, len(lines))], m[1]))
		if bug.Kind == errkind.Assertion && len(state) > 0 {
			bug.Condition, state = state[0], state[1:]
		}
		for _, function := range state {
			bug.Stack = append(bug.Stack, Frame{Function: plainFunction(function)})
		}
		if len(state) == 0 || state[0] == "NULL" {
			doc.note("the crash state of " + quote(bug.Title) + " names no function; paste the stack trace from the detailed report")
		} else {
			doc.Bugs = append(doc.Bugs, bug)
		}
		bug = Bug{Title: "crash state"}
	}
	return doc
}

// stateOf takes the state from the lines below its title. A mail or a web page may have joined them
// to that line, and YAML in quotation marks has a blank line for each line end.
func stateOf(rest string, following []string) (state []string) {
	if joined := strings.Fields(trimmed(rest)); len(joined) > 0 {
		for _, word := range joined[:min(len(joined), stateLines)] {
			if strings.HasSuffix(word, ":") {
				break
			}
			state = append(state, word)
		}
		return state
	}
	spaced := len(following) > 0 && strings.TrimSpace(following[0]) == ""
	for i, line := range following {
		switch line = strings.TrimSpace(line); {
		case spaced && i%2 == 0 && line == "":
		case line == "" || afterState.MatchString(line) || len(state) == stateLines:
			return state
		default:
			state = append(state, trimmed(line))
		}
	}
	return state
}
