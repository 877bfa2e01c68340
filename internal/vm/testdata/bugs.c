/* Each function has one bug, or looks as if it had. The input names the one to run. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

#define CASE __attribute__((noinline)) void

/* Volatile, so that the compiler sees no bug and removes nothing. */
static char *volatile block;
static volatile long zero, sink;
static uint64_t argument;

CASE allocate(size_t n) { block = malloc(n); memset(block, 'x', n); }
CASE release(void) { free(block); }

CASE read_past(void) { allocate(13); sink = block[13]; }
CASE write_before(void) { allocate(13); block[-1] = 1; }
CASE straddle(void) { allocate(13); sink = *(int *)(block + 10); }
CASE empty_object(void) { allocate(zero); block[1] = 1; }
CASE large_past(void) { allocate(1 << 20); sink = block[1 << 20]; }
CASE large_tail(void) { allocate(1000001); block[1000001] = 1; }
CASE large_freed(void) { allocate(1 << 20); release(); sink = block[5000]; }
CASE use_freed(void) { allocate(8); release(); sink = block[0]; }
CASE use_moved(void) { allocate(8); sink = (long)realloc(block, 9); sink = block[0]; }
CASE free_twice(void) { allocate(8); release(); free(block); sink = 1; }
CASE free_inside(void) { allocate(32); free(block + 16); sink = 1; }
CASE copy_past(void) { allocate(8); memcpy(block, "0123456789abcdef", 9 + zero); sink = 1; }
CASE fill_past(void) { allocate(100); memset(block, 0, 101 + zero); sink = 1; }
CASE huge_copy(void) { allocate(8); char *to = malloc(8); memmove(to, block, 1 << 30 | zero); sink = *to; }
CASE unterminated(void) { allocate(21); sink = strlen(block); }
CASE search_past(void) { allocate(32); sink = (long)strchr(block, 'y'); }
CASE compare_freed(void) { allocate(8); release(); sink = strcmp(block, "x"); }
CASE print_past(void) { allocate(4); sprintf(block, "%ld", 1234 + zero); sink = 1; }
CASE read_into(void) { allocate(4); sink = read(open("/dev/zero", O_RDONLY), block, 5 + zero); }
CASE null_write(void) { *(char *)zero = 1; }
CASE constant_write(void) { block = "constant"; *block = 1; }
CASE far_index(void) { allocate(8); sink = block[0xffffffffu + zero]; }
CASE wild(void) { allocate(8); sink = *(char *)((uintptr_t)block + argument); }
CASE null_call(void) { ((void (*)(void))zero)(); sink = 1; }
CASE divide(void) { sink = 7 / zero; }
CASE recurse(void) { volatile char pad[200]; pad[0] = 1; if (!zero) recurse(); sink = pad[0]; }
CASE fail_assertion(void) { assert(zero); }
CASE trap(void) { __builtin_trap(); }
CASE smash_by_copy(void) { char name[16]; allocate(200); memcpy(name, block, 100 + zero); puts(name); }
CASE scribble(volatile char *p) { for (int i = 0; i < 80 + zero; i++) p[i] = 'A'; }
CASE smash_by_loop(void) { char name[16]; scribble(name); sink = 1; }

static jmp_buf back;
static ucontext_t outer, inner;

CASE dive(int depth) { if (depth) dive(depth - 1); else longjmp(back, 1); sink = 1; }
CASE fill_frame(void) { char wide[4096]; memset(wide, 1, sizeof wide + zero); block = wide; }
CASE clean_longjmp(void) { if (!setjmp(back)) dive(20); fill_frame(); }
CASE leap(int sig) { longjmp(back, sig); }
CASE clean_signal(void) { signal(SIGUSR1, leap); if (!setjmp(back)) raise(SIGUSR1); fill_frame(); }
CASE coroutine(void) { for (int i = 0; i < 2; i++) { fill_frame(); swapcontext(&inner, &outer); } }
CASE clean_contexts(void)
{
    getcontext(&inner);
    inner.uc_stack = (stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    for (int i = 0; i < 3; i++)
        swapcontext(&outer, &inner);
}
CASE clean_refusal(void) { errno = 0; block = malloc(zero - 1); assert(!block && *(volatile int *)&errno == ENOMEM); }
CASE clean_churn(void) { for (int i = 0; i < 20000; i++) { allocate(30000 + i % 7); release(); } }
CASE clean_aligned(void) { for (size_t a = 8; a < 1 << 16; a *= 2) { block = aligned_alloc(a, a); assert((uintptr_t)block % a == 0); block[a - 1] = 1; release(); } }
CASE clean_generated_code(void)
{
    unsigned char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i < 4; i++) {
        memcpy(code, (unsigned char[]){ 0xb8, i, 0, 0, 0, 0xc3 }, 6); /* mov eax, i; ret */
        assert(((int (*)(void))code)() == i);
    }
}

/* As an interpreter does: generated code drops two frames by hand, and then fills that part of the stack. */
CASE clean_dropped_frames(void)
{
    extern const char dropper[], dropper_end[];
    __asm__(".pushsection .rodata; dropper: push %rbx; mov %rsp, %rbx; call 1f; ud2; 1: call 2f; ud2; 2: lea -64(%rbx), %rsp;"
            "mov %rdi, %rax; mov %rsp, %rdi; mov $64, %edx; call *%rax; mov %rbx, %rsp; pop %rbx; ret; dropper_end: .popsection");
    void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(void *))memcpy(code, dropper, dropper_end - dropper))(memset);
}

CASE spin(void) { while (!zero); }
CASE spin_in_library(void) { allocate(1000); block[999] = 0; while (!zero) sink = strlen(block); }
CASE greedy(void) { block = malloc(3000000000); block[0] = 1; }
CASE two_errors(void) { read_past(); use_freed(); sink = 1; }

#define ROW(f) { #f, f }
static const struct { const char *name; void (*run)(void); } cases[] = {
    ROW(read_past), ROW(write_before), ROW(straddle), ROW(empty_object), ROW(large_past), ROW(large_tail), ROW(large_freed),
    ROW(use_freed), ROW(use_moved), ROW(free_twice), ROW(free_inside), ROW(copy_past), ROW(fill_past), ROW(huge_copy),
    ROW(unterminated), ROW(search_past), ROW(compare_freed), ROW(print_past), ROW(read_into), ROW(null_write),
    ROW(constant_write), ROW(far_index), ROW(wild), ROW(null_call), ROW(divide), ROW(recurse), ROW(fail_assertion), ROW(trap),
    ROW(smash_by_copy), ROW(smash_by_loop), ROW(clean_longjmp), ROW(clean_signal), ROW(clean_contexts), ROW(clean_refusal),
    ROW(clean_churn), ROW(clean_aligned), ROW(clean_generated_code), ROW(spin), ROW(spin_in_library), ROW(greedy), ROW(two_errors),
    ROW(clean_dropped_frames),
};

int main(void)
{
    static char name[32];

    scanf("%31s %lx", name, &argument);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
