package intake

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"symfuzz/internal/errkind"
)

// assertionMessages has each C library's wording, with groups for the condition, the file, the line and the function.
var assertionMessages = compileAll(
	// glibc and libstdc++, and Android's Bionic. Pasting may change the quotation marks.
	`(?P<file>[^\s:']+):(?P<line>\d+): (?:(?P<function>.*): )?[Aa]ssertion [`+"`"+`'‘"]?(?P<condition>.*?)['’"`+"`"+`]? failed`,
	// macOS and FreeBSD
	`Assertion failed: \((?P<condition>.*)\), function (?P<function>.*), file (?P<file>.*), line (?P<line>\d+)`,
	// Windows and Solaris
	`Assertion failed: (?P<condition>.*), file (?P<file>.*), line (?P<line>\d+)(?:, function (?P<function>\w+))?`,
	// musl
	`Assertion failed: (?P<condition>.*) \((?P<file>[^\s:]+): (?P<function>.*): (?P<line>\d+)\)`,
	// NetBSD, OpenBSD and newlib
	`assertion "(?P<condition>.*)" failed: file "(?P<file>.*?)", line (?P<line>\d+)(?:, function:? "?(?P<function>[^"]*))?`,
	// GLib
	`ERROR:(?P<file>[^\s:]+):(?P<line>\d+):(?P<function>.*?): (?P<helper>assertion failed):? \((?P<condition>.*?)\)(?::|\s*$)`,
	// The arguments of glibc's __assert_fail, as a debugger shows them
	`assertion=[^"]*(?P<quoted>".*?")(?:\.\.\.)?, file=[^"]*"(?P<file>[^"]*)", line=(?:line@entry=)?(?P<line>0x[0-9a-f]+|\d+)`+
		`(?:, function=[^"]*"(?P<function>[^"]*)")?`,
)

func compileAll(patterns ...string) (all []*regexp.Regexp) {
	for _, pattern := range patterns {
		all = append(all, regexp.MustCompile(pattern))
	}
	return all
}

// maxMessage is longer than any assertion's message, with a template's name spelled out. It keeps the patterns quick.
const maxMessage = 1 << 14

// readAssertions reads the line that a failed assertion prints.
func readAssertions(lines []string) *Document {
	doc := &Document{}
	seen := map[string]bool{}
	for _, line := range lines {
		if len(line) > maxMessage || !strings.Contains(line, "ssertion") {
			continue
		}
		if bug, ok := parseAssertion(trimEnd(line)); ok && !seen[bug.Stack[0].String()] {
			seen[bug.Stack[0].String()], doc.Bugs = true, append(doc.Bugs, bug)
		}
	}
	return doc
}

func parseAssertion(line string) (Bug, bool) {
	for _, pattern := range assertionMessages {
		m := pattern.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		group := func(name string) string {
			if i := slices.Index(pattern.SubexpNames(), name); i >= 0 {
				return m[i]
			}
			return ""
		}
		number, _ := strconv.ParseUint(group("line"), 0, 31)
		function, _, _ := strings.Cut(group("function"), " [") // the arguments of a template
		if function == "error" || function == "warning" {
			return Bug{}, false // a compiler's message
		}
		bug := Bug{Kind: errkind.Assertion, Condition: group("condition"), Within: group("helper") != ""}
		if unquoted, err := strconv.Unquote(group("quoted")); err == nil {
			bug.Condition = unquoted
		}
		bug.Title, bug.Stack = "assertion "+bug.Condition, Stack{{Function: function, File: group("file"), Line: int(number)}}
		if strings.Contains(group("file"), "/c++/") {
			bug.Kind, bug.Condition = errkind.Abort, "" // a build without the library's checks goes on to the bad access
		}
		return bug, number > 0
	}
	return Bug{}, false
}
