package suppress

import (
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

const source = `static inline __attribute__((always_inline)) void inner(void) { __asm__ volatile("nop; nop"); }
void parse_row(void) { inner(); }
void xmalloc(void) {}
int main(void) {}
`

func TestMatch(t *testing.T) {
	m, err := program.Open(testprog.Build(t, testprog.Source(t, "table.c", source), "-O1"))
	if err != nil {
		t.Fatal(err)
	}
	stack := func(functions ...string) (all []program.Location) {
		for _, name := range functions {
			addr, _ := m.Function(name)
			all = append(all, program.Location{Module: m, Addr: addr})
		}
		return all
	}
	const overflow = "heap-buffer-overflow"
	access := Error{Kind: overflow, Size: 4, Stack: stack("parse_row", "main")}
	copying := Error{Kind: overflow, Size: 9, Function: "memcpy", Stack: access.Stack}
	lost := Error{Kind: leak, Function: "malloc", Stack: stack("xmalloc", "parse_row", "main")}
	shift := Error{Kind: "invalid-shift-base", Stack: access.Stack}
	block := func(lines ...string) string { return "{\n name\n " + strings.Join(lines, "\n ") + "\n}\n" }
	for _, c := range []struct {
		text string
		e    Error
		want bool
	}{
		{overflow + ":parse", access, true},
		{overflow + ":main", access, true},
		{overflow + ":^main$", access, false},
		{overflow + ":^inner$", access, true},
		{overflow + ":^row", access, false},
		{overflow + ":p*_row", access, true},
		{overflow + ":p.rse", access, false},
		{overflow + ":table.c:1$", access, true},
		{overflow + ":table.c:2$", access, false},
		{"SEGV:parse", access, false},
		{"*:/table", access, true},
		{"leak:^main$", lost, true},
		{"memory-leak:^main$", lost, false},
		{"memory-leak:^inner$", lost, true},
		{"interceptor_name:memcpy", copying, true},
		{"interceptor_via_fun:main", copying, true},
		{"interceptor_via_fun:main", access, false},
		{"shift-base:inner", shift, true},
		{"shift-base:main", shift, false},
		{"race:inner", access, false},
		{"```\n# why\n  " + overflow + ": parse \n```", access, true},
		{block("Memcheck:Addr4", "fun:inner", "fun:parse_???"), access, true},
		{block("Memcheck:Addr8", "fun:inner"), access, false},
		{block("Memcheck:Addr4", "fun:main"), access, false},
		{block("Helgrind,Memcheck:Addr4", "...", "fun:main"), access, true},
		{block("Memcheck:Addr4", "src:table.c:1", "obj:*/table"), access, true},
		{block("Memcheck:Addr1", "fun:memmove@@GLIBC_2.14", "fun:inner"), copying, true},
		{block("Memcheck:Leak", "match-leak-kinds: definite", "fun:malloc", "fun:xmalloc"), lost, true},
		{block("Memcheck:Leak", "match-leak-kinds: reachable", "fun:malloc"), lost, false},
		{block("Memcheck:Leak", "fun:_Znwm", "..."), Error{Kind: leak, Function: "operator new", Stack: access.Stack}, true},
		{block("Helgrind:Race", "..."), access, false},
	} {
		rules, _, err := Parse(c.text)
		if got := rules.Match(c.e) != nil; err != nil || got != c.want {
			t.Errorf("%q on a %s: %v, %v", c.text, c.e.Kind, got, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"\nparse_row":                         "line 2: \"parse_row\" is no rule",
		"overflow:parse":                      "is no kind of error",
		"{\nname\nMemcheck:Leak\nfun:f":       "has no end",
		"{\nMemcheck:Leak\nfun:f\n}":          "lacks a name",
		"{\nname\nMemcheck:Leak\nmalloc\n}\n": "is no frame",
	} {
		if _, _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
	if _, note, _ := Parse("race:f\nleak:g"); !strings.Contains(note, `skipped: 1, such as "race:f"`) {
		t.Errorf("the note is %q", note)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("leak:^a*$\n{\nn\nMemcheck:Param\nwrite(buf)\n...\nsrc:a.c:1\n}")
	f.Add("{\nn\nMemcheck:Leak\nmatch-leak-kinds: all\n}")
	f.Fuzz(func(t *testing.T, text string) {
		rules, _, err := Parse(text)
		if rules.Match(Error{Kind: leak, Function: "malloc", Stack: []program.Location{{}}}); err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("%v names no line", err)
		}
	})
}
