package intake

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// fuzzFrom starts from the fixtures of one format, and checks what the users of a Document rely on.
func fuzzFrom(f *testing.F, pattern string) {
	names, _ := filepath.Glob("testdata/reports/" + pattern)
	for _, name := range names {
		f.Add(fixture(f, filepath.Base(name)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		if set := slices.DeleteFunc([]int{len(doc.Bugs), len(doc.Changes), len(doc.Specs)}, func(n int) bool { return n == 0 }); len(set) != 1 {
			t.Fatalf("not one kind of content: %+v", doc)
		}
		for _, bug := range doc.Bugs {
			for _, stack := range append(bug.Before, bug.Stack) {
				if len(stack) == 0 || slices.ContainsFunc(stack, func(f Frame) bool { return f.Line < 0 }) {
					t.Errorf("a bad stack in %+v", bug)
				}
			}
		}
		for _, change := range doc.Changes {
			if len(change.Edits) == 0 {
				t.Errorf("no edit in %+v", change)
			}
		}
	})
}

func FuzzSanitizer(f *testing.F) { fuzzFrom(f, "*san-*") }
func FuzzValgrind(f *testing.F)  { fuzzFrom(f, "valgrind-*") }
func FuzzGDB(f *testing.F)       { fuzzFrom(f, "gdb-*") }
func FuzzDiff(f *testing.F)      { fuzzFrom(f, "*.diff") }

func FuzzSARIF(f *testing.F) {
	f.Add(fixture(f, "../codeql.sarif"))
	fuzzFrom(f, "*.sarif")
}

// FuzzList checks that the sites that are read are text of the file, one a line.
func FuzzList(f *testing.F) {
	for _, seed := range []string{"a.c:1\r\nmain # x", "- `f`\n> g", "lib!0x10\nA::operator!()", "```\nf<g<h>>(int)\n```"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := readList(strings.Split(text, "\n"))
		if err != nil {
			return
		}
		for _, spec := range doc.Specs {
			if spec == "" || strings.Contains(spec, "\n") || !strings.Contains(text, spec) {
				t.Errorf("%q is no line of %q", spec, text)
			}
		}
	})
}
