package report

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"Scene::measure(int) const": "Scene::measure(int) const",
		"größe.c":                   "größe.c",
		"\x1b[2Jname\n":             `\x1b[2Jname\x0a`,
		"\xff\u009b\u202e":          `\xff\xc2\x9b\xe2\x80\xae`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestShellSplitsCommandIntoTheSameWords(t *testing.T) {
	words := []string{"@@", "id:000001,op:havoc", "", "a b", "it's", "$HOME", "*", "~", "a;b", "a\nb\\'\x1bc", "\xff", "\n", "end\n\n", "\t'$(echo ran) #", "%s\x01-\u202e"}
	line := Command(append([]string{"printf", `%s\0`}, words...))
	if Escape(line) != line {
		t.Errorf("%q holds control characters", line)
	}
	for _, shell := range []string{"bash", "dash"} {
		out, err := exec.Command(testprog.Tool(t, shell), "-c", line).Output()
		if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
			t.Errorf("%s split %s into %q, %v", shell, line, got, err)
		}
	}
}
