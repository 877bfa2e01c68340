package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// lineHash returns GitHub's primaryLocationLineHash for a line of a file, or "" if it lacks the line. That is a polynomial hash of the 100
// UTF-16 units from the line's start, blanks aside, and then how many lines up to that one have it. Any other value would make a second alert.
func lineHash(text string, line int) string {
	const window, base, endOfFile = 100, 37, 0xffff
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", " ", "", "\t", "").Replace(text)
	units := slices.Concat(utf16.Encode([]rune(text)), []uint16{endOfFile}, make([]uint16, window))
	seen := map[uint64]int{}
	for start := range len(units) - window {
		if start > 0 && units[start-1] != '\n' {
			continue
		}
		var hash uint64
		for _, unit := range units[start:][:window] {
			hash = hash*base + uint64(unit)
		}
		seen[hash]++
		if line--; line == 0 {
			return fmt.Sprintf("%x:%d", hash, seen[hash])
		}
	}
	return ""
}
