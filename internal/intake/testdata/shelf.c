/* One bug of each kind, chosen by the first byte of standard input. */
#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

volatile int sink, zero, size = 40;
char *volatile kept;

APART void put(char *shelf, int at)
{
    shelf[at] = 1; /* put */
    sink++;
}

APART void store_book(char *shelf)
{
    put(shelf, size); /* store_book */
    sink++;
}

APART void store_box(char *shelf)
{
    put(shelf, size + 1);
    sink += 2;
}

static inline void label(char *shelf, const char *text)
{
    memcpy(shelf, text, size + 4); /* label */
    sink++;
}

APART char *build(void)
{
    kept = malloc(size); /* build */
    return kept;
}

APART void scrap(char *shelf)
{
    free(shelf); /* scrap */
    sink++;
}

APART void look(const char *shelf)
{
    sink = shelf[1]; /* look */
}

APART void share(int among)
{
    sink = size / among; /* share */
}

APART void smash(const char *text)
{
    char name[8];

    memcpy(name, text, size); /* smash */
    sink = name[zero];
}

APART int descend(int depth)
{
    return depth < 0 ? 0 : descend(depth + 1) + sink;
}

APART void check(void)
{
    assert(size < 10); /* check */
}

static void *worker(void *unused)
{
    look(unused);
    return NULL;
}

int main(void)
{
    static const char text[] = "a long text that fits on none of the shelves";
    int command = getchar();
    char *shelf = build();
    pthread_t thread;

    switch (command) {
    case 'o': store_book(shelf); break;
    case 'O': store_box(shelf); break;
    case 'c': memset(shelf, command, 2 * size); kept = malloc(BUFSIZ); break;
    case 'm': label(shelf, text); break;
    case 'u': scrap(shelf); look(shelf); break;
    case 'f': scrap(shelf); break;
    case 'n': look(NULL); break;
    case 'd': share(zero); break;
    case 's': smash(text); break;
    case 'r': sink = descend(0); break;
    case 'a': check(); break;
    case 'i': sink = INT_MAX - zero + size; /* wrap */ break;
    case 'l': shelf = kept = NULL; break;
    case 't': pthread_create(&thread, NULL, worker, NULL); pause(); break;
    }
    scrap(shelf);
    return 0;
}
