package vm_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

func TestHarnessIsCalledFromASnapshot(t *testing.T) {
	testprog.Slow(t)
	for _, flags := range []string{"-DWITH_MAIN", "-DWITH_MAIN -static", "-shared -fPIC", "-shared -fPIC -Wl,-z,noseparate-code"} {
		t.Run(flags, func(t *testing.T) {
			binary := testprog.Build(t, "testdata/harness.c", strings.Fields(flags)...)
			for _, mode := range modes {
				var out bytes.Buffer
				m := newMachine(t, binary, vm.Config{Args: []string{"7"}, Mode: mode, Stdout: &out})
				for range 2 {
					out.Reset()
					requireClean(t, m.Run([]byte("abc")))
					if want := "constructed 1, arguments 207, run 1, size 3"; out.String() != want {
						t.Fatalf("got %q, want %q", &out, want)
					}
				}
				r := m.Run([]byte("!!"))
				if len(r.Errors) != 1 || r.Errors[0].Kind != vm.HeapBufferOverflow || !slices.Contains(functions(r.Errors[0].Stack), program.HarnessFunction) {
					t.Errorf("errors: %+v", r.Errors)
				}
			}

			m := newMachine(t, binary, vm.Config{Mode: vm.Exact})
			m.Start([]byte("abc"))
			event := m.Resume()
			if event.Kind != vm.Input || len(event.Inputs) != 1 {
				t.Fatalf("the first event is %+v", event)
			}
			if data, _ := m.Memory().Readable(event.Inputs[0].Addr, uint64(event.Inputs[0].Len)); string(data) != "abc" {
				t.Errorf("the event points to %q", data)
			}
		})
	}
}

func TestAHarnessNeedsNoLibrary(t *testing.T) {
	source := testprog.Source(t, "alone.c", "int LLVMFuzzerTestOneInput(const char *data, long size) { return data[size]; }")
	r := newMachine(t, testprog.Build(t, source, "-shared", "-fPIC", "-nostdlib"), vm.Config{}).Run([]byte("abc"))
	if len(r.Errors) != 1 || r.Errors[0].Kind != vm.HeapBufferOverflow {
		t.Errorf("got %+v", r)
	}
}

func TestLibraryWithNoHarnessIsRefused(t *testing.T) {
	library := testprog.Build(t, testprog.Source(t, "plain.c", "int f(void) { return 1; }"), "-shared", "-fPIC")
	if _, err := program.Load(library, nil); err == nil || !strings.Contains(err.Error(), "does not define "+program.HarnessFunction) {
		t.Errorf("got %v", err)
	}
}

func TestADeferredSnapshotChangesNoResult(t *testing.T) {
	testprog.Slow(t)
	for _, c := range []struct {
		use   string
		skips bool // the set-up's loop
	}{
		{"", true},
		{"keep(&copy, &global)", true},
		{"memset(scratch, 1, 50)", true},
		{"if (size < 3) return 0", false},
		{"derived = *(volatile uint8_t *)&kept->size", false},
		{"derived = (int)global.size; sink = derived", false},
		{"derived = size ? data[0] : 0; sink = derived", false},
		{"sink = 3; memcpy(&copy.size, &kept->size, sink)", false},
		{"kept = realloc(kept, 64)", false},
		{"scratch = realloc(scratch, size)", false},
		{"scratch[100] = 1; keep(&copy, (void *)(scratch + 96))", false},
	} {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run(c.use+level, func(t *testing.T) {
				t.Parallel()
				binary := testprog.Build(t, "testdata/deferred.c", "-shared", "-fPIC", "-w", level, "-DUSE="+c.use)
				var want, got bytes.Buffer
				plain := newMachine(t, binary, vm.Config{Stdout: &want})
				deferred := newMachine(t, binary, vm.Config{Stdout: &got, DeferSnapshot: true})
				for _, input := range []string{"a", "", "!bcd", strings.Repeat("long", 100), "abc"} {
					a, b := plain.Run([]byte(input)), deferred.Run([]byte(input))
					sameKind := func(a, b vm.Error) bool { return a.Kind == b.Kind && slices.Equal(a.Stack, b.Stack) }
					if a.End != b.End || !slices.EqualFunc(a.Errors, b.Errors, sameKind) || got.String() != want.String() {
						t.Fatalf("%q gives %+v and %q, and without deferring %+v and %q", input, b.Errors, &got, a.Errors, &want)
					}
				}
				if skips := deferred.Result().Peak < 1000; skips != c.skips {
					t.Errorf("the set-up is skipped: %v", skips)
				}
			})
		}
	}
}
