/* Decodes a PNG row by row, with one of four sets of transformations. */
#include <setjmp.h>
#include <stdint.h>
#include <string.h>

#include <png.h>

/* Without bounds, any fuzzer would spend its time on huge images and chunks. */
enum { MAX_SIDE = 256, MAX_PIXEL_BYTES = 8, MAX_CHUNK_BYTES = 1 << 16 };

struct source {
    const uint8_t *next;
    size_t left;
};

static void take(png_structp png, png_bytep to, size_t length) {
    struct source *source = png_get_io_ptr(png);
    if (length > source->left) png_error(png, "the file is cut short");
    memcpy(to, source->next, length);
    source->next += length;
    source->left -= length;
}

static void give_up(png_structp png, png_const_charp message) { png_longjmp(png, 1); }

static void ignore(png_structp png, png_const_charp message) {}

static void choose_transformations(png_structp png, unsigned choice) {
    static const png_color_16 gray = {.red = 128, .green = 128, .blue = 128, .gray = 128};
    switch (choice % 4) {
    case 0: /* the file's own format */
        break;
    case 1: /* 8-bit RGBA */
        png_set_expand(png);
        png_set_scale_16(png);
        png_set_gray_to_rgb(png);
        png_set_add_alpha(png, 0xff, PNG_FILLER_AFTER);
        break;
    case 2: /* for a display with no alpha */
        png_set_expand(png);
        png_set_gamma(png, PNG_DEFAULT_sRGB, PNG_DEFAULT_sRGB);
        png_set_background(png, &gray, PNG_BACKGROUND_GAMMA_SCREEN, 0, 1);
        png_set_bgr(png);
        break;
    case 3: /* gray, with whole little-endian samples */
        png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, -1, -1);
        png_set_packing(png);
        png_set_swap(png);
        break;
    }
}

static void decode(png_structp png, png_infop info, unsigned choice) {
    png_set_user_limits(png, MAX_SIDE, MAX_SIDE);
    png_set_chunk_malloc_max(png, MAX_CHUNK_BYTES);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE); /* or hardly a mutant would pass */
    png_read_info(png, info);
    choose_transformations(png, choice);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    png_byte row[MAX_SIDE * MAX_PIXEL_BYTES] = {0};
    for (png_uint_32 rows = passes * png_get_image_height(png, info); rows > 0; rows--) png_read_row(png, row, NULL);
    png_read_end(png, info);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct source source = {data, size};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, give_up, ignore);
    png_infop info = png_create_info_struct(png);
    if (info) {
        png_set_read_fn(png, &source, take);
        if (setjmp(png_jmpbuf(png)) == 0) decode(png, info, size);
    }
    png_destroy_read_struct(&png, &info, NULL);
    return 0;
}
