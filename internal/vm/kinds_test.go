package vm_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// requireNativeOutput runs an input twice in each mode, and compares with the real machine.
func requireNativeOutput(t *testing.T, binary, input string) (exact *vm.Machine) {
	t.Helper()
	want, _, _ := runNatively(t, binary, input)
	for _, mode := range []vm.Mode{vm.Fast, vm.Exact} {
		var out bytes.Buffer
		exact = newMachine(t, binary, vm.Config{Mode: mode, Stdout: &out})
		for range 2 {
			out.Reset()
			requireClean(t, exact.Run([]byte(input)))
			requireSameLines(t, out.String(), want)
		}
	}
	return exact
}

func requireBlame(t *testing.T, m *vm.Machine, input string, kind vm.Kind, function string) {
	t.Helper()
	r := m.Explain([]byte(input))
	if len(r.Errors) == 0 || r.Errors[0].Kind != kind {
		t.Fatalf("%s: end %d, failure %v, errors %+v; want %s", input, r.End, r.Failure, r.Errors, kind)
	}
	if stack := functions(r.Errors[0].Stack); !slices.ContainsFunc(stack, func(name string) bool { return strings.Contains(name, function) }) {
		t.Errorf("%s is blamed on %v, not %s", input, stack, function)
	}
}

func TestKindsOfBuild(t *testing.T) {
	testprog.Slow(t)
	for _, build := range []string{
		"musl-gcc -O2", "musl-gcc -O2 -static", "gcc -O2 -static-pie", "gcc -O3 -flto -no-pie -gdwarf-4 -gz",
		"gcc -O2 -D_FORTIFY_SOURCE=3 -fstack-protector-all -fstack-clash-protection -fcf-protection",
		"gcc -O3 -march=x86-64-v3", "clang -O3 -march=x86-64-v3",
	} {
		t.Run(build, func(t *testing.T) {
			if strings.Contains(build, "v3") && !cpu.X86.HasAVX2 {
				t.Skip("this CPU cannot run x86-64-v3")
			}
			words := strings.Fields(build)
			m := requireNativeOutput(t, testprog.BuildWith(t, words[0], "testdata/ordinary.c", append(words[1:], "-w", "-lm")...), "3 1.5 pear fig apple")
			requireBlame(t, m, "9 1 a", vm.HeapBufferOverflow, "tally")
		})
	}
}

func TestSeparateDebugFileGivesBounds(t *testing.T) {
	binary := testprog.Build(t, "testdata/bounds.c", "-O2", "-w")
	debug := filepath.Join(filepath.Dir(binary), "bounds.debug")
	for _, args := range [][]string{{"--only-keep-debug", "--compress-debug-sections", binary, debug}, {"--strip-all", "--add-gnu-debuglink", debug, binary}} {
		if log, err := exec.Command(testprog.Tool(t, "objcopy"), args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, log)
		}
	}
	m := newMachine(t, binary, vm.Config{Mode: vm.Exact, Notice: func(text string) { t.Error(text) }})
	requireBlame(t, m, "local_by_index 1", vm.StackBufferOverflow, "local_by_index")
	requireBlame(t, m, "global_write 1", vm.GlobalBufferOverflow, "global_write")
}

func TestCPlusPlus(t *testing.T) {
	testprog.Slow(t)
	for _, flags := range [][]string{{"-O2"}, {"-O0", "-static"}} {
		m := requireNativeOutput(t, testprog.Build(t, "testdata/ordinary.cc", flags...), "none 2.5")
		for form := range strings.FieldsSeq("plain array nothrow aligned aligned-array sized") {
			requireBlame(t, m, form, vm.HeapUseAfterFree, "allocate")
		}
	}
}

func TestPluginsThatInputsChooseKeepTheirTranslations(t *testing.T) {
	var plugins []string
	for _, body := range []string{"return 0;", "volatile int zero = 0; return zero * 3;"} {
		built := testprog.Build(t, testprog.Source(t, "plugin.c", "int run(void) { "+body+" }"), "-shared", "-fPIC")
		plugins = append(plugins, filepath.Join(t.TempDir(), strconv.Itoa(len(plugins))+".so"))
		if code, err := os.ReadFile(built); err != nil || os.WriteFile(plugins[len(plugins)-1], code, 0o700) != nil {
			t.Fatal("cannot copy", built)
		}
	}
	m := newMachine(t, testprog.Build(t, testprog.Source(t, "host.c", `
#include <dlfcn.h>
#include <unistd.h>
char path[4096];
int main(void) { return read(0, path, sizeof path) < 0 || ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "run"))(); }`)), vm.Config{})
	var before uint64
	for range 2 {
		before = m.TranslationCost()
		for _, plugin := range plugins {
			requireClean(t, m.Run([]byte(plugin)))
		}
	}
	if again := m.TranslationCost() - before; again != 0 {
		t.Errorf("loading the same plug-ins again costs %d of translation", again)
	}
}
