/* Allocators that describe themselves to Valgrind. The input names the function to run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/memcheck.h>

#define CASE __attribute__((noinline)) void

static char *volatile arena, *volatile early;
static char fixed[64];
static volatile long zero, sink;

static volatile char *take(size_t offset, size_t n) { VALGRIND_MEMPOOL_ALLOC(arena, arena + offset, n); return arena + offset; }
static volatile char *block(size_t offset, size_t n) { VALGRIND_MALLOCLIKE_BLOCK(arena + offset, n, 8, 1); return arena + offset; }

CASE past_block(void) { take(64, 13)[13] = 1; }
CASE before_block(void) { sink = block(64, 13)[-1]; }
CASE copy_past(void) { memset((char *)take(64, 13), 0, 14 + zero); sink = 1; }
CASE freed_block(void) { volatile char *p = block(64, 8); VALGRIND_FREELIKE_BLOCK(p, 8); sink = *p; }
CASE freed_early(void) { VALGRIND_MEMPOOL_FREE(arena, early); sink = *early; }
CASE freed_twice(void) { volatile char *p = take(64, 8); VALGRIND_MEMPOOL_FREE(arena, p); VALGRIND_MEMPOOL_FREE(arena, p); sink = 1; }
CASE shrunk(void) { volatile char *p = block(64, 32); VALGRIND_RESIZEINPLACE_BLOCK(p, 32, 8, 8); p[8] = 1; }
CASE trimmed(void) { volatile char *p = take(64, 32); VALGRIND_MEMPOOL_TRIM(arena, arena, 72); p[8] = 1; }
CASE destroyed(void) { VALGRIND_DESTROY_MEMPOOL(arena); sink = *early; }
CASE unused_part(void) { arena[2000] = 1; }
CASE in_global(void) { VALGRIND_MAKE_MEM_NOACCESS(fixed + 8, 8); ((volatile char *)fixed)[8] = 1; }

CASE narrow_gap(void)
{
    volatile char *p = take(64, 32);
    VALGRIND_MAKE_MEM_NOACCESS(p + 4, 1);
    p[0] = 1, p[8] = 1, p[4] = 1;
}

CASE clean_reuse(void)
{
    if (!RUNNING_ON_VALGRIND || !VALGRIND_MEMPOOL_EXISTS(arena) || VALGRIND_MEMPOOL_EXISTS(fixed))
        abort();
    *early = fixed[8 + zero];
    volatile char *p = block(64, 6);
    sink = *(volatile long *)p;
    VALGRIND_RESIZEINPLACE_BLOCK(p, 6, 40, 8);
    p[39] = 1;
    VALGRIND_FREELIKE_BLOCK(p, 8);
    VALGRIND_DISABLE_ERROR_REPORTING;
    sink = *p;
    VALGRIND_ENABLE_ERROR_REPORTING;
    VALGRIND_MAKE_MEM_UNDEFINED(p, 8);
    p[7] = 1;
    VALGRIND_MEMPOOL_CHANGE(arena, early, early, 8);
    VALGRIND_MOVE_MEMPOOL(arena, fixed);
    VALGRIND_MEMPOOL_ALLOC(fixed, arena + 200, 4);
    arena[203] = 1;
}

CASE forbid_frame(void) { char local[256]; VALGRIND_MAKE_MEM_NOACCESS(local, sizeof local); }
CASE fill_frame(void) { char local[256]; memset(local, 1, sizeof local + zero); sink = local[zero]; }
CASE clean_frames(void) { forbid_frame(); fill_frame(); sink = 1; }

#define ROW(f) { #f, f }
static const struct { const char *name; void (*run)(void); } cases[] = {
    ROW(past_block), ROW(before_block), ROW(copy_past), ROW(freed_block), ROW(freed_early), ROW(freed_twice), ROW(shrunk), ROW(trimmed),
    ROW(destroyed), ROW(unused_part), ROW(in_global), ROW(narrow_gap), ROW(clean_reuse), ROW(clean_frames),
};

int main(void)
{
    static char name[32];

    arena = malloc(4096);
    VALGRIND_MAKE_MEM_NOACCESS(arena, 4096);
    VALGRIND_CREATE_MEMPOOL(arena, 8, 0);
    early = (char *)take(16, 8);
    scanf("%31s", name);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, name) == 0)
            return cases[i].run(), 0;
    return 2;
}
