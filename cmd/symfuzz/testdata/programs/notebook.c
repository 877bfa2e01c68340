/* Bugs for the debugger, chosen by the input's first byte. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

struct note { int length; char *text; };
unsigned char in[16];
volatile long total, turn;

KEEP struct note *create(void)
{
    struct note *note = malloc(sizeof *note);
    note->length = 5;
    return note;
}

KEEP void discard(struct note *note)
{
    free(note); /* the free */
    total++;
}

KEEP void count(int rounds)
{
    for (int i = 0; i < rounds; i++)
        total += i;
}

KEEP int local(int index)
{
    volatile char before[8] = "", table[8] = "", after[8] = "";
    for (int i = 0; i <= index; i++)
        table[i] = 1; /* the write */
    return before[0] + table[0] + after[0];
}

KEEP void copy(size_t size)
{
    char *to = malloc(4);
    memcpy(to, in, size); /* the copy */
    puts(to);
}

KEEP void *worker(void *note)
{
    while (turn == 0) /* only a preemption ends this */
        total++;
    discard(note);
    turn = 2;
    return NULL;
}

int main(void)
{
    struct note *note = create();
    pthread_t thread;

    puts("started");
    fflush(stdout);
    if (read(0, in, sizeof in) < 2)
        return 3;
    switch (in[0]) {
    case 'u':
        discard(note);
        count(100000);
        break;
    case 'l':
        return local(in[1] - '0');
    case 'c':
        copy(in[1] - '0');
        break;
    case 't':
        pthread_create(&thread, NULL, worker, note);
        for (count(200000), turn = 1; turn == 1;)
            ;
        break;
    case 'f':
        if (fork() > 0)
            return wait(NULL) < 0;
        discard(note);
        break;
    case 'h':
        for (;;)
            total++;
    }
    return note->length; /* the use */
}
