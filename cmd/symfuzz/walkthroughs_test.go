package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

var (
	codeBlock    = regexp.MustCompile("(?s)```(\\w+)\n(.*?)\n```")
	statedStatus = regexp.MustCompile(`# exits with (\d+)$`)
)

// TestWalkthroughs runs the commands of each section in a checkout of its own. They must end
// with the status that the page states, or else 0, and print the lines that it shows after them.
func TestWalkthroughs(t *testing.T) {
	testprog.Slow(t)
	page, err := os.ReadFile("../../docs/walkthroughs.md")
	if err != nil {
		t.Fatal(err)
	}
	sections := strings.Split(string(page), "\n## ")[1:]
	if len(sections) < 3 {
		t.Fatalf("the page has %d sections", len(sections))
	}
	for _, section := range sections {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			run, output := newCheckout(t), ""
			for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
				for line := range strings.SplitSeq(block[2], "\n") {
					if block[1] == "sh" {
						output = run(line)
					} else if !strings.Contains(output, line) {
						t.Errorf("no %q in:\n%s", line, output)
					}
				}
			}
		})
	}
}

// newCheckout makes a repository that holds the examples, and returns a function that runs a command line in it.
func newCheckout(t *testing.T) func(line string) string {
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../examples")); err != nil {
		t.Fatal(err)
	}
	testprog.Tool(t, "git")
	env := []string{
		"PATH=" + filepath.Dir(testprog.SymFuzz(t)) + ":" + os.Getenv("PATH"),
		"HOME=" + t.TempDir(), "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com",
	}
	run := func(line string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Dir, cmd.Env = dir, env
		output, err := cmd.CombinedOutput()
		want := "0"
		if m := statedStatus.FindStringSubmatch(line); m != nil {
			want = m[1]
		}
		if strconv.Itoa(cmd.ProcessState.ExitCode()) != want {
			t.Fatalf("%s: %v, want status %s\n%s", line, err, want, output)
		}
		return string(output)
	}
	run("git init -q && git add . && git commit -qm Start")
	return run
}
