/* Small programs that each cause some events. The first input byte chooses one. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xmmintrin.h>

#define SEPARATE __attribute__((noinline))

volatile int sink;
volatile long turns = 300000;
static _Alignas(int) unsigned char in[64];

SEPARATE void hit(void) { sink++; }

SEPARATE void churn(void)
{
    for (long i = 0; i < turns; i++)
        sink = i;
}

SEPARATE static void choose(int x)
{
    switch (x) {
    case 10: sink = 3; break;
    case 11: sink += 5; break;
    case 12: sink ^= 7; break;
    case 13: sink *= 9; break;
    case 14: sink -= x; break;
    case 15: hit(); break;
    }
}

SEPARATE static void hold_across_call(int x)
{
    x *= 3;
    __asm__ volatile("" : "+r"(x));
    churn();
    if (x == 21)
        hit();
}

SEPARATE static void hold_across_loop(int x)
{
    x *= 3;
    __asm__ volatile("" : "+r"(x));
    for (long i = 0; i < turns; i++)
        sink = i;
    if (x == 21)
        hit();
}

SEPARATE static void jump_back(jmp_buf to) { longjmp(to, 1); }

SEPARATE static void leave_by_longjmp(void)
{
    static jmp_buf back;

    if (!setjmp(back)) {
        int x = in[0] * 3;
        __asm__ volatile("" : "+r"(x));
        jump_back(back);
        sink = x;
    }
    if (in[1] == 7)
        hit();
}

SEPARATE static void read_field(void)
{
    char *field = malloc(16);
    size_t n = getchar();

    if (fread(field, 1, n, stdin) == n && getchar() == 'x')
        hit();
    free(field);
}

SEPARATE static void read_again(size_t n)
{
    char field[16];

    if (pread(0, field, n, 2) == (ssize_t)n && field[1] == 'x')
        hit();
}

SEPARATE static void round_upward(int x)
{
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    if (_mm_cvtss_si32(_mm_set_ss(x / 8.0f)) == 7)
        hit();
}

static void on_signal(int number) { sink = number + in[1]; }

static void *in_thread(void *unused)
{
    raise(SIGUSR1);
    in[2] = in[1] + 1;
    return unused;
}

SEPARATE static void share_with_thread(int x)
{
    pthread_t thread;

    signal(SIGUSR1, on_signal);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (x + in[2] == 10)
        hit();
}

int main(void)
{
    char line[64], *p;
    int kind = getchar(), x, y;

    if (kind >= 'a' && fread(in, 1, sizeof in, stdin) == 0)
        return 1;
    switch (kind) {
    case 'b': if (*(int *)in < *(int *)(in + 4)) hit(); break;
    case 'j': choose(in[0] | in[1] << 8); break;
    case 'd': sink = 1000 / (in[0] - 7); break;
    case 'h': p = calloc(1, 8); sink = ((volatile char *)p)[in[0]]; break;
    case 'w': p = malloc(8); ((volatile char *)p)[in[0]] = 1; break;
    case 'm': p = malloc(in[0] * 4); memset(p, 1, turns / 100000); sink = ((volatile char *)p)[1]; break;
    case 'p': printf("%d %s %g\n", in[0], in, in[1] / 3.0); puts((char *)in); putchar(in[2]); fwrite(in, 1, 9, stdout); break;
    case 'c': hold_across_call(in[0]); break;
    case 'l': hold_across_loop(in[0]); break;
    case 'n': churn(); break;
    case 'x': sink = (long double)in[0] * turns; break;
    case 'o': leave_by_longjmp(); break;
    case 's': if (!strcmp((char *)in, "longer")) hit(); break;
    case 't': share_with_thread(in[0]); break;
    case 'u': p = memcpy(malloc(4), in, 4); sink = strlen(p); break;
    case 'r': read_again(in[0]); break;
    case 'e': fseek(stdin, in[0], SEEK_SET); if (getchar() == 'x') hit(); break;
    case 'f': round_upward(in[0]); break;
    case 'F': read_field(); break;
    case 'B': x = getchar() << 20; if ((p = malloc(x)) && fread(p, 1, x, stdin) > 9) hit(); break;
    case 'K': if (fgets(line, sizeof line, stdin) && !strcmp(strtok(line, " \n"), "keyword")) hit(); break;
    case 'N': if (fgets(line, sizeof line, stdin) && atoi(line) == -123456) hit(); break;
    case 'S': if (scanf("%d,%x", &x, &y) == 2 && x + y == 300) hit(); break;
    case 'M': p = mmap(NULL, 2, PROT_READ, MAP_PRIVATE, 0, 0); if (p != MAP_FAILED && p[1] == 'z') hit(); break;
    }
    return 0;
}
