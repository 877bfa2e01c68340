/* Takes every kind of path that C compiles to. With no arguments, all but `unused` runs. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

volatile int sink;

KEEP void unused(void) { sink = 99; }
KEEP __attribute__((cold)) void rare(int n) { sink += n; }
KEEP void leaf(int n) { sink ^= n; }
KEEP void tail_caller(int n) { leaf(n + 1); }

KEEP void dense_switch(int n)
{
    switch (n) {
    case 0: sink += 3; break;
    case 1: sink *= 5; /* falls through */
    case 2: sink -= 7; break;
    case 3: leaf(11); sink++; break;
    case 4: sink <<= 1; break;
    case 5: rare(5); rare(6); sink--; break;
    case 6: sink |= 64; break;
    }
    sink++;
}

/* The table's address is loaded once, before the loop. */
KEEP void switch_in_loop(const char *s)
{
    for (; *s; s++) {
        switch (*s) {
        case 'a': leaf(1); break;
        case 'b': sink += 2; break;
        case 'c': sink *= 3; break;
        case 'd': sink -= 4; break;
        case 'e': tail_caller(5); break;
        case 'f': sink ^= 6; break;
        }
    }
}

KEEP void computed_goto(const unsigned char *ops)
{
    static const void *const labels[] = { &&stop, &&add, &&twice };
    goto *labels[*ops++];
add:
    sink++;
    goto *labels[*ops++];
twice:
    sink *= 2;
    goto *labels[*ops++];
stop:
    sink--;
}

KEEP void first_op(int n) { sink += n; }
KEEP void second_op(int n) { sink -= n; }
void (*const operations[])(int) = { first_op, second_op };
KEEP void through_table(int i) { operations[i](i); sink++; }

KEEP void first_command(void) { sink += 21; }
KEEP void second_command(void) { sink -= 22; }
struct command { const char *name; long flags; void (*run)(void); };
const struct command commands[] = { { "one", 1, first_command }, { "two", 2, second_command }, { 0 } };

KEEP const struct command *find_command(const char *name)
{
    const struct command *c = commands;
    while (c->name && strcmp(c->name, name))
        c++;
    return c;
}

KEEP void through_lookup(const char *name) { find_command(name)->run(); sink++; }

KEEP void hidden(void) { sink += 31; }
void (*volatile hook)(void);
KEEP void through_hook(void) { hook(); sink++; }

KEEP int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
KEEP void sorter(int *v) { qsort(v, 3, sizeof *v, compare); sink++; }

static jmp_buf recovery;
KEEP void give_up(void) { longjmp(recovery, 1); }
KEEP void recovered(void) { sink += 41; }
KEEP void attempt(void)
{
    if (setjmp(recovery))
        recovered();
    else
        give_up();
}

KEEP void farewell(void) { sink += 51; }
KEEP void die(int status) { fflush(stdout); exit(status); }
KEEP void die_twice_removed(int status) { sink++; die(status); }

int main(int argc, char **argv)
{
    static unsigned char ops[] = { 1, 2, 2, 1, 0 };
    int v[] = { 3, argc, 2 };

    atexit(farewell);
    for (int i = argc - 1; i < 8; i++)
        dense_switch(i);
    switch_in_loop(argc > 1 ? argv[1] : "abcdefg");
    ops[0] = argc;
    computed_goto(ops);
    through_table(argc - 1);
    through_table(argc);
    through_lookup(argc > 1 ? argv[1] : "two");
    hook = hidden;
    through_hook();
    sorter(v);
    attempt();
    if (argc == 1)
        die_twice_removed(0);
    return 1;
}
