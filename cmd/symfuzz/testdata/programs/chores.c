/* Each letter of the input runs one chore, with the next byte as its argument. Most errors leave no trace in a native run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KEEP __attribute__((noinline))
volatile int sink;
void *volatile held;
int before[8], counts[8], after[8];

KEEP void lose_name(void) { held = malloc(24); held = 0; }
KEEP void lose_list(void) { void **head = held = malloc(16); head[0] = malloc(40); head[1] = 0; held = 0; }
KEEP char *new_flags(void) { return held = memset(held = malloc(16), 1, 8); }
KEEP void test_flag(int i) {
    char *flags = new_flags();
    if (flags[i & 15] == 3) puts("three");
    free(flags);
}
KEEP void parse(int c, int *value) { if (c != '?') *value = c; }
KEEP void test_value(int c) {
    int value;
    parse(c, &value);
    if (value == 3) puts("three");
}
KEEP int step(int at, int by) { sink = at; return at + by; }
KEEP void spin(int by) { for (int at = 0; at < 100;) at = step(at, by & 1); }
KEEP void reserve(int pages) { held = malloc((size_t)pages << 24); free(held); }
KEEP void count(int i) { counts[i % 9]++; }
KEEP void look(int i) {
    volatile char digits[16] = {0};
    held = (void *)digits;
    sink = digits[i % 17];
}
KEEP void overflow(int i) { char *p = held = calloc(8, 1); sink = p[i & 15]; free(p); }
KEEP void trust_zero(void) {
    char *p = held = malloc(8);
    if (!*(char *)held) sink = p[8];
    free(p);
}
KEEP void trust_stack(void) {
    volatile char unused[16384];
    if (!unused[0]) abort();
}
KEEP void trust_size(void) {
    unsigned *count = held = malloc(4);
    if (!*(unsigned *)held) reserve(255);
    free(count);
}
KEEP void leave_zeros(void) { volatile int zeros[64] = {0}; held = (void *)zeros; }
KEEP void trust_divisor(void) {
    volatile int stale[64];
    held = (void *)stale;
    sink = sink / stale[32];
}

int main(int argc, char **argv) {
    FILE *in = argc > 1 ? fopen(argv[1], "rb") : stdin;
    for (int c, arg; (c = getc(in)) != EOF && (arg = getc(in)) != EOF;) {
        if (c == 'n') lose_name();
        if (c == 'l') lose_list();
        if (c == 'f') test_flag(arg);
        if (c == 'v') test_value(arg);
        if (c == 's') spin(arg);
        if (c == 'r') reserve(arg);
        if (c == 'c') count(arg);
        if (c == 'd') look(arg);
        if (c == 'o') overflow(arg);
        if (c == 'z') trust_zero();
        if (c == 't') trust_stack();
        if (c == 'm') trust_size();
        if (c == 'q') leave_zeros(), trust_divisor();
        if (c == 'p') puts("chore"), fflush(stdout);
    }
    held = 0;
    return 0;
}
