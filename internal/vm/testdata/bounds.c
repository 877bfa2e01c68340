/* Each function overflows a variable by the count that follows its name in the input, or looks as if it did. */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define CASE __attribute__((noinline)) void
#define OPAQUE(p) __asm__ volatile("" : : "r"(p) : "memory")

static volatile long over, sink;
static char text[256];

CASE fill(volatile char *p, long n) { for (long i = 0; i < n; i++) p[i] = 'A'; }

CASE local_by_callee(void) { char name[41]; fill(name, sizeof name + over); sink = 1; }
CASE local_by_index(void) { volatile int counts[9]; counts[8 + over] = 1; sink = counts[over]; }
CASE local_by_copy(void) { char name[41]; memcpy(name, text, sizeof name + over); OPAQUE(name); }
CASE local_by_read(void) { char name[41]; sink = read(open("/dev/zero", O_RDONLY), name, sizeof name + over); }
CASE local_read_past(void) { char name[41] = ""; OPAQUE(name); memcpy(text, name, sizeof name + over); sink = 1; }
CASE local_large(void) { char page[70001]; fill(page, sizeof page + over); sink = 1; }

/* Whatever their order, padding follows the one in the middle. */
_Alignas(32) char first[37] = "a", middle[37] = "b", last[37] = "c";

CASE global_write(void) { middle[36 + over] = 1; }
CASE global_read(void) { sink = middle[36 + over]; }
CASE global_by_copy(void) { memcpy(middle, text, sizeof middle + over); sink = 1; }

struct wide { long head, rest[3]; };
__attribute__((noinline)) struct wide make(void) { return (struct wide){ sink, { 1, 2, 3 } }; }
CASE take(struct wide *w) { memset(w, 1, sizeof *w + over); OPAQUE(w); }

/* An optimizer puts these in one place. */
CASE clean_shared_scopes(void)
{
    { char small[35]; fill(small, sizeof small); }
    { char large[44]; fill(large, sizeof large); }
    { char small[33]; memset(small, 0, sizeof small + over); OPAQUE(small); }
}
CASE clean_temporaries(void)
{
    char name[26];
    sink = make().head;
    { take(&(struct wide){ 1 }); }
    fill(name, sizeof name);
}

static jmp_buf back;
CASE leap(void) { char name[41]; fill(name, sizeof name); longjmp(back, 1); }
CASE clean_longjmp(void) { if (!setjmp(back)) leap(); local_large(); }
CASE clean_variable_length(void) { char fixed[21], varying[40 + over]; fill(fixed, sizeof fixed); fill(varying, sizeof varying); }

CASE handler(int sig) { char wide[3001]; memset(wide, sig, sizeof wide + over); OPAQUE(wide); }
CASE clean_signal(void) { char name[41]; signal(SIGUSR1, handler); fill(name, sizeof name); raise(SIGUSR1); OPAQUE(name); }

CASE coroutine(void) { char name[301]; for (int i = 0; i < 301; i++) { memset(name + i, 1, sizeof name - i + over); OPAQUE(name); } }
CASE clean_stack_in_a_frame(void)
{
    static ucontext_t outer, inner;
    char stack[16384];
    getcontext(&inner);
    inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    swapcontext(&outer, &inner);
}

/* As a garbage collector does. */
extern long __data_start[], _edata[];
CASE clean_scan(void) { long *end = _edata; __asm__("" : "+r"(end)); for (long *p = __data_start; p < end - 1; p++) sink = *p; }

/* An object with no symbol, where padding would be. */
__asm__(".pushsection .data; .balign 16; .type named, @object; named: .zero 5; .size named, 5; .Lnameless: .zero 11;"
        ".type next, @object; next: .zero 16; .size next, 16; .popsection");
CASE clean_nameless(void) { char *p; __asm__("lea .Lnameless(%%rip), %0" : "=r"(p)); fill(p, 11); }

CASE recurse(void) { char name[4001]; fill(name, 1); if (!over) recurse(); sink = name[0]; }

#define ROW(f) { #f, f }
static const struct { const char *name; void (*run)(void); } cases[] = {
    ROW(local_by_callee), ROW(local_by_index), ROW(local_by_copy), ROW(local_by_read), ROW(local_read_past), ROW(local_large),
    ROW(global_write), ROW(global_read), ROW(global_by_copy), ROW(clean_shared_scopes), ROW(clean_temporaries), ROW(clean_longjmp),
    ROW(clean_variable_length), ROW(clean_signal), ROW(clean_stack_in_a_frame), ROW(clean_scan), ROW(clean_nameless), ROW(recurse),
};

int main(void)
{
    char name[32];

    OPAQUE(first);
    OPAQUE(middle);
    OPAQUE(last);
    OPAQUE(text);
    scanf("%31s %ld", name, (long *)&over);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
