package errkind

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// wrapperName matches the functions through which a program allocates, frees or gives up, such as xmalloc and fatal_error.
var wrapperName = regexp.MustCompile(`(?i)alloc|dup|free|new|delete|abort|assert|fatal|die$|panic|fail`)

// Culprit returns the index of the frame to blame for an error, given the functions of the program's own frames, the innermost first.
// That is the first, except that wrappers do not answer for what their callers ask of them, and that chance decides where a recursion runs out.
func Culprit(name string, functions []string) (index int) {
	switch name {
	case "stack-overflow":
		counts := map[string]int{}
		for _, function := range functions {
			counts[function]++
		}
		// The functions of a simple cycle differ by one in their counts, so that much is a tie.
		most := slices.Max(append(slices.Collect(maps.Values(counts)), 0))
		for i, function := range functions {
			recurs := func(function string) bool { return counts[function] >= max(most-1, 2) }
			if recurs(function) && (!recurs(functions[index]) || function < functions[index]) {
				index = i
			}
		}
	case "memory-leak", "out-of-memory", "double-free", "bad-free", "alloc-dealloc-mismatch", "ABRT":
		for index+1 < len(functions) {
			if bare, _, _ := strings.Cut(functions[index], "("); !wrapperName.MatchString(bare) {
				break
			}
			index++
		}
	}
	return index
}

// HasNoLine reports whether a limit ends such a run wherever in its function it happens to be.
func HasNoLine(name string) bool { return name == "stack-overflow" || name == "timeout" }

// IsName reports whether an error of a run can have a name.
func IsName(name string) bool { return Narrowest(name) != Any }

// Narrowest returns the kind that admits an error of a name and the fewest others, or Any.
func Narrowest(name string) (narrowest Kind) {
	if name == "SEGV" {
		return BadAccess // the others go by its address
	}
	for _, k := range slices.Sorted(maps.Keys(agreeing)) {
		if slices.Contains(agreeing[k], name) && (narrowest == Any || len(agreeing[k]) < len(agreeing[narrowest])) {
			narrowest = k
		}
	}
	return narrowest
}
