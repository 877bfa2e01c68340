/* Two functions behind keys that mutation does not guess. A solver finds the first, and a dictionary the second,
 * which works only with a second argument. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int sink;
static volatile uint64_t factor = 0x9e3779b97f4a7c15;

__attribute__((noinline)) void solved(void) { puts("solved"); }

__attribute__((noinline)) void looked_up(void) { abort(); }

int main(int argc, char **argv)
{
    uint64_t key = 0;
    FILE *f = argc > 1 ? fopen(argv[1], "rb") : stdin;

    sink = fread(&key, 1, sizeof key, f);
    if (key * factor == 0x0123456789abcdef)
        solved();
    if (argc > 2 && key * factor == 0x64726f7773736170 /* "password" */ * 0x9e3779b97f4a7c15)
        looked_up();
    return 0;
}
