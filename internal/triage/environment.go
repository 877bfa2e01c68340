package triage

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"symfuzz/internal/finding"
)

var (
	// loaderVariable matches those that decide which libraries a program gets.
	loaderVariable = regexp.MustCompile(`^LD_(LIBRARY_PATH|PRELOAD)=.`)
	// sessionVariable matches those that any shell has, and that would be wrong on another machine.
	sessionVariable = regexp.MustCompile(`^(PATH|HOME|USER|LOGNAME|SHELL|TERM|PWD|TMPDIR)=`)
	secretVariable  = regexp.MustCompile(`(?i)^[^=]*(token|secret|passw|credential|auth|key)[^=]*=|://[^/]*@`)
)

// Environment returns the variables that a replay needs beyond those of any shell. What may be a secret is left out.
func (t *Triage) Environment() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.Command.Env), func(entry string) bool {
		return !loaderVariable.MatchString(entry) && !t.needed[entry] || secretVariable.MatchString(entry)
	})
}

// confirm runs an input on a fresh machine, with only the variables that a replay will have. If the finding needs others, it finds out which.
func (w *Worker) confirm(f *finding.Finding, path string, input []byte) (confirmed *finding.Finding, err error) {
	t, command := w.shared, w.shared.commandFor(f)
	t.mu.Lock()
	others := slices.DeleteFunc(slices.Clone(t.Command.Env), func(entry string) bool {
		return loaderVariable.MatchString(entry) || sessionVariable.MatchString(entry) || t.needed[entry]
	})
	t.mu.Unlock()
	showsWithout := func(entries []string) bool {
		command.Env = slices.DeleteFunc(slices.Clone(t.Command.Env), func(entry string) bool { return slices.Contains(entries, entry) })
		shown, work, failure := command.Confirm(path, input, f)
		w.Work, confirmed, err = w.Work+work, cmp.Or(shown, confirmed), failure
		return shown != nil
	}
	if showsWithout(others) || len(others) == 0 || !showsWithout(nil) {
		return confirmed, err
	}
	var spared []string
	var sift func(entries []string)
	sift = func(entries []string) {
		switch {
		case showsWithout(slices.Concat(spared, entries)):
			spared = append(spared, entries...)
		case len(entries) > 1:
			sift(entries[:len(entries)/2])
			sift(entries[len(entries)/2:])
		default:
			t.need(entries[0])
		}
	}
	sift(others)
	return confirmed, nil
}

func (t *Triage) need(entry string) {
	if name, _, _ := strings.Cut(entry, "="); secretVariable.MatchString(entry) {
		t.Events.Note(fmt.Sprintf("a finding needs the variable %s, which may be a secret, so the printed commands leave it out", name))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.needed[entry] = true
}
