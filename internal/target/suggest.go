package target

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxSuggestions and maxListed keep a message to a line or two.
	maxSuggestions = 3
	maxListed      = 8
	// maxShown is the most bytes of one name that a message shows or a suggestion compares.
	maxShown = 200
)

// quote makes a name from the user or the program safe to print.
func quote(name string) string {
	if len(name) > maxShown {
		name = name[:maxShown] + "..."
	}
	return strconv.Quote(name)
}

func quoteAll(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxListed)] {
		quoted = append(quoted, quote(name))
	}
	if len(names) > maxListed {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return strings.Join(quoted, ", ")
}

// nearest returns the few names most like a misspelt one.
func nearest(wanted string, names []string) []string {
	type scored struct {
		name  string
		edits int
	}
	fold := func(name string) string { return strings.ToLower(name[:min(len(name), maxShown)]) }
	folded := fold(wanted)
	var all []scored
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name == "" || name == wanted {
			continue
		}
		edits := editDistance(folded, fold(name))
		if i := strings.LastIndex(name, "::"); i >= 0 {
			edits = min(edits, editDistance(folded, fold(name[i+len("::"):])))
		}
		if strings.Contains(fold(name), folded) {
			edits = min(edits, 2) // a forgotten prefix or suffix is as likely as two typing errors
		}
		all = append(all, scored{name, edits})
	}
	slices.SortStableFunc(all, func(a, b scored) int { return cmp.Or(a.edits-b.edits, len(a.name)-len(b.name)) })
	var near []string
	for _, s := range all[:min(len(all), maxSuggestions)] {
		near = append(near, s.name)
	}
	return near
}

// editDistance is Levenshtein's.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
