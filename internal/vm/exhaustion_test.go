package vm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

const exhaustionSource = `#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
volatile long sink;
void *volatile held;
void leaf(void) { for (int i = 0; i < 1000; i++) sink += strlen("text" + sink % 2); }
void middle(void) { leaf(); }
void loop_above(void) { for (;;) middle(); }
void loop_here(void) { for (;;) sink++; }
void lock_twice(void) { static pthread_mutex_t lock; pthread_mutex_lock(&lock); pthread_mutex_lock(&lock); }
void take(size_t size) { held = malloc(size); }
void take_many(size_t count) { held = calloc(count, count); }
void grow(void) { held = realloc(malloc(8), 100 << 20); }
void hoard(void) { for (;;) held = malloc(1 << 20); }
void map(int prot, int flags) { held = mmap(0, 100 << 20, prot, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0); }
int main(void) {
	switch (getchar()) {
	case 'a': loop_above();
	case 'h': loop_here();
	case 'l': lock_twice(); break;
	case 't': take(100 << 20); break;
	case 'i': take(-1); break;
	case 'c': take_many(1ul << 40); break;
	case 'g': grow(); break;
	case 'o': hoard();
	case 'm': map(PROT_READ | PROT_WRITE, 0); break;
	case 'n': map(PROT_READ | PROT_WRITE, MAP_NORESERVE); break;
	case 'f': for (int i = 0; i < 20; i++) { take(16 << 20); free(held); }
	}
}
`

func buildExhaustion(t *testing.T) string {
	t.Helper()
	return testprog.Build(t, testprog.Source(t, "prog.c", exhaustionSource), "-w", "-pthread")
}

// requireOnly fails the test unless a run's one error is of a kind, in a function that main calls.
func requireOnly(t *testing.T, r *vm.Result, kind vm.Kind, function, detail string) {
	t.Helper()
	if len(r.Errors) != 1 {
		t.Fatalf("%s: end %d, errors %+v", function, r.End, r.Errors)
	}
	e := r.Errors[0]
	if names := functions(e.Stack); e.Kind != kind || len(names) < 2 || !slices.Equal(names[:2], []string{function, "main"}) || !strings.Contains(e.Detail, detail) {
		t.Errorf("got %s in %q: %s; want %s in %s: %s", e.Kind, names, e.Detail, kind, function, detail)
	}
}

func TestAHangIsAnErrorAtItsLoop(t *testing.T) {
	testprog.Slow(t)
	binary := buildExhaustion(t)
	config := vm.Config{Mode: vm.Exact, Timeout: 200 * time.Millisecond}
	plain := newMachine(t, binary, config)
	config.Checks = vm.CheckHangs
	checked := newMachine(t, binary, config)
	for _, c := range []struct{ input, function, detail string }{
		{"a", "loop_above", "did not end within 200ms"}, {"h", "loop_here", "did not end within 200ms"}, {"l", "lock_twice", "every thread waits"},
	} {
		if r := plain.Run([]byte(c.input)); r.End != vm.Hung || len(r.Errors) > 0 {
			t.Errorf("%s without the check: end %d, errors %+v", c.function, r.End, r.Errors)
		}
		requireOnly(t, checked.Explain([]byte(c.input)), vm.Timeout, c.function, c.detail)
		requireClean(t, checked.Run([]byte("-")))
	}
	checked.SetLoopLimit(100)
	if r := checked.Run([]byte("h")); r.End != vm.Hung || len(r.Errors) > 0 {
		t.Errorf("a run that is cut off proves nothing, but has the end %d and the errors %+v", r.End, r.Errors)
	}
}

func TestAnAllocationPastTheLimitIsAnError(t *testing.T) {
	binary := buildExhaustion(t)
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			config := vm.Config{Mode: mode, MemoryLimit: 64 << 20}
			plain := newMachine(t, binary, config)
			config.Checks = vm.CheckMemory
			checked := newMachine(t, binary, config)
			for _, c := range []struct {
				input, function, detail string
				unchecked               vm.End // an impossible allocation returns null, as it does natively
			}{
				{"t", "take", "an allocation of 104857600 bytes, with a limit of 64 MiB", vm.OutOfMemory},
				{"i", "take", "an allocation of", vm.Exited},
				{"c", "take_many", "bytes or more", vm.Exited},
				{"g", "grow", "an allocation of 104857600 bytes", vm.OutOfMemory},
				{"o", "hoard", "no room for 1048576 more byte(s) beside", vm.OutOfMemory},
				{"m", "map", "a mapping of 104857600 bytes", vm.OutOfMemory},
			} {
				if r := plain.Run([]byte(c.input)); r.End != c.unchecked || len(r.Errors) > 0 {
					t.Errorf("%q without the check: end %d, errors %+v", c.input, r.End, r.Errors)
				}
				requireOnly(t, checked.Run([]byte(c.input)), vm.MemoryExhausted, c.function, c.detail)
			}
			// Neither reserved addresses nor freed objects cost a native run any memory.
			if r := checked.Run([]byte("n")); len(r.Errors) > 0 {
				t.Errorf("a reservation has the errors %+v", r.Errors)
			}
			requireClean(t, checked.Run([]byte("f")))
		})
	}
}

func TestALargeAllocationWithinTheLimitIsNoError(t *testing.T) {
	binary := testprog.Build(t, testprog.Source(t, "large.c", "#include <stdlib.h>\nint main(void) { return !malloc(900 << 20); }"))
	if r := newMachine(t, binary, vm.Config{Checks: vm.CheckMemory}).Run(nil); r.End != vm.OutOfMemory || len(r.Errors) > 0 {
		t.Errorf("end %d, errors %+v", r.End, r.Errors)
	}
}
