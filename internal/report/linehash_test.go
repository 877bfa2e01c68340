package report

import (
	"strings"
	"testing"
)

// The values are among those that GitHub's upload action gives.
func TestLineHash(t *testing.T) {
	repeated := strings.Repeat("Lorem ipsum dolor sit amet.\n", 10)
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"", 1, "c129715d7a2bc9a3:1"},
		{"a\nb\nc\nd", 1, "271789c17abda88f:1"},
		{"\ta\r\nb \rc\r\n  d", 2, "54703d4cd895b18:1"},
		{repeated, 6, "a7f2ff13bc495cf2:6"},
		{repeated, 7, "a7f2ff1481e87703:1"},
		{"a", 2, ""},
		{"a", 0, ""},
	} {
		if got := lineHash(c.text, c.line); got != c.want {
			t.Errorf("line %d of %q: %q, want %q", c.line, c.text, got, c.want)
		}
	}
}
