package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/testprog"
)

// guarded reads out of bounds on line 7 if its input is "2", and on line 8 if it is "3".
const guarded = `#include <stdio.h>
#include <stdlib.h>
int main(void) {
	volatile char *block = malloc(1);
	int c = getchar();
	if (c == '1' || c == '2')
		return block[c - '1'];
	return c == '3' ? block[1] : 0;
}
`

// scriptedSession returns a session whose fuzzers are a shell script. That runs in the instance's folder.
func scriptedSession(t *testing.T, script string) *session {
	out := t.TempDir()
	s := &session{options: options{out: out}, folder: results.Folder(out), scratch: t.TempDir()}
	s.symfuzz = testprog.Source(t, "afl-fuzz", fmt.Sprintf(`#!/bin/sh
while [ "$1" != -o ]; do shift; done
mkdir -p "$2/default/queue" "$2/default/crashes" && cd "$2/default"
echo >> %s/starts
%s`, out, script))
	t.Setenv("PATH", filepath.Dir(s.symfuzz)+":"+os.Getenv("PATH"))
	for _, err := range []error{os.Chmod(s.symfuzz, 0o755), os.Mkdir(filepath.Join(out, buildFolder), 0o755)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// scripted returns such a session with a hunt for the bug on line 7.
func scripted(t *testing.T, script string) (*session, job) {
	s := scriptedSession(t, script)
	return s, s.planHunts(part{tools: []string{"symfuzz"}, budget: time.Minute}, guardedSubject(t, s))[0]
}

func guardedSubject(t *testing.T, s *session) []subject {
	return []subject{{
		build: s.challengeBuilder("guarded", testprog.Source(t, "prog.c", guarded)), seeds: testprog.Source(t, "seed", "0"),
		bugs: []bug{bugAtLine("bug", badAccess("", "main", "prog.c", 7))},
	}}
}

func TestHuntEndsAtTheRightBugAndIsNotRepeated(t *testing.T) {
	testprog.Slow(t)
	s, j := scripted(t, `printf 3 > crashes/id:0; sleep 0.1; printf 1 > queue/id:1; sleep 0.1; printf 2 > crashes/id:1; sleep 100`)
	for range 2 {
		if err := s.runJob(t.Context(), results.Bugs, j, 1); err != nil {
			t.Fatal(err)
		}
	}
	records, err := s.folder.Load()
	if err != nil || len(records) != 1 {
		t.Fatalf("got %v, %v, want one record", records, err)
	}
	if h := records[0].Hunt; h.Exposed == nil || *h.Entered != 0 || *h.Reached == 0 || *h.Reached == *h.Exposed {
		t.Errorf("entered %s, reached %s, exposed %s; want the seed and two later inputs", when(h.Entered), when(h.Reached), when(h.Exposed))
	}
	if proof, _ := os.ReadFile(s.folder.Path(records[0].Key, ".input")); string(proof) != "2" {
		t.Errorf("the saved input is %q", proof)
	}
	if starts, _ := os.ReadFile(filepath.Join(s.out, "starts")); len(starts) != 1 {
		t.Errorf("the fuzzer was started %d times", len(starts))
	}
}

func TestFailedFuzzerIsNoTimeOut(t *testing.T) {
	s, j := scripted(t, "echo broken; exit 2")
	if err := s.runJob(t.Context(), results.Bugs, j, 1); err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("got %v, want an error with the fuzzer's words", err)
	}
	if records, err := s.folder.Load(); err != nil || len(records) > 0 {
		t.Errorf("got %v, %v, want no record", records, err)
	}
}

func TestTrialUnderWayIsLeftAlone(t *testing.T) {
	s, j := scripted(t, "exit 2")
	release, err := s.folder.Claim(results.Key{Kind: results.Bugs, Tool: j.tool, Subject: "bug", Trial: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if err := s.runJob(t.Context(), results.Bugs, j, 1); err != nil {
		t.Errorf("the trial ran: %v", err)
	}
}

func TestClockLeavesOutTheJudges(t *testing.T) {
	began := time.Now()
	after := func(seconds time.Duration) time.Time { return began.Add(seconds * time.Second) }
	c := clock{began: began, marks: []mark{{after(3), time.Second}, {after(8), 4 * time.Second}}}
	for wall, want := range map[time.Duration]time.Duration{-5: 0, 2: 2, 5: 4, 10: 6} {
		if got := c.at(after(wall)); got != want*time.Second {
			t.Errorf("after %d s: got %v, want %d s", wall, got, want)
		}
	}
}

func TestEveryChallengeWithABugIsRead(t *testing.T) {
	t.Chdir("..")
	subjects, err := new(session).challenges(challengeFolder)
	buggy, _ := filepath.Glob(filepath.Join(challengeFolder, "*", "expect"))
	safe, _ := filepath.Glob(filepath.Join(challengeFolder, "safe_*"))
	if err != nil || len(subjects) == 0 || len(subjects) != len(buggy)-len(safe) {
		t.Errorf("got %d challenges and %v, want %d", len(subjects), err, len(buggy)-len(safe))
	}
}
