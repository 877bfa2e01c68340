package cfg

import (
	"os/exec"
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

// BenchmarkBuildCompiler analyzes GCC's cc1, which has about 20 MB of code.
func BenchmarkBuildCompiler(b *testing.B) {
	path, err := exec.Command(testprog.Tool(b, "gcc"), "-print-prog-name=cc1").Output()
	if err != nil {
		b.Fatal(err)
	}
	prog, err := program.Load(strings.TrimSpace(string(path)), nil)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := Build(prog); err != nil {
			b.Fatal(err)
		}
	}
}
