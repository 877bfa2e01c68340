/* Loads each document of a YAML stream, and writes it out again. */
#include <stdint.h>

#include <yaml.h>

static int discard(void *unused, unsigned char *text, size_t length) { return 1; }

static void copy_documents(yaml_parser_t *parser, yaml_emitter_t *emitter) {
    yaml_document_t document;
    while (yaml_parser_load(parser, &document)) {
        int last = yaml_document_get_root_node(&document) == NULL;
        /* The emitter frees the document, even if it fails. An empty one ends the stream. */
        if (!yaml_emitter_dump(emitter, &document) || last) return;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    yaml_parser_t parser;
    yaml_emitter_t emitter;
    if (!yaml_parser_initialize(&parser)) return 0;
    if (yaml_emitter_initialize(&emitter)) {
        yaml_parser_set_input_string(&parser, data, size);
        yaml_emitter_set_output(&emitter, discard, NULL);
        yaml_emitter_set_unicode(&emitter, size % 2);
        copy_documents(&parser, &emitter);
        yaml_emitter_delete(&emitter);
    }
    yaml_parser_delete(&parser);
    return 0;
}
