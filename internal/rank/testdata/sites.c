/* Each line that ends in a kind must be ranked as that, and each that ends in "quiet" must not be ranked. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define API __attribute__((noinline))

struct record {
    long tag;
    char *name;
    int *cells;
    unsigned count, width;
};

volatile long sink;
void *volatile escape;
char *cache, *owner, *viewer;
int histogram[256];

API void *xmalloc(size_t size)
{
    void *p = malloc(size); // quiet
    if (!p)
        abort();
    return p;
}

API void xfree(void *p)
{
    if (p)
        free(p); // quiet
    sink++;
}

API void copy_unchecked(const uint8_t *in)
{
    char buffer[32];
    memcpy(buffer, in + 2, *(uint16_t *)in); // copy
    puts(buffer);
}

API void copy_checked(const uint8_t *in)
{
    char buffer[20000];
    size_t n = *(uint16_t *)in;
    if (n > sizeof buffer)
        return;
    memcpy(buffer, in + 2, n); // copy
    puts(buffer);
}

API void copy_constant(char *out, const char *in)
{
    memcpy(out, in, 5000); // quiet
    puts(out);
    strcpy(out, "a literal that is long enough not to be inlined by every compiler"); // quiet
}

API void strings(const char *in)
{
    char buffer[32];
    strcpy(buffer, in); // copy
    puts(buffer);
    sprintf(buffer, "<%s>", in); // format
    puts(buffer);
    snprintf(buffer, sizeof buffer, "<%s>", in); // quiet
    printf("100%%s %s", buffer); // quiet
    sscanf(in, "%s", buffer); // format
    sscanf(in, "%31s", buffer); // quiet
    printf(buffer, 0); // format
}

API void allocate(struct record *r)
{
    r->cells = xmalloc(r->count * r->width); // allocation
    r->name = malloc(100); // quiet
}

API int look_up(const struct record *r, const uint8_t *in)
{
    return r->cells[in[3]]; // index
}

API int look_up_checked(const struct record *r, const uint8_t *in)
{
    unsigned i = in[3];
    if (i >= r->count)
        return -1;
    return r->cells[i]; // quiet
}

API void tally(const uint8_t *in)
{
    histogram[in[0]]++; // quiet
}

API void fill(const volatile char *in)
{
    char buffer[32];
    for (size_t i = 0; in[i]; i++)
        buffer[i] = in[i] ^ 1; // index
    puts(buffer);
}

API void fill_counted(void)
{
    char buffer[200];
    for (size_t i = 0; i < sizeof buffer; i++)
        buffer[i] = rand(); // quiet
    puts(buffer);
}

API unsigned divide(const struct record *r)
{
    return r->count / r->width; // divisor
}

API unsigned divide_checked(const struct record *r)
{
    if (r->width == 0)
        return 0;
    return r->count / r->width; // quiet
}

API void use_after(char *p, int early)
{
    if (early)
        xfree(p); // free
    sink = p[1];
}

API void drop_name(struct record *r)
{
    free(r->name); // free
    sink++;
}

API void drop_cells(struct record *r)
{
    free(r->cells); // quiet
    r->cells = NULL;
}

API void destroy(struct record *r)
{
    free(r->name); // quiet
    free(r); // quiet
    sink++;
}

API void drop_cache(void)
{
    free(cache); // free
    sink++;
}

API void view(void) { viewer = owner; }

API void drop_owner(void)
{
    free(owner); // free
    owner = NULL;
}

API void show(const struct record *r) { sink = r->name[0] + cache[0] + viewer[0]; }

API unsigned never_called(unsigned a, unsigned b)
{
    return a / b; // quiet
}

int main(int argc, char **argv)
{
    struct record *r = escape;
    uint8_t *in = escape;
    copy_unchecked(in);
    copy_checked(in);
    copy_constant(argv[0], argv[1]);
    strings(argv[1]);
    allocate(r);
    tally(in);
    fill(argv[1]);
    fill_counted();
    sink = look_up(r, in) + look_up_checked(r, in) + divide(r) + divide_checked(r);
    use_after(escape, argc);
    drop_name(escape);
    drop_cells(escape);
    destroy(escape);
    drop_cache();
    view();
    drop_owner();
    show(escape);
    return 0;
}
