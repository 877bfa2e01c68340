package vm_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

const leaksSource = `
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define KEEP extern "C" __attribute__((noipa))
struct node { node *next; long value; };
struct counted { ~counted() { asm volatile(""); } };
void *volatile global;
__thread void *volatile local;
volatile int zero;
KEEP void *keep(void *p) { return p; }
KEEP void scrub() { char junk[16384]; memset(junk, 0, sizeof junk); keep(junk); } // for LeakSanitizer, which scans exit's frames
KEEP void lose(size_t size) { keep(malloc(size)); }
KEEP void lose_copy() { keep(strdup("text")); }
KEEP void lose_new() { keep(new node); }
KEEP node *link_to(node *next) { node *n = (node *)calloc(1, sizeof *n); n->next = next; return n; }
KEEP void lose_list() { node *head = (node *)keep(malloc(16)); head->next = link_to(link_to(0)); }
KEEP void lose_ring() { node *first = link_to(0); first->next = link_to(first); }
KEEP void point_past() { global = (char *)malloc(24) + 24; }
KEEP void lose_through_free() { node *n = link_to(link_to(0)); free(keep(n)); }
KEEP void exit_holding() { void *volatile held = malloc(5); exit(3); }
KEEP void release() { free(global); global = 0; }
KEEP void drop() { global = 0; }
KEEP void allocate() { global = malloc(9); }
KEEP void *wait_holding(void *) { void *volatile held = malloc(7); local = malloc(6); zero = 1; for (;;) pause(); return held; }
KEEP void *lose_in_thread(void *) { lose(11); return 0; }
KEEP void run(int c) {
	pthread_t thread;
	switch (c) {
	case 'a': for (int i = zero; i < 3; i++) lose(100 + zero); break;
	case 'b': lose(1 << 20); break;
	case 'c': lose_copy(); lose_new(); break;
	case 'd': lose_list(); break;
	case 'e': lose_ring(); break;
	case 'f': point_past(); break;
	case 'g': lose_through_free(); break;
	case 'h': pthread_create(&thread, 0, lose_in_thread, 0); pthread_join(thread, 0); break;
	case 'i': allocate(); atexit(drop); break;
	case 'j': lose(13); scrub(); exit(0);
	case 'A': global = link_to(link_to(0)); break;
	case 'B': global = (char *)malloc(24) + 23; break;
	case 'C': global = malloc(0); local = malloc(1 << 20); break;
	case 'D': global = new counted[zero]; break;
	case 'E': exit_holding();
	case 'F': lose(1); _exit(0);
	case 'G': lose(1); raise(SIGTERM);
	case 'H': allocate(); atexit(release); break;
	case 'I': pthread_create(&thread, 0, wait_holding, 0); while (!zero) usleep(1000); break;
	case 'J': keep(fopen("/dev/null", "r")); setlocale(LC_ALL, "C.UTF-8"); puts("buffered"); break;
	case 'K': keep(dlopen("libresolv.so.2", RTLD_NOW)); break;
	case 'L': try { throw 1; } catch (int) {} break;
	case '1': *(void **)mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = malloc(8); break;
	}
}
int main() { run(getchar()); scrub(); }
`

// leaksOf describes each leak by its class, its bytes and the function that allocated it.
func leaksOf(result *vm.Result) (leaks []string) {
	for _, e := range result.Errors {
		var class string
		var bytes int
		if _, err := fmt.Sscanf(e.Detail, "%s leak of %d", &class, &bytes); err != nil || e.Kind != vm.MemoryLeak {
			return []string{fmt.Sprint(e)}
		}
		leaks = append(leaks, fmt.Sprint(class, " ", bytes, " ", functions(e.Stack)[0]))
	}
	slices.Sort(leaks)
	return leaks
}

var sanitizerLeak = regexp.MustCompile(`(?m)^(\w+) leak of (\d+) .*\n(?:.*libsanitizer.*\n)+.* in (\w+)`)

// sanitizerLeaks is leaksOf for LeakSanitizer. Indirect leaks count only if there is no direct one.
func sanitizerLeaks(binary string, input rune) (leaks []string) {
	cmd := exec.Command(binary)
	cmd.Env, cmd.Stdin = []string{}, strings.NewReader(string(input))
	out, _ := cmd.CombinedOutput()
	for _, m := range sanitizerLeak.FindAllStringSubmatch(string(out), -1) {
		if m[1] == "Direct" || !strings.Contains(string(out), "Direct leak") {
			leaks = append(leaks, fmt.Sprint(strings.ToLower(m[1]), " ", m[2], " ", m[3]))
		}
	}
	slices.Sort(leaks)
	return leaks
}

func TestLeaksAreThoseOfLeakSanitizer(t *testing.T) {
	testprog.Slow(t)
	const leaking, clean = "abcdefghij", "-ABCDEFGHIJKL"
	source := testprog.Source(t, "leaks.cc", leaksSource)
	oracle, want := testprog.Build(t, source, "-O1", "-fno-omit-frame-pointer", "-fsanitize=address"), map[rune][]string{}
	for _, input := range leaking + clean {
		if want[input] = sanitizerLeaks(oracle, input); (want[input] != nil) != strings.ContainsRune(leaking, input) {
			t.Errorf("%c: LeakSanitizer reports %q", input, want[input])
		}
	}
	want['1'] = nil // it does not look into memory from mmap, and so reports what is no leak
	for _, flags := range []string{"-O0", "-O1", "-O1 -static"} {
		m := newMachine(t, testprog.Build(t, source, strings.Fields(flags)...), vm.Config{Mode: vm.Exact, Checks: vm.CheckLeaks})
		for input, leaks := range want {
			if input == 'K' && strings.Contains(flags, "static") {
				continue // that loads a second C library
			}
			if got := leaksOf(m.Run([]byte{byte(input)})); !slices.Equal(got, leaks) {
				t.Errorf("%s, %c: got %q, want %q", flags, input, got, leaks)
			}
		}
		if errors := m.Run([]byte("d")).Errors; len(errors) != 1 || !strings.HasSuffix(errors[0].Detail, "through them of 32 byte(s) in 2 object(s)") {
			t.Errorf("%s: a lost list gives %+v", flags, errors)
		}
	}
}

func TestAHarnessLeaksOnlyWhatItsRunAllocated(t *testing.T) {
	binary := testprog.Build(t, testprog.Source(t, "harness.c", `
#include <stdlib.h>
void *volatile cache;
int LLVMFuzzerInitialize(int *argc, char ***argv) { cache = malloc(1); cache = 0; return 0; }
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
	cache = malloc(2);
	if (data[0] == 'l') cache = 0;
	return 0;
}`), "-shared", "-fPIC")
	m := newMachine(t, binary, vm.Config{Mode: vm.Exact, Checks: vm.CheckLeaks})
	for input, want := range map[string][]string{"k": nil, "l": {"direct 2 LLVMFuzzerTestOneInput"}} {
		if got := leaksOf(m.Run([]byte(input))); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", input, got, want)
		}
	}
}
