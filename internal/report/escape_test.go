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
	words := []string{"@@", "id:000001,op:havoc", "", "a b", "it's", "$HOME", "*", "~", "a;b", "a\nb\\'\x1bc", "\xff"}
	line := Command(words)
	if Escape(line) != line {
		t.Errorf("%q holds control characters", line)
	}
	out, err := exec.Command(testprog.Tool(t, "bash"), "-c", `printf '%s\0' `+line).Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); !slices.Equal(got, words) {
		t.Errorf("bash split %s into %q", line, got)
	}
}
