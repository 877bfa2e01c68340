/* Each function has one bug that AddressSanitizer sees, or looks as if it had. The input names the one to run. */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CASE APART void

/* Volatile, so that the compiler sees no bug and removes nothing. */
static volatile long one = 1, sink;
static char *volatile held;
char table[13];
static const int constants[5] = {1, 2, 3, 4, 5};

APART static void keep(const void *p) { __asm__ volatile("" ::"r"(p) : "memory"); }
APART static void leave(void) { char gone[24] = ""; held = gone; keep(gone); }
APART static void leave_large(void) { char gone[5000]; held = gone; keep(gone); }
APART static void poke(char *p, long at) { p[at] = 1; }

CASE local_past(void) { char before[8], line[13]; keep(before); line[12 + one] = 1; keep(line); }
CASE local_before(void) { int line[4] = {0}; keep(line); sink = line[-one]; }
CASE local_in_callee(void) { char line[32]; poke(line, 31 + one); keep(line); }
CASE local_wide(void) { char line[20] = ""; held = line; sink = *(long *)(held + 16); }
CASE local_odd_size(void) { struct odd { char c[11]; } line[2] = {0}, other; keep(line); other = line[one + 1]; keep(&other); }
CASE out_of_scope(void) { { char line[16] = ""; held = line; keep(line); } held[1] = 1; }
CASE large_out_of_scope(void) { { char line[4000]; held = line; keep(line); } held[3000] = 1; }
CASE returned(void) { leave(); sink = held[2]; }
CASE large_returned(void) { leave_large(); held[4999] = 1; }
CASE alloca_past(void) { char *p = alloca(9 + one); keep(p); p[9 + one] = 1; keep(p); }
CASE array_before(void) { char line[9 + one]; keep(line); sink = line[-one]; }
CASE global_past(void) { table[12 + one] = 1; }
CASE constant_past(void) { sink = constants[4 + one]; }
CASE literal_past(void) { held = "text"; sink = held[5]; }
CASE heap_past(void) { held = malloc(13); held[13] = 1; }
CASE heap_freed(void) { held = malloc(13); free(held); sink = held[0]; }
CASE large_freed(void) { held = malloc(1 << 20); free(held); held[9] = 1; }
CASE poisoned(void) { held = malloc(64); ASAN_POISON_MEMORY_REGION(held + 16, 16); sink = held[20]; }
CASE poisoned_tail(void) { held = malloc(13); ASAN_POISON_MEMORY_REGION(held, 13); held[9] = 1; }
CASE poisoned_and_freed(void) { held = malloc(64); ASAN_POISON_MEMORY_REGION(held, 64); free(held); sink = held[20]; }
CASE null_write(void) { held = 0; held[8] = 1; }
CASE wild_write(void) { held = (char *)0x414141414141; *held = 1; }
CASE wild_read(void) { held = (char *)0x123456789ab0; sink = *(int *)held; }

CASE copy_past(void) { char line[13]; memcpy(line, "0123456789abcdef", 13 + one); keep(line); }
CASE long_copy_past(void) { char line[300]; held = calloc(1, 400); memcpy(line, held, 300 + one); keep(line); }
CASE move_from_past(void) { char line[40]; memmove(line, table, 13 + one); keep(line); }
CASE fill_past(void) { memset(table, 0, 13 + one); }
CASE negative_size(void) { held = malloc(8); memset(held, 0, -one); }
CASE string_past(void) { char line[5]; held = "12345"; strcpy(line, held); keep(line); }
CASE append_past(void) { char line[8] = "1234"; held = "5678"; keep(line); strcat(line, held); keep(line); }
CASE unterminated(void) { char line[4] = {1, 2, 3, 4}; held = line; sink = strlen(held); }
CASE compare_past(void) { held = table; sink = !memcmp(held, "0123456789abcdef", 13 + one); }
CASE format_past(void) { char line[6]; held = line; sprintf(held, "%ld", 123455 + one); keep(line); }
CASE scan_past(void) { char line[4]; held = line; sscanf("a-long-word", "%s", held); keep(line); }
CASE read_past(void) { char line[8]; held = line; sink = read(open("/dev/zero", O_RDONLY), held, 8 + one); }
CASE copy_over_itself(void) { char line[32] = ""; held = line; memcpy(held, held + 2, 8 + one); }

static jmp_buf back;
APART static void dive(int depth) {
    char line[40 + one], fixed[50];
    keep(line), keep(fixed);
    if (depth == 0) longjmp(back, 1);
    dive(depth - 1);
    keep(line);
}
/* It has no redzones, so it lies across those of any frame that was not cleaned up. */
APART __attribute__((no_sanitize_address)) static void sweep_stack(void) {
    char area[30000], *volatile start = area; /* not held, since threads run this at once */
    for (int i = 0; i < sizeof area; i += 8) poke(start, i);
}
CASE clean_longjmp(void) { for (int i = 0; i < 20; i++) if (!setjmp(back)) dive(20); sweep_stack(); }

APART static long descend(int depth) { char line[70]; memset(line, depth, 70); keep(line); return (depth ? descend(depth - 1) : 0) + line[69]; }
APART static void huge_frame(void) { char line[100000], other[9]; keep(line), keep(other); line[99998 + one] = 1; }
CASE clean_recursion(void) { printf("%ld\n", descend(400)); huge_frame(); sweep_stack(); }

static void *sweep_thread(void *unused) { sweep_stack(); return (void *)descend(200); }
CASE clean_threads(void) {
    pthread_t threads[3];
    void *result;
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, sweep_thread, 0);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], &result), printf("%ld\n", (long)result);
}

static ucontext_t outer, inner;
static void suspend(void) { char line[40 + one]; keep(line); swapcontext(&inner, &outer); }
static void run_on(char *stack, void (*body)(void)) {
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 17}, inner.uc_link = &outer;
    makecontext(&inner, body, 0);
    swapcontext(&outer, &inner);
}
CASE clean_contexts(void) { char *stack = malloc(1 << 17); run_on(stack, suspend); run_on(stack, sweep_stack); }

APART __attribute__((no_sanitize_address)) static long peek(char *p) { return *p; }
CASE clean_exempt(void) { held = malloc(8); peek(held + 8); peek(table + 13); ASAN_POISON_MEMORY_REGION(held, 8); sink = peek(held); }

CASE clean_reuse(void) {
    for (int i = 0; i < 3000; i++) {
        size_t size = i % 100 ? 20000 : 1 << 20;
        held = malloc(size);
        held[0] = held[size - 1] = 1;
        ASAN_POISON_MEMORY_REGION(held, size);
        free(held);
    }
}

/* What it prints shows that the shadow is as the real runtime would have it, to the byte. */
CASE clean_poisoning(void) {
    unsigned seed = 1;
    held = malloc(61);
    for (int i = 0; i < 300; i++) {
        int from = rand_r(&seed) % 61, size = rand_r(&seed) % (62 - from);
        (rand_r(&seed) % 2 ? __asan_poison_memory_region : __asan_unpoison_memory_region)(held + from, size);
        for (int at = 0; at < 64; at++) putchar('0' + __asan_address_is_poisoned(held + at));
        putchar('\n');
    }
}

static int order(const void *a, const void *b) { return *(char *)a - *(char *)b; }
CASE clean_library(void) {
    char line[11], word[4], *end;
    double s, c;
    struct tm when;
    time_t zero = 0;
    for (int n = 0; n <= 10; n++) memset(line, 'a', n), line[n] = 0, printf("%zu %s\n", strlen(line), strcpy(table, line));
    snprintf(line, sizeof line, "%ld-and-more", 1234 * one);
    sscanf(line, "%3s", word);
    qsort(line, 10, 1, order);
    sincos(one, &s, &c);
    strftime(table, sizeof table, "%F", gmtime_r(&zero, &when));
    printf("%s %s %ld %.3f %s %d %d\n", line, word, strtol(word, &end, 10), s, table, time(0) > 0, bcmp(word, "123", 3 + one));
    free(strdup(line));
}

CASE leak(void) { char *lost = malloc(33); keep(&lost); }
CASE clean_of_leaks(void) {
    __lsan_ignore_object(malloc(5));
    __lsan_disable(), keep(malloc(6)), __lsan_enable();
    char *kept = malloc(7);
    keep(&kept);
    exit(0);
}

int main(void) {
    char name[32];
    void (*run)(void);
    if (scanf("%31s", name) != 1 || !(run = dlsym(RTLD_DEFAULT, name))) return 2;
    run();
    puts("done");
}
