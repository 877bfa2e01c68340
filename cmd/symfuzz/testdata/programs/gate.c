/* A bug behind a key. Built with -DFIXED, the bug is gone. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int sink;

__attribute__((noinline)) void never(void) { sink = 1; }

__attribute__((noinline)) void store(volatile char *p)
{
#ifdef FIXED
    p[7] = 1;
#else
    p[8] = 1;
#endif
}

int main(int argc, char **argv)
{
    volatile uint32_t in[2] = { 0 };
    FILE *f = argc > 1 ? fopen(argv[1], "rb") : stdin;

    if (fread((void *)in, 4, 2, f) < 2)
        return 0;
    if (in[0] * 2654435761u == 0x12345678)
        store(malloc(8));
    uint32_t x = in[1];
    if (x * x % 8 == 5)
        never();
    return 0;
}
