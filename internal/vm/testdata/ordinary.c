/* Reads a count, a number and words, and does ordinary things with them. A count over 8 overflows a table. */
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static jmp_buf done;

static int compare(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }

__attribute__((noinline)) static void tally(volatile int *table, int count)
{
    for (int i = 0; i < count; i++)
        table[i] = i;
}

int main(void)
{
    char word[21], line[75], *words[16];
    int count, n = 0, *table = calloc(8, sizeof *table);
    double scale, series[103], sum = 0;

    if (scanf("%d %lf", &count, &scale) != 2)
        return 1;
    tally(table, count);
    setlocale(LC_ALL, "C.UTF-8");
    if (!setjmp(done)) {
        while (n < 16 && scanf("%20s", word) == 1)
            words[n++] = strdup(word);
        longjmp(done, 1);
    }
    qsort(words, count, sizeof *words, compare);
    FILE *scratch = tmpfile();
    for (int i = 0; i < count; i++)
        fprintf(scratch, "%-8s %zu %d\n", words[i], strspn(words[i], "aeipf"), table[i]);
    for (rewind(scratch); fgets(line, sizeof line, scratch);)
        fputs(line, stdout);
    for (int i = 0; i < 103; i++)
        series[i] = fma(scale, i, count) / (1 + __builtin_popcount(i * count));
    for (int i = 0; i < 103; i++)
        sum += series[i];
    strftime(line, sizeof line, "%F %T", gmtime(&(time_t){ count << 28 }));
    printf("%.6f %.6Lf %s %zu\n", sum, powl(scale, count), line, mbstowcs(NULL, "grüß", 0));
    return 0;
}
