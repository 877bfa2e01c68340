// Carries out the operations on heap objects that its input lists. Half of the objects are older than the snapshot.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SLOTS = 16 };
static const size_t sizes[SLOTS] = {1, 15, 16, 100, 1024, 1025, 4096, 70000, 7, 32, 333, 1000, 5000, 20000, 300000, 3000000};
static volatile char *objects[SLOTS];
static volatile char *stale;
static size_t lengths[SLOTS];

// churn keeps the flags and the vector registers busy for some milliseconds.
static unsigned long churn(void) {
  unsigned __int128 sum = 1;
  double wave = 1;
  for (long i = 1; i < 2000000; i++) {
    sum += (sum << 7) + ((long)sum < i * i);
    wave += 1.0 / i;
  }
  return (sum >> 64) + (unsigned long)(wave * 1e9);
}

int main(void) {
  for (int i = 0; i < SLOTS / 2; i++) objects[i] = calloc(1, lengths[i] = sizes[i]);
  unsigned char op[3];
  unsigned long sum = 0;
  while (read(0, op, sizeof op) == sizeof op) {
    int slot = op[1] % SLOTS;
    size_t size = sizes[op[2] % SLOTS], at = lengths[slot] * (op[2] % 3) / 2 - (op[2] % 3 == 2);
    switch (op[0]) {
    case 'm': objects[slot] = calloc(1, lengths[slot] = size); break;
    case 'r': objects[slot] = realloc((void *)objects[slot], lengths[slot] = size); break;
    case 'z': sum += realloc((void *)objects[slot], 0) != NULL; break;
    case 'f': free((void *)objects[slot]); break;
    case 'u': sum = sum * 31 + objects[slot][at]++; break;
    case 'o': sum += objects[slot][lengths[slot]]; break;
    case 't': for (size_t i = 0; i < lengths[slot]; i += 4096) objects[slot][i] = 1; break;
    case 'g': // a buffer that keeps growing, by steps that leave its old places unwanted
      for (size_t n = 1000; n < 250000; n += 200 + op[2]) {
        objects[slot] = realloc((void *)objects[slot], lengths[slot] = n);
        sum += objects[slot][n - 1]++ + objects[slot][n / 2];
        if (n <= 20000) stale = objects[slot];
      }
      break;
    case 's': sum += stale[10000]; break;
    case 'c': sum += churn(); break;
    }
  }
  printf("%lu\n", sum);
}
