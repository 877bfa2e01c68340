package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"symfuzz/bench/internal/judge"
	"symfuzz/internal/testprog"
)

func TestDialogueFailsOnItsTriggerAndNotOnItsSeed(t *testing.T) {
	testprog.Slow(t)
	testprog.Tool(t, "llvm-symbolizer")
	t.Chdir("..")
	dialogues, err := scriptedSession(t, "").challenges(dialogueFolder)
	if err != nil || len(dialogues) != 12 {
		t.Fatalf("got %d dialogues and %v, want 12", len(dialogues), err)
	}
	for _, d := range dialogues {
		t.Run(d.name, func(t *testing.T) {
			command, err := d.command(t.Context(), asan)
			if err != nil {
				t.Fatal(err)
			}
			sanitizer, b := judge.NewSanitizer(command), d.bugs[0]
			if fault, err := sanitizer.Check(t.Context(), d.seeds); fault != nil || err != nil {
				t.Errorf("the seed gave %+v, %v", fault, err)
			}
			fault, err := sanitizer.Check(t.Context(), filepath.Join(dialogueFolder, d.name, "trigger"))
			if err != nil || !b.rule.Matches(fault) {
				t.Fatalf("the trigger gave %+v, %v, want %+v", fault, err, b.rule)
			}
			target := b.route[0]
			if !slices.ContainsFunc(fault.Stack, func(f judge.Frame) bool { return f.File == target.File && f.Line == target.Line }) {
				t.Errorf("the target %+v is not on the stack %+v", target, fault.Stack)
			}
		})
	}
}

func TestBuildsDependOnTheSharedHeader(t *testing.T) {
	text, err := withHeaders(filepath.Join("..", dialogueFolder, "notes", "prog.c"))
	if err != nil || !strings.Contains(string(text), "void *allocate(") {
		t.Errorf("got %d bytes without the header's allocator, and %v", len(text), err)
	}
}
