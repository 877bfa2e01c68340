package vm_test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// requireKinds runs each input on one Fast and one Exact machine. An input names the function to blame, or has the kind "" if it is clean.
func requireKinds(t *testing.T, binary string, kinds map[string]vm.Kind) {
	t.Helper()
	for mode, value := range modes {
		m := newMachine(t, binary, vm.Config{Mode: value})
		for _, input := range slices.Sorted(maps.Keys(kinds)) {
			r, want := m.Run([]byte(input)), kinds[input]
			switch {
			case want == "" && r.End == vm.Exited && r.Status == 0 && len(r.Errors) == 0:
			case len(r.Errors) == 0 || r.Errors[0].Kind != want:
				t.Errorf("%s, %s: end %d, status %d, failure %v, errors %+v; want %q", input, mode, r.End, r.Status, r.Failure, r.Errors, want)
			case !slices.Contains(functions(r.Errors[0].Stack), input):
				t.Errorf("%s, %s: blamed on %v", input, mode, functions(r.Errors[0].Stack))
			}
		}
	}
}

var misuses = map[string]vm.Kind{
	"array_as_object": vm.AllocDeallocMismatch, "object_as_array": vm.AllocDeallocMismatch, "new_as_malloc": vm.AllocDeallocMismatch,
	"malloc_as_new": vm.AllocDeallocMismatch, "new_reallocated": vm.AllocDeallocMismatch, "large_array": vm.AllocDeallocMismatch,
	"nothrow_array": vm.AllocDeallocMismatch, "aligned_object": vm.AllocDeallocMismatch, "wrong_size": vm.NewDeleteTypeMismatch,
	"copy_up": vm.MemcpyParamOverlap, "copy_down": vm.MemcpyParamOverlap, "string_down": vm.StrcpyParamOverlap,
	"bounded_string": vm.StrncpyParamOverlap, "append_self": vm.StrcatParamOverlap, "bounded_append": vm.StrncatParamOverlap,
	"clean_families": "", "clean_copies": "",
}

func buildMisuse(t *testing.T, flags ...string) string {
	t.Helper()
	return testprog.Build(t, "testdata/misuse.cc", append([]string{"-O1", "-w", "-fno-builtin", "-U_FORTIFY_SOURCE"}, flags...)...)
}

func TestMisuseOfTheLibraryIsFound(t *testing.T) {
	testprog.Slow(t)
	oracle := buildMisuse(t, "-fsanitize=address")
	for input, kind := range misuses {
		if _, report, status := runNatively(t, oracle, input); (status == 0) != (kind == "") || !strings.Contains(report, string(kind)) {
			t.Errorf("%s: want %q, but AddressSanitizer says:\n%s", input, kind, report)
		}
	}
	kinds := maps.Clone(misuses)
	kinds["clean_new_handler"] = ""
	for _, link := range []string{"-pie", "-static", "-static-libstdc++"} {
		t.Run(link, func(t *testing.T) { requireKinds(t, buildMisuse(t, link), kinds) })
	}
}

func TestWhatTheProgramReplacesIsNotJudged(t *testing.T) {
	testprog.Slow(t)
	binary := buildMisuse(t, "-DOWN_OPERATORS", "-DOLD_MEMCPY")
	requireKinds(t, binary, map[string]vm.Kind{"array_as_object": "", "wrong_size": "", "clean_families": "", "copy_up": "", "copy_down": ""})
	var notices []string
	newMachine(t, binary, vm.Config{Notice: func(text string) { notices = append(notices, text) }})
	if len(notices) != 1 || !strings.Contains(notices[0], "mismatched new and delete are off") {
		t.Errorf("the notices are %q", notices)
	}
}

func TestFortifiedCopyMayNotOverlap(t *testing.T) {
	source := testprog.Source(t, "prog.c", `#include <string.h>
		#include <unistd.h>
		char text[64];
		int main(void) { memcpy(text + 2, text, read(0, text, 32)); return !text[2]; }`)
	requireKinds(t, testprog.Build(t, source, "-O2", "-D_FORTIFY_SOURCE=2"), map[string]vm.Kind{"main": vm.MemcpyParamOverlap, "ok": ""})
}

var poolErrors = map[string]vm.Kind{
	"past_block": vm.HeapBufferOverflow, "before_block": vm.HeapBufferOverflow, "copy_past": vm.HeapBufferOverflow,
	"freed_block": vm.HeapUseAfterFree, "freed_early": vm.HeapUseAfterFree, "freed_twice": vm.DoubleFree,
	"shrunk": vm.HeapBufferOverflow, "trimmed": vm.HeapBufferOverflow, "destroyed": vm.UseAfterPoison,
	"unused_part": vm.UseAfterPoison, "in_global": vm.UseAfterPoison, "narrow_gap": vm.UseAfterPoison,
	"clean_reuse": "", "clean_frames": "",
}

func TestAnnotatedPoolsAreChecked(t *testing.T) {
	binary := testprog.Build(t, "testdata/pools.c", "-O1", "-w")
	requireKinds(t, binary, poolErrors)
	m := newMachine(t, binary, vm.Config{Mode: vm.Exact})
	if e := m.Explain([]byte("past_block")).Errors[0]; e.Object == nil || e.Object.Size != 13 || e.Addr != e.Object.Addr+13 {
		t.Errorf("error %+v, object %+v", e, e.Object)
	}
}

func TestValgrindAgreesOnPools(t *testing.T) {
	testprog.Slow(t)
	binary := testprog.Build(t, "testdata/pools.c", "-O1", "-w")
	for input, kind := range poolErrors {
		t.Run(input, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(testprog.Tool(t, "valgrind"), "-q", "--read-inline-info=no", "--undef-value-errors=no", binary)
			cmd.Stdin = strings.NewReader(input)
			if report, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(report), "Invalid") != (kind != "") {
				t.Errorf("want %q, but Valgrind says (%v):\n%s", kind, err, report)
			}
		})
	}
}
