package mutate

import (
	"slices"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

func TestTablesGiveTheirKeywords(t *testing.T) {
	for _, flag := range []string{"-pie", "-no-pie"} {
		p, err := program.Load(testprog.Build(t, "testdata/table.c", "-O1", flag), nil)
		if err != nil {
			t.Fatal(err)
		}
		addr, _ := p.Main.Function("main")
		var c Constants
		c.Scan(program.Location{Module: p.Main, Addr: addr})
		got := asStrings(c.Tokens())
		if !slices.Contains(got, "insert") || !slices.Contains(got, "remove") || slices.Contains(got, "elsewhere") {
			t.Errorf("%s: got %q", flag, got)
		}
	}
}
