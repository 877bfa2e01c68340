/* Parses a document with expat again and again, and prints a checksum: parse_xml FILE ROUNDS */
#include <expat.h>

#include "read_file.h"

static unsigned long sum;

static void start(void *user, const char *name, const char **attributes) {
    sum = sum * 31 + name[0];
    for (; *attributes; attributes++) sum += **attributes;
}

static void text(void *user, const char *characters, int length) { sum += length; }

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    size_t size;
    char *data = read_file(argv[1], &size);
    for (int round = atoi(argv[2]); round > 0; round--) {
        XML_Parser parser = XML_ParserCreate(NULL);
        XML_SetStartElementHandler(parser, start);
        XML_SetCharacterDataHandler(parser, text);
        if (XML_Parse(parser, data, size, 1) != XML_STATUS_OK) return 1;
        XML_ParserFree(parser);
    }
    printf("%lx\n", sum);
    return 0;
}
