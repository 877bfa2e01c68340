package z3

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/testprog"
)

func easyFacts() []Fact { return []Fact{{expr.NewBuilder(nil).Input(0), 0xff, 7}} }

// hardFacts asks for the factors of a 64-bit product of two primes.
func hardFacts() []Fact {
	b := expr.NewBuilder(nil)
	number := func(at int) *expr.Term {
		return b.ZExt(b.Concat(b.Concat(b.Input(at), b.Input(at+1)), b.Concat(b.Input(at+2), b.Input(at+3))), 64)
	}
	return []Fact{{b.Mul(number(0), number(4)), expr.Mask(64), 3267000013 * 2860486313}}
}

func wantAnswer(t *testing.T, s *Solver) {
	t.Helper()
	if reply, err := s.Check(t.Context(), easyFacts(), anyByte, ample); err != nil || reply.Model[0] != 7 {
		t.Fatalf("got %v, %v", reply, err)
	}
}

// Each stand-in misbehaves the first time that it is started, and is the real Z3 after that.
func TestAFailureCostsOneQuery(t *testing.T) {
	testprog.Slow(t)
	for name, behaviour := range map[string]string{
		"hangs":          "exec sleep 600",
		"dies":           "exit 1",
		"is killed":      "kill -9 $$",
		"reports errors": `echo '(error "out of memory (really)")'; exec sleep 600`,
		"gives no model": "echo sat; echo nonsense; exec sleep 600",
	} {
		t.Run(name, func(t *testing.T) {
			s := realZ3(t)
			program := filepath.Join(t.TempDir(), "z3")
			text := fmt.Sprintf("#!/bin/sh\n[ -e \"$0.ran\" ] && exec %q \"$@\"\n%s\n", s.program, behaviour)
			if err := os.WriteFile(program, []byte(text), 0o700); err != nil {
				t.Fatal(err)
			}
			s.program = program
			if reply, err := s.Check(t.Context(), easyFacts(), anyByte, 200*time.Millisecond); err == nil || s.child != nil {
				t.Fatalf("got %v and no restart", reply)
			}
			if err := os.WriteFile(program+".ran", nil, 0o600); err != nil {
				t.Fatal(err)
			}
			wantAnswer(t, s)
		})
	}
}

func TestMissingProgram(t *testing.T) {
	s := New(filepath.Join(t.TempDir(), "z3"), testMemoryMB)
	if _, err := s.Check(t.Context(), easyFacts(), anyByte, ample); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
}

func TestOneProcessServesManyQueries(t *testing.T) {
	s := realZ3(t)
	wantAnswer(t, s)
	first := s.child
	wantAnswer(t, s)
	if s.child != first {
		t.Fatal("restarted")
	}
	if s.Close(); first.cmd.ProcessState == nil {
		t.Fatal("Close left the process running")
	}
}

func TestTimeLimit(t *testing.T) {
	s := realZ3(t)
	// On a busy machine Z3 may be killed before it gives up; the verdict is the same.
	if reply, _ := s.Check(t.Context(), hardFacts(), anyByte, 50*time.Millisecond); reply.Verdict != Unknown {
		t.Fatalf("got %v", reply)
	}
	wantAnswer(t, s)
}

func TestMemoryLimit(t *testing.T) {
	s := realZ3(t)
	s.memoryMB = 1
	if reply, _ := s.Check(t.Context(), hardFacts(), anyByte, ample); reply.Verdict != Unknown || s.child != nil {
		t.Fatalf("got %v and no restart", reply)
	}
	s.memoryMB = testMemoryMB
	wantAnswer(t, s)
}

func TestCancellation(t *testing.T) {
	s := realZ3(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	if _, err := s.Check(ctx, hardFacts(), anyByte, time.Hour); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	wantAnswer(t, s)
}
