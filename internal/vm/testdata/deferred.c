// A harness with a long set-up, which first keeps its arguments in some way. USE chooses what it does with them on the way.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct input {
  const uint8_t *data;
  size_t size;
};

struct input global;
static volatile size_t sink;

__attribute__((noinline)) static void keep(struct input *to, const struct input *from) { *to = *from; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct input local = {data, size}, *kept = malloc(sizeof *kept), copy = {0};
  keep(kept, &local);
  keep(&global, kept);
  char *scratch = calloc(1, 100);
  sink = time(NULL) > 0;
  size_t derived = 0;
  USE;
  for (int i = 0; i < 3000; i++) sink += i;

  printf("%zu %zu %zu %zu %zu %zu %zu", size, local.size, kept->size, global.size, copy.size, derived, sink);
  printf(" %d %d %d %.*s\n", local.data == data, kept->data == data, global.data == data, (int)size, data);
  free(scratch);
  return size > 0 && data[0] == '!' ? global.data[size] + *scratch : 0;
}
