package vm_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// The child binds its symbols lazily, for which the loader saves the vector registers.
func TestAProgramMarkedAsV3Starts(t *testing.T) {
	if !cpu.X86.HasAVX2 {
		t.Skip("this CPU cannot run the program")
	}
	source := testprog.Source(t, "v3.c", `#include <math.h>
#include <stdio.h>
#include <unistd.h>
int main(int n, char **v) {
  printf("%d %.12f\n", !!__builtin_cpu_supports("avx2"), pow(1.5 + getchar(), 0.3 * n));
  if (n == 1) fflush(stdout), execl(v[0], v[0], "again", NULL);
}`)
	binary := testprog.Build(t, source, "-O2", "-march=x86-64-v3", "-Wl,-z,x86-64-v3,-z,lazy", "-lm")
	want, _, _ := runNatively(t, binary, "ab")
	for _, mode := range modes {
		var got strings.Builder
		requireClean(t, newMachine(t, binary, vm.Config{Mode: mode, Stdout: &got}).Run([]byte("ab")))
		requireSameLines(t, got.String(), want)
	}
	if _, err := program.Load(testprog.Build(t, source, "-Wl,-z,x86-64-v4", "-lm"), nil); err == nil || !strings.Contains(err.Error(), "x86-64-v4") {
		t.Errorf("a program marked as v4: %v", err)
	}
}
