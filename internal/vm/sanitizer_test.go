package vm_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// casesOf returns the functions of a fixture that an input can name.
func casesOf(t *testing.T, source string, module *program.Module) (names []string) {
	t.Helper()
	text, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^CASE (\w+)`).FindAllStringSubmatch(string(text), -1) {
		if _, built := module.Function(match[1]); built {
			names = append(names, match[1])
		}
	}
	return names
}

// nativeRun is what a build did on the host.
type nativeRun struct {
	stdout, report string
	status         int
	kind           vm.Kind // of its first report
}

var (
	summaryLine  = regexp.MustCompile(`SUMMARY: \w+Sanitizer: ([\w-]+)`)
	accessLine   = regexp.MustCompile(`(READ|WRITE) of size (\d+)|caused by a (READ|WRITE)`)
	variableLine = regexp.MustCompile(`'(\w+)'.*<== Memory access|right of global variable '(\w+)'`)
)

func runSanitized(t *testing.T, binary, input string, env ...string) (r nativeRun) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(binary)
	cmd.Env = append([]string{
		"ASAN_OPTIONS=symbolize=0:detect_leaks=0:detect_stack_use_after_return=1",
		"UBSAN_OPTIONS=symbolize=0:report_error_type=1:print_summary=1",
	}, env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	r = nativeRun{stdout: stdout.String(), report: stderr.String(), status: cmd.ProcessState.ExitCode()}
	if match := summaryLine.FindStringSubmatch(r.report); match != nil {
		r.kind = vm.Kind(match[1])
	}
	return r
}

// ownLine returns the innermost line of the fixture on a stack.
func ownLine(stack []program.Location) int {
	for _, at := range stack {
		if at.Module == nil || at.Module.RuntimeAt(at.Addr) {
			continue
		}
		for _, frame := range at.Module.Symbolize(at.Addr) {
			if strings.Contains(frame.File, "testdata/") {
				return frame.Line
			}
		}
	}
	return 0
}

// line returns the line of the fixture that the first report names.
func (r nativeRun) line(module *program.Module) int {
	if match := regexp.MustCompile(`:(\d+):\d+: runtime error`).FindStringSubmatch(r.report); match != nil {
		line, _ := strconv.Atoi(match[1])
		return line
	}
	var stack []program.Location
	for _, match := range regexp.MustCompile(`#\d+ .*/`+module.Name+`\+0x(\w+)\)`).FindAllStringSubmatch(r.report, -1) {
		addr, _ := strconv.ParseUint(match[1], 16, 64)
		stack = append(stack, program.Location{Module: module, Addr: addr})
	}
	return ownLine(stack)
}

// sanitizedBuild is a fixture on a machine of each mode.
type sanitizedBuild struct {
	path     string
	module   *program.Module
	cases    []string
	machines map[string]*vm.Machine
	stdout   *bytes.Buffer
}

// eachBuild runs a test on each build of a fixture, which is given as a compiler and its flags.
func eachBuild(t *testing.T, source string, builds []string, test func(*testing.T, sanitizedBuild)) {
	testprog.Slow(t)
	for _, build := range builds {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := append(strings.Fields(build), "-w", "-rdynamic", "-U_FORTIFY_SOURCE", "-lm")
			b := sanitizedBuild{path: testprog.BuildWith(t, words[0], source, words[1:]...), machines: map[string]*vm.Machine{}, stdout: new(bytes.Buffer)}
			var err error
			if b.module, err = program.Open(b.path); err != nil {
				t.Fatal(err)
			}
			b.cases = casesOf(t, source, b.module)
			for name, mode := range modes {
				b.machines[name] = newMachine(t, b.path, vm.Config{Mode: mode, Stdout: b.stdout, Notice: func(text string) { t.Error("notice:", text) }})
			}
			test(t, b)
		})
	}
}

// requireAgreement runs all cases on one machine, so it also shows that no run leaves poison for the next.
func requireAgreement(t *testing.T, b sanitizedBuild) {
	silent := 0
	for _, name := range b.cases {
		native := runSanitized(t, b.path, name)
		if native.kind == "" && !strings.Contains(name, "clean") && name != "leak" {
			silent++ // the compiler has removed the bug, or left it unchecked
		}
		for mode, m := range b.machines {
			b.stdout.Reset()
			r := m.Run([]byte(name))
			if native.kind == "" {
				if len(r.Errors) > 0 || r.End != vm.Exited || r.Status != native.status || b.stdout.String() != native.stdout {
					t.Errorf("%s, %s: end %d, status %d, failure %v, errors %+v, output\n%s\nnatively %+v", name, mode, r.End, r.Status, r.Failure, r.Errors, b.stdout, native)
				}
			} else if why := native.differsFrom(r, b.module); why != "" {
				t.Errorf("%s, %s: %s: end %d, failure %v, errors %+v; natively\n%.700s", name, mode, why, r.End, r.Failure, r.Errors, native.report)
			}
		}
	}
	if silent > len(b.cases)/8 || len(b.cases) == 0 {
		t.Errorf("the sanitizer sees no bug in %d of %d cases", silent, len(b.cases))
	}
}

func (r nativeRun) differsFrom(ours *vm.Result, module *program.Module) string {
	if len(ours.Errors) == 0 || ours.Errors[0].Kind != r.kind {
		return "another kind"
	}
	e := ours.Errors[0]
	if line := ownLine(e.Stack); line == 0 || line != r.line(module) {
		return "on line " + strconv.Itoa(line)
	}
	if match := accessLine.FindStringSubmatch(r.report); match != nil {
		// An interceptor knows the whole of a string, where the machine sees the C library's first bad access.
		inLibrary := e.Stack[0].Module != module || strings.HasPrefix(e.Function, "str")
		if e.Write != (match[1]+match[3] == "WRITE") || match[2] != "" && !inLibrary && match[2] != strconv.FormatUint(e.Size, 10) {
			return "another access"
		}
	}
	if match := variableLine.FindStringSubmatch(r.report); match != nil && e.Size > 0 && !strings.Contains(e.Detail, match[1]+match[2]) {
		return "another variable"
	}
	if wentOn := strings.HasSuffix(r.stdout, "done\n"); wentOn && ours.End != vm.Exited && !ours.Damaged() {
		return "it does not go on"
	}
	return ""
}

func TestASanBuildsReportWhatTheyDoNatively(t *testing.T) {
	eachBuild(t, "testdata/asan.c", []string{
		"gcc -O0 -fsanitize=address", "gcc -O2 -fsanitize=address", "clang -O0 -fsanitize=address", "clang -O2 -fsanitize=address",
		"gcc -O1 -no-pie -fsanitize=address -static-libasan --param asan-instrumentation-with-call-threshold=0",
		"clang -O1 -fsanitize=address -fsanitize-recover=address -fdata-sections -fsanitize-address-globals-dead-stripping",
	}, requireAgreement)
}

func TestASanBuildsOfCPlusPlus(t *testing.T) {
	eachBuild(t, "testdata/asan.cc", []string{"g++ -O1 -fsanitize=address", "clang++ -O1 -fsanitize=address"}, requireAgreement)
}

func TestUBSanBuildsReportWhatTheyDoNatively(t *testing.T) {
	const more = "-fsanitize=unsigned-integer-overflow,implicit-conversion,float-divide-by-zero"
	eachBuild(t, "testdata/ubsan.cc", []string{
		"g++ -O0 -fsanitize=undefined,float-cast-overflow", "g++ -O2 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all",
		"clang++ -O0 -fsanitize=undefined " + more, "clang++ -O2 -fsanitize=address,undefined -fno-sanitize-recover=all " + more,
	}, requireAgreement)
}

// coarseKinds is what a check that comes with no operands is called, where that is not what the full runtime says.
var coarseKinds = map[vm.Kind]vm.Kind{
	"integer-divide-by-zero": "divrem-overflow", "invalid-shift-base": "shift-out-of-bounds", "invalid-shift-exponent": "shift-out-of-bounds",
	"null-pointer-use": "type-mismatch", "misaligned-pointer-use": "type-mismatch", "invalid-bool-load": "load-invalid-value",
	"invalid-enum-load": "load-invalid-value", "nullptr-with-nonzero-offset": "pointer-overflow",
}

func TestChecksWithNoOperandsAreNamed(t *testing.T) {
	builds := []string{
		"clang++ -O0 -DNO_TYPES -fsanitize=undefined -fsanitize-trap=undefined", "clang++ -O2 -DNO_TYPES -fsanitize=undefined -fsanitize-trap=undefined",
		"clang++ -O2 -DNO_TYPES -fsanitize=undefined -fsanitize-minimal-runtime",
	}
	testprog.Slow(t)
	oracle := testprog.BuildWith(t, "clang++", "testdata/ubsan.cc", "-w", "-rdynamic", "-fsanitize=undefined")
	eachBuild(t, "testdata/ubsan.cc", builds, func(t *testing.T, b sanitizedBuild) {
		for _, name := range b.cases {
			want := runSanitized(t, oracle, name)
			if coarse, ok := coarseKinds[want.kind]; ok {
				want.kind = coarse
			} else if name == "divide_least" {
				want.kind = "divrem-overflow"
			}
			for mode, m := range b.machines {
				switch r := m.Run([]byte(name)); {
				case want.kind == "":
					requireClean(t, r)
				case len(r.Errors) == 0 || r.Errors[0].Kind != want.kind || ownLine(r.Errors[0].Stack) != want.line(b.module):
					t.Errorf("%s, %s: errors %+v; want %s on line %d", name, mode, r.Errors, want.kind, want.line(b.module))
				}
			}
		}
	})
}

func TestTrapsOfGCCAreBlamedOnTheirChecks(t *testing.T) {
	source := testprog.Source(t, "prog.c", `#include <stdio.h>
		int table[4];
		int main(void) {
			int c = getchar(), d = getchar();
			printf("%d", c * 20000000);
			return table[d - '0'];
		}`)
	for _, level := range []string{"-O0", "-O2"} {
		binary := testprog.Build(t, source, level, "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")
		for _, mode := range modes {
			m := newMachine(t, binary, vm.Config{Mode: mode})
			requireClean(t, m.Run([]byte("a0")))
			for input, want := range map[string]struct {
				kind vm.Kind
				line int
			}{"z0": {"signed-integer-overflow", 5}, "a9": {"undefined-behavior", 6}} {
				r := m.Run([]byte(input))
				if r.End != vm.Crashed || len(r.Errors) != 1 || r.Errors[0].Kind != want.kind {
					t.Fatalf("%s, %s: end %d, errors %+v", level, input, r.End, r.Errors)
				}
				if at := r.Errors[0].Stack[0]; at.Module.Symbolize(at.Addr)[0].Line != want.line {
					t.Errorf("%s, %s: blamed on %+v", level, input, at.Module.Symbolize(at.Addr))
				}
			}
		}
	}
}

func TestUndefinedBehaviourIsDescribedAndReportedOnce(t *testing.T) {
	eachBuild(t, "testdata/ubsan.cc", []string{"clang++ -O1 -fsanitize=undefined"}, func(t *testing.T, b sanitizedBuild) {
		for input, want := range map[string][]string{
			"goes_on":     {"2147483647 + 1 does not fit in 'int'", "the 32-bit type 'int' is shifted by 32"},
			"wide_add":    {"170141183460469231731687303715884105727 + 1 does not fit in '__int128'"},
			"subtract":    {"-2147483647 - 2 does not fit in 'int'"},
			"bad_cast":    {"1e+30 does not fit in 'int'"},
			"index_past":  {"the index 6 is outside 'int[5]'"},
			"wrong_class": {"which holds an object of type 'Left'"},
		} {
			for range 2 {
				r := b.machines["exact"].Run([]byte(input))
				if !slices.EqualFunc(r.Errors[:min(len(r.Errors), len(want))], want, func(e vm.Error, detail string) bool { return strings.HasSuffix(e.Detail, detail) }) ||
					input == "goes_on" && len(r.Errors) != 2 {
					t.Errorf("%s: errors %+v", input, r.Errors)
				}
			}
		}
	})
}

func TestOptionalChecksInASanBuilds(t *testing.T) {
	eachBuild(t, "testdata/asan.c", []string{"gcc -O1 -fsanitize=address", "clang -O0 -fsanitize=address"}, func(t *testing.T, b sanitizedBuild) {
		leaks := newMachine(t, b.path, vm.Config{Mode: vm.Exact, Checks: vm.CheckLeaks})
		if r := leaks.Run([]byte("leak")); len(r.Errors) != 1 || r.Errors[0].Detail != "direct leak of 33 byte(s) in 1 object(s)" {
			t.Errorf("errors %+v", r.Errors)
		}
		requireClean(t, leaks.Run([]byte("clean_of_leaks")))
		if native := runSanitized(t, b.path, "clean_of_leaks", "ASAN_OPTIONS=detect_stack_use_after_return=1"); native.status != 0 {
			t.Errorf("natively: %s", native.report)
		}
		deep := newMachine(t, b.path, vm.Config{Mode: vm.Exact, Deep: true, Checks: vm.CheckUninitialized})
		for _, name := range strings.Fields("clean_library clean_recursion clean_longjmp clean_threads clean_poisoning") {
			requireClean(t, deep.Run([]byte(name)))
		}
		if r := deep.Run([]byte("out_of_scope")); len(r.Errors) != 1 || r.Errors[0].Kind != "stack-use-after-scope" {
			t.Errorf("errors %+v", r.Errors)
		}
	})
}

// The assembly that stands in for the string functions has its own test of the shadow.
func TestStringFunctionsStopAtPoisonToTheByte(t *testing.T) {
	source := testprog.Source(t, "prog.c", `#include <sanitizer/asan_interface.h>
		#include <string.h>
		#include <unistd.h>
		_Alignas(8) char area[512], other[512];
		int main(void) {
			unsigned char in[4];
			read(0, in, 4);
			memset(area, 'a', sizeof area);
			area[in[1] + in[2] - 1] = 0;
			ASAN_POISON_MEMORY_REGION(area + in[3], 8 - in[3] % 8);
			switch (in[0]) {
			case 0: memset(area + in[1], 0, in[2]); break;
			case 1: memcpy(other, area + in[1], in[2]); break;
			case 2: strcpy(other, area + in[1]);
			}
		}`)
	binary, random := testprog.Build(t, source, "-w", "-fno-builtin", "-fsanitize=address"), rand.New(rand.NewPCG(1, 2))
	for _, mode := range modes {
		m := newMachine(t, binary, vm.Config{Mode: mode})
		for range 3000 {
			start, size := random.IntN(24), 1+random.IntN(200)
			poison := []int{random.IntN(256), start + size - 1, start + size, max(start, 1) - 1}[random.IntN(4)]
			want := poison < start+size && poison|7 >= start
			if r := m.Run([]byte{byte(random.IntN(3)), byte(start), byte(size), byte(poison)}); (len(r.Errors) > 0) != want {
				t.Fatalf("%d bytes at %d, with poison at %d: errors %+v", size, start, poison, r.Errors)
			}
		}
	}
}

func TestOrdinaryProgramsRunWithSanitizers(t *testing.T) {
	testprog.Slow(t)
	requireNativeOutput(t, testprog.Build(t, "testdata/ordinary.c", "-O2", "-w", "-fsanitize=address,undefined", "-lm"), "3 1.5 pear fig apple")
	requireNativeOutput(t, testprog.BuildWith(t, "clang++", "testdata/ordinary.cc", "-O1", "-w", "-std=c++17", "-fsized-deallocation", "-fsanitize=undefined"), "none 2.5")
}

func TestASanOptionsAreHeeded(t *testing.T) {
	testprog.Slow(t)
	const off = "detect_stack_use_after_return=0"
	hook := testprog.Source(t, "options.c", `const char *__asan_default_options(void) { return "verbosity=0 `+off+`"; }`)
	for _, compiler := range []string{"gcc", "clang"} {
		plain := testprog.BuildWith(t, compiler, "testdata/asan.c", "-w", "-rdynamic", "-fsanitize=address", "-lm")
		hooked := testprog.BuildWith(t, compiler, "testdata/asan.c", "-w", "-rdynamic", "-fsanitize=address", "-lm", hook)
		requireClean(t, newMachine(t, hooked, vm.Config{}).Run([]byte("returned")))
		m := newMachine(t, plain, vm.Config{Env: []string{"ASAN_OPTIONS=allow_user_poisoning=false:" + off}})
		for _, name := range strings.Fields("returned poisoned clean_longjmp clean_recursion clean_threads clean_contexts") {
			requireClean(t, m.Run([]byte(name)))
		}
		if r := m.Run([]byte("local_past")); len(r.Errors) != 1 || r.Errors[0].Detail != "0 bytes after the 13-byte local variable line" {
			t.Errorf("%s, on the real stack: errors %+v", compiler, r.Errors)
		}
	}
}

func TestASanInHarnessesAndPlugins(t *testing.T) {
	testprog.Slow(t)
	harness := testprog.Source(t, "harness.c", `#include <stddef.h>
		char table[10];
		int LLVMFuzzerTestOneInput(const char *data, size_t size) { if (size > 0) table[data[0] - 'a'] = 1; return 0; }`)
	library := testprog.Build(t, harness, "-O1", "-fsanitize=address", "-shared", "-fPIC")
	loader := testprog.Source(t, "loader.c", `#include <dlfcn.h>
		#include <stdio.h>
		int main(void) {
			char c = getchar();
			void *plugin = dlopen("`+library+`", RTLD_NOW);
			((int (*)(char *, long))dlsym(plugin, "LLVMFuzzerTestOneInput"))(&c, 1);
			return dlclose(plugin);
		}`)
	for name, binary := range map[string]string{
		"libFuzzer": testprog.BuildWith(t, "clang", harness, "-O1", "-fsanitize=address,fuzzer"),
		"stripped":  testprog.BuildWith(t, "clang", harness, "-O1", "-fsanitize=address,fuzzer", "-rdynamic", "-s"),
		"library":   library,
		"plug-in":   testprog.Build(t, loader, "-fsanitize=address"),
	} {
		for _, mode := range modes {
			m := newMachine(t, binary, vm.Config{Mode: mode})
			for range 2 {
				requireClean(t, m.Run([]byte("j")))
				if r := m.Run([]byte("k")); len(r.Errors) != 1 || r.Errors[0].Detail != "0 bytes after the 10-byte global table" {
					t.Errorf("%s: end %d, failure %v, errors %+v", name, r.End, r.Failure, r.Errors)
				}
			}
		}
	}
	plain := testprog.Build(t, loader)
	if r := newMachine(t, plain, vm.Config{}).Run([]byte("j")); r.End != vm.Failed || !strings.Contains(r.Failure.Error(), "-fsanitize=address") {
		t.Errorf("in a plain program: end %d, failure %v", r.End, r.Failure)
	}
	if r := newMachine(t, plain, vm.Config{Env: []string{"LD_PRELOAD=libasan.so.8"}}).Run([]byte("k")); len(r.Errors) != 1 {
		t.Errorf("preloaded: end %d, failure %v", r.End, r.Failure)
	}
}
