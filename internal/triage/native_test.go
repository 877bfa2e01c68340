package triage

import (
	"os"
	"testing"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

const nativeSource = `#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
volatile int sink, zero;
int divide(int n) { return n / zero; }
int main(void) {
	char in[2] = {0}, *p = calloc(8, 1), big[64] = {0};
	read(0, in, 2);
	if (in[0] == 'c') memcpy(p, big, in[1]);
	if (in[0] == 'a') assert(!p);
	if (in[0] == 'f') { free(p); free(p); }
	if (in[0] == 'd') sink = divide(p[in[1] - '0']);
}
`

func shows(run finding.NativeRun, f *finding.Finding) bool {
	_, ok := run.Showing(f)
	return ok
}

func TestNativeRunsAreComparedWithFindings(t *testing.T) {
	testprog.Slow(t)
	file := testprog.Source(t, "prog.c", nativeSource)
	plain := testprog.Build(t, file, "-w")
	prog, err := program.Load(plain, nil)
	if err != nil {
		t.Fatal(err)
	}
	command := finding.Command{Program: prog, Args: []string{plain}, MemoryLimit: 256 << 20}
	examiner, err := NewExaminer(command.Machine(""), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer examiner.Close()
	// The last two share a line of main: one fails in it, and the other in what it calls.
	inputs := [][2]string{
		{"c ", "heap-buffer-overflow prog.c:10 in main"}, {"a", "ABRT prog.c:11 in main"}, {"f", "double-free prog.c:12 in main"},
		{"d8", "heap-buffer-overflow prog.c:13 in main"}, {"d0", "FPE prog.c:6 in divide"},
	}
	var findings []*finding.Finding
	for _, c := range inputs {
		findings = append(findings, examiner.first([]byte(c[0])))
	}
	// Where clang has no symbolizer of its own, binutils' serves.
	command.Env = []string{"ASAN_OPTIONS=allow_addr2line=1", "PATH=" + os.Getenv("PATH")}
	for _, compiler := range []string{"gcc", "clang"} {
		build := testprog.BuildWith(t, compiler, file, "-w", "-fsanitize=address")
		for i, c := range inputs {
			run, err := command.RunNatively(build, "", []byte(c[0]), findings[i].Kind)
			if err != nil || run.Detail != c[1] || !shows(run, findings[i]) {
				t.Errorf("%s, %q: %v, %+v", compiler, c[0], err, run)
			}
			for j, other := range inputs {
				if j != i && shows(run, findings[j]) {
					t.Errorf("%s: the run on %q is taken for the finding of %q", compiler, c[0], other[0])
				}
			}
		}
	}
	if run, err := command.RunNatively(plain, "", []byte("d0"), vm.FPE); err != nil || run.Detail != "killed by SIGFPE" || !shows(run, findings[len(findings)-1]) {
		t.Errorf("without a sanitizer: %v, %+v", err, run)
	}
}

// confirms checks what another build says of the finding that an input has in a plain one.
func confirms(t *testing.T, plain, build, input, detail string) {
	t.Helper()
	prog, err := program.Load(plain, nil)
	if err != nil {
		t.Fatal(err)
	}
	command := finding.Command{Program: prog, Args: []string{plain}, Env: []string{"PATH=" + os.Getenv("PATH")}}
	examiner, err := NewExaminer(command.Machine(""), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer examiner.Close()
	f := examiner.first([]byte(input))
	if f == nil {
		t.Fatalf("%q shows no error", input)
	}
	if run, err := command.RunNatively(build, testprog.Source(t, "input", input), []byte(input), f.Kind); err != nil || run.Detail != detail || !shows(run, f) {
		t.Errorf("%q: %v, %+v for %+v", input, err, run, f)
	}
}

func TestAWriteThroughAFailedMallocIsConfirmed(t *testing.T) {
	file := testprog.Source(t, "prog.c", "#include <stdio.h>\n#include <stdlib.h>\nint main(void) {\n"+
		"volatile char *p = malloc((signed char)getchar());\n*p = 1;\n}\n")
	confirms(t, testprog.Build(t, file), testprog.Build(t, file, "-fsanitize=address"), "\xff", "SEGV prog.c:5 in main")
}

func TestLibFuzzersReportsAreRead(t *testing.T) {
	testprog.Slow(t)
	file := testprog.Source(t, "prog.c", "#include <stdlib.h>\nint LLVMFuzzerTestOneInput(const char *data, size_t size) {\n"+
		"if (size && *data == 'a')\nabort();\nreturn 0;\n}\n")
	plain := testprog.Build(t, file, "-shared", "-fPIC")
	confirms(t, plain, testprog.BuildWith(t, "clang", file, "-fsanitize=fuzzer"), "a", "deadly signal prog.c:4 in LLVMFuzzerTestOneInput")
}

func TestAPanicIsConfirmed(t *testing.T) {
	testprog.Slow(t)
	path := testprog.Build(t, fixtures+"ledger.rs", "-O")
	confirms(t, path, path, "u", "panic ledger.rs:20")
}
