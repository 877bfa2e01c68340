/* Parses JSON into a tree again and again, and prints a checksum: parse_json FILE ROUNDS
 * Nothing is inlined, so there are several calls for each byte. Each value and string is on the heap. */
#include <string.h>

#include "read_file.h"

#define CALLED __attribute__((noipa)) static

struct value {
    char *key, *text;
    double number;
    struct value *first, *next;
};

struct parser {
    const char *at;
};

CALLED int peek(struct parser *p) { return *p->at; }

CALLED int take(struct parser *p) {
    if (!peek(p)) exit(1);
    return *p->at++;
}

CALLED int is_space(int c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }
CALLED int is_digit(int c) { return c >= '0' && c <= '9'; }

CALLED int accept(struct parser *p, int c) {
    while (is_space(peek(p))) take(p);
    return peek(p) == c && take(p);
}

CALLED void expect(struct parser *p, int c) {
    if (!accept(p, c)) exit(1);
}

/* Escapes are skipped, and stay in the text. */
CALLED char *parse_string(struct parser *p) {
    const char *start = p->at;
    for (int c; (c = take(p)) != '"';)
        if (c == '\\') take(p);
    size_t length = p->at - start - 1;
    char *text = memcpy(malloc(length + 1), start, length);
    text[length] = 0;
    return text;
}

CALLED double parse_number(struct parser *p) {
    double number = 0, unit = accept(p, '-') ? -1 : 1;
    if (!is_digit(peek(p))) exit(1);
    while (is_digit(peek(p))) number = number * 10 + take(p) - '0';
    if (accept(p, '.'))
        for (; is_digit(peek(p)); unit /= 10) number = number * 10 + take(p) - '0';
    return number * unit;
}

CALLED int accept_word(struct parser *p, const char *word) {
    if (!accept(p, *word)) return 0;
    while (*++word) expect(p, *word);
    return 1;
}

CALLED struct value *parse_value(struct parser *p);

CALLED void parse_members(struct parser *p, struct value **link, int close) {
    if (accept(p, close)) return;
    do {
        char *key = NULL;
        if (close == '}') {
            expect(p, '"');
            key = parse_string(p);
            expect(p, ':');
        }
        *link = parse_value(p);
        (*link)->key = key;
        link = &(*link)->next;
    } while (accept(p, ','));
    expect(p, close);
}

CALLED struct value *parse_value(struct parser *p) {
    struct value *v = calloc(1, sizeof *v);
    if (accept(p, '{')) parse_members(p, &v->first, '}');
    else if (accept(p, '[')) parse_members(p, &v->first, ']');
    else if (accept(p, '"')) v->text = parse_string(p);
    else if (accept_word(p, "true")) v->number = 1;
    else if (!accept_word(p, "false") && !accept_word(p, "null")) v->number = parse_number(p);
    return v;
}

/* Frees a list of values, and returns its checksum. */
CALLED unsigned long consume(struct value *v) {
    unsigned long sum = 0;
    for (struct value *next; v; v = next) {
        sum = sum * 31 + consume(v->first) + (long)v->number + (v->key ? *v->key : 0) + (v->text ? *v->text : 0);
        next = v->next;
        free(v->key);
        free(v->text);
        free(v);
    }
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    size_t size;
    char *data = read_file(argv[1], &size);
    unsigned long sum = 0;
    for (int round = atoi(argv[2]); round > 0; round--) sum += consume(parse_value(&(struct parser){data}));
    printf("%lx\n", sum);
    return 0;
}
