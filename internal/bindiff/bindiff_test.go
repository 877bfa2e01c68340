package bindiff

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

const source = `#include <assert.h>
#include <stdio.h>
#define LIMIT 16
struct record { int kind; char name[8]; long size; };
static const short widths[] = { 1, 2, 4, 8 };
static const char *const names[] = { "one", "two" };
char buffer[64];
int limited(int n) { return n < LIMIT; }
long size(struct record *r) { return r->size; }
int width(int i) { return widths[i]; }
const char *name(int i) { return names[i]; }
char *scratch(void) { return buffer; }
int greet(void) { return puts("hello") + 1; }
double scale(double x) { return x * 1.5; }
int checked(int n) { assert(n); return limited(n) + 1; }
int main(void) { return 0; }
`

func TestChanged(t *testing.T) {
	testprog.Slow(t)
	for _, flags := range [][]string{{"-O1", "-fno-inline"}, {"-O0", "-no-pie", "-fno-pie"}} {
		path := filepath.Join(t.TempDir(), "prog.c") // assert has the path in its text
		build := func(text string) *program.Module {
			err := os.WriteFile(path, []byte(text), 0o600)
			m, failure := program.Open(testprog.Build(t, path, flags...))
			if err != nil || failure != nil {
				t.Fatal(err, failure)
			}
			return m
		}
		old := build(source)
		if !Identical(build(strings.ReplaceAll(source, "int i)", "int i /* index */)")), old) {
			t.Error("a comment makes the builds differ")
		}
		for _, c := range []struct{ from, to, want string }{
			{"LIMIT 16", "LIMIT 17", "limited"},
			{"name[8]", "name[24]", "size"},
			{"4, 8 }", "4, 9 }", "width"},
			{`"two"`, `"three"`, "name"},
			{"[64]", "[32]", "scratch"},
			{"hello", "good day", "greet"},
			{"1.5", "2.5", "scale"},
			{"int limited", "int pad[99] = {1};\n\nint first(void) { return getchar() + *pad; }\nint limited", "first"},
		} {
			m, names := build(strings.Replace(source, c.from, c.to, 1)), []string(nil)
			for _, e := range Changed(m, old) {
				names = append(names, e.Symbol)
			}
			if got := strings.Join(names, " "); got != c.want || Identical(m, old) {
				t.Errorf("%v, with %s for %s: %q have changed, want %q", flags, c.to, c.from, got, c.want)
			}
		}
	}
}
