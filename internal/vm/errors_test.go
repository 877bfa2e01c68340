package vm

import (
	"slices"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

func TestRecoverableErrorsHideNoOther(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "null.c", "#include <stdio.h>\nint main(void) { return *(volatile int *)(long)getchar(); }"))
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	var notices []string
	m, err := New(Config{Program: prog, Args: []string{path}, Mode: Exact, Notice: func(text string) { notices = append(notices, text) }})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	m.Start([]byte("a"))
	for i := range uint64(2 * maxBadAccesses) {
		m.report(Error{Kind: UninitializedValue}, origin{pc: 1 + i/2})
	}
	errors := m.runToEnd().Independent()
	if len(errors) != maxRecoverable+1 || errors[maxRecoverable].Kind != SEGV || errors[1].Stack[0].Addr != 2 || len(notices) != 1 {
		t.Errorf("got %d errors, the last %+v, and the notices %q", len(errors), errors[len(errors)-1], notices)
	}
}

func TestChecksGoByTheirNames(t *testing.T) {
	checks, err := ParseChecks([]string{"memory", " leaks", "memory"})
	if err != nil || checks != MemoryLeak.Check()|MemoryExhausted.Check() || !slices.Equal(checks.Names(), []string{"leaks", "memory"}) {
		t.Errorf("got %v, %v", checks, err)
	}
	if Timeout.Check() != CheckHangs || UninitializedValue.Check() != CheckUninitialized || SEGV.Check() != 0 {
		t.Error("a kind has the wrong check")
	}
	if _, err := ParseChecks([]string{"leak"}); err == nil {
		t.Error("a wrong name is taken")
	}
}
