package campaign

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

// sanitized has bugs that only a sanitizer's build shows, each behind an input that no mutation finds.
var sanitized = []struct{ name, sanitizer, kind, source string }{
	{"an index past a local", "address", "stack-buffer-overflow", `
void test(void) {
	volatile char line[104], next[64];
	line[0] = next[0] = 0;
	if (u32(0) != 0x61616161) line[u32(0) * 0x9e3779b1 % 1000003 % 105] = 1; // SITE
}`},
	{"an index past a global", "address", "global-buffer-overflow", `
int table[5000];
void test(void) {
	uint32_t i = (u32(0) ^ 0x61616161) * 0x9e3779b1;
	if (i <= 5000) sink = table[i]; // SITE
}`},
	{"a copy into a local", "address", "stack-buffer-overflow", `
char source[4000];
void test(void) {
	char line[2000];
	uint32_t n = (u32(0) ^ 0x61616161) * 0x9e3779b1 + 1;
	if (n <= 2001) memcpy(line, source, n); // SITE
	__asm__ volatile("" ::"r"(line) : "memory");
}`},
	{"an index past a heap object", "address", "heap-buffer-overflow", `
void test(void) {
	volatile char *p = malloc(4000);
	uint32_t i = (u32(0) ^ 0x61616161) * 0x9e3779b1;
	if (i <= 4000) p[i] = 1; // SITE
}`},
	{"an index into poison", "address", "use-after-poison", `
void __asan_poison_memory_region(volatile void *, size_t);
void test(void) {
	volatile char *p = malloc(8000);
	__asan_poison_memory_region(p + 4000, 4000);
	uint32_t i = (u32(0) ^ 0x61616161) * 0x9e3779b1;
	if (i <= 4000) p[i] = 1; // SITE
}`},
	{"a sum that overflows", "undefined", "signed-integer-overflow", `
void test(void) {
	int32_t x = u32(0) * 0x9e3779b1;
	sink = x + 1; // SITE
}`},
	{"a shift that is too far", "undefined", "invalid-shift-exponent", `
void test(void) {
	uint32_t n = (u32(0) ^ 0x61616161) * 0x9e3779b1;
	if (n <= 32) sink = 1u << n; // SITE
}`},
}

// TestSolverFindsWhatASanitizerChecks has the build itself judge the result, natively.
func TestSolverFindsWhatASanitizerChecks(t *testing.T) {
	testprog.Slow(t)
	builds := []struct{ compiler, level string }{{"gcc", "-O2"}, {"clang", "-O0"}, {"clang", "-O2"}, {"gcc", "-O0"}}
	for i, c := range sanitized {
		for j, build := range builds {
			if !*allBuilds && j != i%len(builds) {
				continue
			}
			t.Run(c.name+"/"+build.compiler+build.level, func(t *testing.T) {
				source, _, specs := fixture(t, c.source, "-c")
				binary := testprog.BuildWith(t, build.compiler, source, build.level, "-fsanitize="+c.sanitizer)
				input := exposeOnlyWith(t, configure(t, []string{binary}, specs, "aaaa").solving(), "")
				if input == nil {
					t.Fatal("not exposed")
				}
				cmd := exec.Command(binary)
				cmd.Stdin = bytes.NewReader(input)
				cmd.Env = []string{"ASAN_OPTIONS=symbolize=0", "UBSAN_OPTIONS=symbolize=0:report_error_type=1:print_summary=1"}
				if report, _ := cmd.CombinedOutput(); !strings.Contains(string(report), "Sanitizer: "+c.kind) {
					t.Errorf("natively, %q gives:\n%s", input, report)
				}
			})
		}
	}
}
