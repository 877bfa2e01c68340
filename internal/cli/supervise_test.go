package cli

import (
	"io"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/supervisor"
)

func TestWhenToGiveUp(t *testing.T) {
	early := supervisor.Death{Cause: "planted", Suspects: [][]byte{[]byte("input")}, Lived: time.Second}
	late, solving, idle, stopping := early, early, early, early
	late.Lived = time.Hour
	solving.Trace = "panic: planted\n\ngoroutine 7 [running]:\nsymfuzz/internal/symex.(*Engine).Work()\n"
	idle.Suspects = nil
	stopping.Stopping = true
	for name, test := range map[string]struct {
		death    supervisor.Death
		times    int
		refusal  string // after the last death
		noSolver bool
	}{
		"early":       {early, maxShortLives, "giving up", false},
		"late":        {late, maxShortLives + 1, "", false},
		"solving":     {solving, maxShortSolverLives, "", true},
		"at start-up": {idle, 1, "it had run no input", false},
		"stopping":    {stopping, 1, "the same command resumes", false},
	} {
		t.Run(name, func(t *testing.T) {
			u := undertaker{cmd: newFuzzCommand(), out: t.TempDir(), name: defaultName}
			u.cmd.SetErr(io.Discard)
			var next supervisor.Briefing
			for i := 1; i <= test.times; i++ {
				err := u.mourn(test.death, &next)
				if refuses := i == test.times && test.refusal != ""; refuses != (err != nil) || refuses && !strings.Contains(err.Error(), test.refusal) {
					t.Fatalf("death %d: %v", i, err)
				}
			}
			if next.NoSolver != test.noSolver {
				t.Errorf("NoSolver = %v", next.NoSolver)
			}
		})
	}
}
