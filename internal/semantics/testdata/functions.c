/* Calls of modelled functions. The data holds two strings and a byte; results go to the output. */
#define _GNU_SOURCE
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "harness.h"

#define PLACE(p) ({ const char *found = (p); found ? found - a : -1; })
#define SIGN(n) ({ int order = (n); (order > 0) - (order < 0); })
#define DOUBLE(x) ({ double value = (x); long pattern; __builtin_memcpy(&pattern, &value, 8); pattern; })

static long moved_by_realloc(const char *a, char *out)
{
    char *p = realloc(memcpy(malloc(16), a, 16), 4000);
    memcpy(out, p, 16);
    free(p);
    return 0;
}

static long scanned_from_stream(char *a, char *out)
{
    FILE *f = fmemopen(a, 24, "r");
    long n = ungetc(getc(f), f) == EOF ? -2 : fscanf(f, "%d", (int *)out) + fscanf(f, "%hd", (short *)(out + 8));
    fclose(f);
    return n;
}

/* Each line is a case: the kind of text that it is given, and an expression. */
#define CASES \
    X(text, strlen(a)) \
    X(text, strnlen(a, 5)) \
    X(text, PLACE(strchr(a, ','))) \
    X(text, PLACE(strchr(a, c))) \
    X(text, strchr("ab,", c) != NULL) \
    X(text, PLACE(strchrnul(a, c))) \
    X(text, PLACE(strrchr(a, c))) \
    X(text, PLACE(memchr(a, c, 12))) \
    X(text, PLACE(memrchr(a, c, 12))) \
    X(text, PLACE(rawmemchr(a, 0))) \
    X(text, strspn(a, "abA")) \
    X(text, strcspn(a, ", ")) \
    X(text, strspn(a, b)) \
    X(text, PLACE(strpbrk(a, ", "))) \
    X(text, PLACE(strstr(a, "ab"))) \
    X(text, SIGN(strcmp(a, b))) \
    X(text, SIGN(strcmp(a, "ab"))) \
    X(text, SIGN(strcmp("a", a))) \
    X(text, SIGN(strncmp(a, b, 2))) \
    X(text, SIGN(strcasecmp(a, b))) \
    X(text, SIGN(strncasecmp(a, "Ab", 2))) \
    X(text, SIGN(memcmp(a, b, 3))) \
    X(text, SIGN(memcmp(a, b, c & 3))) \
    X(text, !memcpy(out, a, c & 15)) \
    X(text, !memcpy(out, memmove(a + 1, a, 20), 20)) \
    X(text, !memset(out, c, 9)) \
    X(text, !strcpy(out, a)) \
    X(text, stpcpy(out, a) - out) \
    X(text, !strncpy(out, a, 6)) \
    X(text, !strcat(strcpy(out, a), b)) \
    X(text, !strncat(strcpy(out, a), b, 3)) \
    X(text, !strcpy(out, strdup(a))) \
    X(text, moved_by_realloc(a, out)) \
    X(text, PLACE(strtok(a, ", ")) + 100 * PLACE(strtok(NULL, ", "))) \
    X(text, toupper(a[0]) + 256 * !isalpha(a[1])) \
    X(text, sscanf(a, "%3s %c%[^,],%[a-b]", out, out + 32, out + 64, out + 96)) \
    X(number, atoi(a)) \
    X(number, atol(a)) \
    X(number, strtol(a, &end, 10) ^ (end - a) << 56) \
    X(number, strtol(a, &end, 0) ^ (end - a) << 56) \
    X(number, strtoul(a, NULL, 16)) \
    X(number, strtoull(a, NULL, 2)) \
    X(number, strtoll(a, NULL, 36)) \
    X(number, DOUBLE(atof(a))) \
    X(number, DOUBLE(strtod(a, &end)) ^ (end - a)) \
    X(number, sscanf(a, "%d %lu", (int *)out, (unsigned long *)(out + 8))) \
    X(number, sscanf(a, "%2hhd%*1d%n.%x", out, (int *)(out + 8), (int *)(out + 16))) \
    X(number, sscanf(a, "%1d%1d%1d%1d%1d%1d", (int *)out, (int *)out + 1, (int *)out + 2, (int *)out + 3, (int *)out + 4, (int *)out + 5)) \
    X(number, sscanf(a, "%lf", (double *)out)) \
    X(number, scanned_from_stream(a, out))

static void run(unsigned char *data, unsigned char *output)
{
    char *a = (char *)data, *b = a + 32, c = a[64], *end, *out = (char *)output + 8;
    int number = data[DATA];

    a[24] = b[24] = 0;
#define X(kind, expression) if (number-- == 0) *(long *)output = (expression);
    CASES
#undef X
}

#define X(kind, expression) run,
test_case *const cases[] = { CASES };
