/* The first byte of the input chooses what goes wrong; the second is an operand. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;

__attribute__((noinline)) void shallow(char *p) { sink = p[8]; }

__attribute__((noinline)) void release(char *p) { free(p); sink = 0; }

static inline __attribute__((always_inline)) int peek(volatile char *p) { return p[2]; }

__attribute__((noinline)) void reuse(char *p) { sink = peek(p); }

__attribute__((noinline)) void look_up(long *table, unsigned char index) { sink = table[index]; }

__attribute__((noinline)) void deep(volatile char *p) { p[8] = 1; }

__attribute__((noinline)) void guarded(char *p, unsigned char index) { sink = p[index % 8]; }

int main(int argc, char **argv)
{
    unsigned char in[32] = { 0 };
    FILE *f = argc > 1 ? fopen(argv[1], "rb") : stdin;
    size_t n = fread(in, 1, sizeof in - 1, f);
    char *p = calloc(8, 1);

    switch (in[0]) {
    case 'e': printf("%zu bytes from %s\n", n, argc > 1 ? argv[1] : "stdin"); return in[1] - '0';
    case 'u': release(p); reuse(p); break;
    case 'i': look_up(calloc(4, sizeof(long)), in[1]); break;
    case 'g': guarded(p, in[1]); break;
    case 'h': for (;;) sink++;
    case 'm': sink = malloc(64 << 20) != NULL; break;
    case 'n': if (argc > 1 && strstr(argv[1], ".cur_input")) shallow(p); break;
    case 's':
        if (in[1] != 0x93)
            shallow(p);
        if (in[2] == 'x')
            if (in[3] == 'y')
                deep(p);
        break;
    }
    return 0;
}
