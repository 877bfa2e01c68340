package intake

import (
	"slices"
	"strings"
)

// maxSizes is more than one report gives.
const maxSizes = 8

// accessedVariable is how AddressSanitizer picks one out of a frame.
const accessedVariable = "<== Memory access"

// sizePatterns match how the sanitizers and Valgrind give the size of an object or an access, and how far outside the one the other lay.
var sizePatterns = []marked{
	mark("-byte region", `(?P<beyond>\d+) bytes (?:to the right of|after) (?P<size>\d+)-byte region|(?P<size>\d+)-byte region`),
	mark("global variable", `(?P<beyond>\d+) bytes (?:to the right of|after) global variable .* of size (?P<size>\d+)`),
	mark("block of size", `(?P<beyond>[\d,]+) bytes after a block of size (?P<size>[\d,]+)|block of size (?P<size>[\d,]+)`),
	mark(accessedVariable, `\[(?P<start>\d+), (?P<size>\d+)\) '`),
	mark(" of size ", `(?:READ|WRITE) of size (?P<size>\d\d+)`),
	mark("Direct leak of ", `Direct leak of (?P<size>\d+) byte\(s\) in (?P<count>\d+) `),
}

// noteSizes adds those on a line of the bug's report.
func (b *Bug) noteSizes(line string) {
	for _, p := range sizePatterns {
		numbers := map[string]int{}
		for i, text := range p.find(line) {
			numbers[p.pattern.SubexpNames()[i]] += decimal(strings.ReplaceAll(text, ",", ""))
		}
		size := (numbers["size"] - numbers["start"]) / max(numbers["count"], 1)
		for _, n := range []int{size, size + numbers["beyond"]} {
			if n > 0 && len(b.Sizes) < maxSizes && !slices.Contains(b.Sizes, n) {
				b.Sizes = append(b.Sizes, n)
			}
		}
	}
}
