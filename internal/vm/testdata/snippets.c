/* Runs generated snippets of assembly on random registers and memory, and prints a hash of what each leaves.
 * Built without PIE, and with a stack of its own, so that every address is the same natively and in the machine. */
#include <stdint.h>
#include <stdio.h>

struct {
    uint64_t gpr[16], flags;
    uint8_t xmm[16][16];
} regs;
uint64_t arena[4096] __attribute__((aligned(64))); /* data, then the stack */
__thread uint64_t local[64];
uint64_t saved_rsp;

extern void (*const snippets[])(void);

static uint64_t seed = 1, hash;

static void randomize(void *p, size_t n)
{
    for (uint64_t *w = p; n; n -= 8) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        /* Small and equal values make conditions go both ways. */
        *w++ = seed >> 62 ? seed ^ seed >> 29 : (seed >> 40) % 3 - 1;
    }
}

static void mix(const void *p, size_t n)
{
    for (const uint64_t *w = p; n; n -= 8)
        hash = (hash ^ *w++) * 0x100000001b3u + (hash >> 31);
}

int main(void)
{
    getchar();
    for (int i = 0; snippets[i]; i++) {
        for (int round = 0; round < 3; round++) {
            randomize(&regs, sizeof regs);
            randomize(arena, 1024);
            randomize(local, sizeof local);
            regs.flags &= 0x8d5;
            snippets[i]();
            hash = 0;
            mix(&regs, sizeof regs);
            mix(arena, 1024);
            mix(local, sizeof local);
            printf("snippet %d: %016lx\n", i, hash);
        }
    }
    return 0;
}
