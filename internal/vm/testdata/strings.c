/* Calls the replaced functions on random strings that fill their objects exactly, and prints each result. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static unsigned long seed = 1;

static unsigned pick(unsigned n)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (seed >> 33) % n;
}

/* Mostly short, but some span pages. */
static size_t length(void) { return pick(pick(20) ? pick(4) ? 6 : 70 : 9000); }
static int letter(void) { return pick(40) ? "aab"[pick(3)] : "AB\xe9z"[pick(4)]; }

static char *text(size_t n)
{
    char *s = malloc(n + 1);
    for (size_t i = 0; i < n; i++)
        s[i] = letter();
    s[n] = 0;
    return s;
}

static wchar_t *widen(const char *s, size_t n)
{
    wchar_t *w = malloc((n + 1) * sizeof *w);
    for (size_t i = 0; i <= n; i++)
        w[i] = s[i] * 0x10101;
    return w;
}

static unsigned long digest(const void *p, size_t n)
{
    unsigned long h = 0;
    for (const unsigned char *c = p; n--; c++)
        h = h * 131 + *c;
    return h;
}

#define SHOW(call) printf("%d %s: %ld\n", round, #call, (long)(call))
#define SIGN(call) (result = (call), SHOW((result > 0) - (result < 0)))
#define FIND(call, base) (found = (call), SHOW(found ? (char *)found - (char *)base : -1))
#define COPY(call, size) (to = memset(malloc(size), '.', size), FIND(call, to), SHOW(digest(to, size)), free(to))

int main(void)
{
    getchar();
    for (int round = 0; round < 1500; round++) {
        size_t n = length(), m = length(), k = pick(n + 1), both = n < m ? n : m;
        char *a = text(n), *b = text(m), *few = text(pick(4));
        if (pick(2))
            memcpy(b, a, both);
        wchar_t *wa = widen(a, n), *wb = widen(b, m);
        int c = pick(10) ? letter() : 0, result;
        void *found, *to;

        SHOW(strlen(a + k)), SHOW(strnlen(a, m)), SHOW(wcslen(wa)), SHOW(wcsnlen(wa, m));
        SHOW(strspn(a, few)), SHOW(strcspn(a, few));
        SHOW(strcmp(a, b)), SHOW(strncmp(a, b, k)), SHOW(strcasecmp(a, b)), SHOW(strncasecmp(a, b, k)), SIGN(memcmp(a, b, both));
        SIGN(wcscmp(wa, wb)), SIGN(wcsncmp(wa, wb, k)), SIGN(wmemcmp(wa, wb, both));
        FIND(strchr(a + k, c), a), FIND(strrchr(a, c), a), FIND(strchrnul(a, c), a), FIND(strpbrk(a, few), a);
        FIND(memchr(a, c, k), a), FIND(memrchr(a, c, k), a), FIND(rawmemchr(a, 0), a), FIND(strstr(a, few), a), FIND(strstr(a, a + k), a);
        FIND(wcschr(wa, c * 0x10101), wa), FIND(wcsrchr(wa, c * 0x10101), wa), FIND(wmemchr(wa, c * 0x10101, k), wa);
        COPY(memcpy(to, a, n), n), COPY(mempcpy(to, a, k), n), COPY(memset(to, c, k), n), COPY(wmemset(to, c, k), 4 * n);
        COPY(memmove((char *)memcpy(to, a, n) + k, to, n - k), n), COPY(memmove(to, (char *)memcpy(to, a, n) + k, n - k), n);
        COPY(strcpy(to, a), n + 1), COPY(stpcpy(to, a), n + 1), COPY(strncpy(to, a, m), m), COPY(stpncpy(to, a, m), m);
        COPY(strcat(strcpy(to, a), b), n + m + 1), COPY(strncat(strcpy(to, b), a, k), m + k + 1), COPY(wcscpy(to, wa), 4 * n + 4);
        COPY(wcpcpy(to, wa), 4 * n + 4), COPY(wcsncpy(to, wa, m), 4 * m), COPY(wcpncpy(to, wa, m), 4 * m);
        COPY(wcscat(wcscpy(to, wa), wb), 4 * (n + m + 1)), COPY(wcsncat(wcscpy(to, wb), wa, k), 4 * (m + k + 1));
        a = realloc(a, m + 1), SHOW(digest(a, both));
        to = calloc(n, 2), SHOW(digest(to, 2 * n));
        free(a), free(b), free(few), free(wa), free(wb), free(to);
    }
    return 0;
}
