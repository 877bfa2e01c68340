/* What the dialogues have in the place of a C library. They call only read, write, mmap and _exit. */
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int length(const char *s) {
	int n = 0;
	while (s[n])
		n++;
	return n;
}

static inline int compare(const char *a, const char *b) {
	while (*a && *a == *b)
		a++, b++;
	return (unsigned char)*a - (unsigned char)*b;
}

static inline int equal(const char *a, const char *b) { return compare(a, b) == 0; }

/* copy cuts the text short if it does not fit. */
static inline void copy(char *to, const char *from, int size) {
	int n = 0;
	for (; from[n] && n < size - 1; n++)
		to[n] = from[n];
	to[n] = 0;
}

/* to_number returns -1 for anything but one to nine digits. */
static inline int to_number(const char *s) {
	int value = 0, n = 0;
	for (; s[n]; n++) {
		if (s[n] < '0' || s[n] > '9' || n == 9)
			return -1;
		value = value * 10 + (s[n] - '0');
	}
	return n ? value : -1;
}

/* split cuts a line at its spaces, and returns the number of words. Missing words are empty. */
static inline int split(char *line, char **words, int most) {
	int count = 0;
	for (int i = 0; i < most; i++) {
		while (*line == ' ')
			line++;
		words[i] = line;
		count += *line != 0;
		while (*line && *line != ' ')
			line++;
		if (*line)
			*line++ = 0;
	}
	return count;
}

static inline void transmit(const void *data, int size) {
	if (write(1, data, size) != size)
		_exit(1);
}

static inline void print(const char *s) { transmit(s, length(s)); }

static inline void say(const char *s) {
	print(s);
	print("\n");
}

static inline void print_number(long value) {
	char digits[24];
	int at = sizeof digits;
	unsigned long rest = value < 0 ? -(unsigned long)value : (unsigned long)value;
	do
		digits[--at] = '0' + rest % 10;
	while (rest /= 10);
	if (value < 0)
		digits[--at] = '-';
	transmit(digits + at, sizeof digits - at);
}

static inline void say_number(const char *label, long value) {
	print(label);
	print_number(value);
	print("\n");
}

/* receive ends the program at the end of the input. */
static inline void receive(void *data, int size) {
	for (int have = 0; have < size;) {
		long got = read(0, (char *)data + have, size - have);
		if (got <= 0)
			_exit(0);
		have += got;
	}
}

/* ask reads a line, drops what does not fit, and returns the length of the text. */
static inline int ask(const char *prompt, char *line, int size) {
	int n = 0;
	char c;
	print(prompt);
	for (receive(&c, 1); c != '\n'; receive(&c, 1))
		if (n < size - 1)
			line[n++] = c;
	line[n] = 0;
	return length(line);
}

static inline int ask_number(const char *prompt) {
	char line[16];
	ask(prompt, line, sizeof line);
	return to_number(line);
}

/* The allocator has a free list for each power of two. A free block's first word is its link. */
enum { ARENA = 1 << 20, SMALLEST = 16, CLASSES = 8 };

static struct {
	char *base;
	size_t used;
	void *free[CLASSES];
} heap;

/* allocate returns zeroed memory, or ends the program. */
static inline void *allocate(size_t size) {
	size_t class = 0;
	while (class < CLASSES && (size_t)SMALLEST << class < size)
		class++;
	if (!heap.base)
		heap.base = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t whole = sizeof class + (SMALLEST << class);
	if (class == CLASSES || heap.base == MAP_FAILED || heap.used + whole > ARENA) {
		say("Out of memory.");
		_exit(1);
	}
	char *block = heap.free[class];
	if (block) {
		__builtin_memcpy(&heap.free[class], block, sizeof(void *));
	} else {
		block = heap.base + heap.used + sizeof class;
		((size_t *)block)[-1] = class;
		heap.used += whole;
	}
	for (size_t i = 0; i < size; i++)
		block[i] = 0;
	return block;
}

static inline void release(void *block) {
	if (!block)
		return;
	size_t class = ((size_t *)block)[-1];
	__builtin_memcpy(block, &heap.free[class], sizeof(void *));
	heap.free[class] = block;
}

static inline char *duplicate(const char *s) {
	int size = length(s) + 1;
	char *twin = allocate(size);
	copy(twin, s, size);
	return twin;
}
