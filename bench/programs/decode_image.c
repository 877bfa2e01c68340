/* Decodes an image again and again, and prints a checksum: decode_image FILE ROUNDS */
#include "read_file.h"

#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

enum { CHANNELS = 3, STRIDE = 61 };

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    size_t size;
    char *data = read_file(argv[1], &size);
    unsigned long sum = 0;
    for (int round = atoi(argv[2]); round > 0; round--) {
        int width, height, channels;
        stbi_uc *pixels = stbi_load_from_memory((stbi_uc *)data, size, &width, &height, &channels, CHANNELS);
        if (!pixels) return 1;
        for (int i = 0; i < width * height * CHANNELS; i += STRIDE) sum = sum * 31 + pixels[i];
        stbi_image_free(pixels);
    }
    printf("%lx\n", sum);
    return 0;
}
