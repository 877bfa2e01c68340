/* A key-value store with transactions. A request is an opcode, a length byte and that many bytes.
 * HELLO carries "KV" and the version, 1. A key is two bytes, and in PUT the value follows it. */
#include "../service.h"

enum { HELLO = 0x01, PUT = 0x10, GET, DELETE, SIZE, BEGIN = 0x20, COMMIT, ROLLBACK, COMPACT = 0x30, BYE = 0x7f };
enum { OK, MALFORMED, MISSING, FULL, REFUSED };
enum { VALUE = 32, ENTRIES = 64 };

struct state {
	unsigned char present, size, bytes[VALUE];
};

struct entry {
	struct entry *next;
	int key;
	struct state state;
};

static struct entry *buckets[8];
static struct {
	int key;
	struct state before;
} journal[16];
static int entries, journaled, greeted, in_transaction;

static struct entry **link_to(int key) {
	struct entry **link = &buckets[key % COUNT(buckets)];
	while (*link && (*link)->key != key)
		link = &(*link)->next;
	return link;
}

static int remember(const struct entry *e) {
	if (!in_transaction)
		return 1;
	if (journaled == COUNT(journal))
		return 0;
	journal[journaled].key = e->key;
	journal[journaled++].before = e->state;
	return 1;
}

static int put(int key, const unsigned char *value, int size) {
	struct entry **link = link_to(key);
	if (!*link) {
		if (entries == ENTRIES)
			return FULL;
		*link = allocate(sizeof **link);
		(*link)->key = key;
		entries++;
	}
	if (!remember(*link))
		return FULL;
	struct state *s = &(*link)->state;
	s->present = 1;
	s->size = size;
	for (int i = 0; i < size; i++)
		s->bytes[i] = value[i];
	return OK;
}

static int get(const struct entry *e) {
	if (!e || !e->state.present)
		return MISSING;
	transmit(&e->state.size, 1);
	transmit(e->state.bytes, e->state.size);
	return OK;
}

/* erase leaves the entry in its bucket, for a rollback. */
static int erase(struct entry *e) {
	if (!e || !e->state.present)
		return MISSING;
	if (!remember(e))
		return FULL;
	e->state.present = 0;
	return OK;
}

/* compact frees the erased entries, if there are enough to be worth it. */
static int compact(void) {
	int erased = 0;
	for (int i = 0; i < COUNT(buckets); i++)
		for (struct entry *e = buckets[i]; e; e = e->next)
			erased += !e->state.present;
	if (erased < 2) /* BUG: it should refuse during a transaction too. */
		return REFUSED;
	for (int i = 0; i < COUNT(buckets); i++)
		for (struct entry **link = &buckets[i], *e; (e = *link);) {
			if (e->state.present) {
				link = &e->next;
				continue;
			}
			*link = e->next;
			release(e);
			entries--;
		}
	return OK;
}

static void roll_back(void) {
	while (journaled > 0) {
		struct entry *e = *link_to(journal[--journaled].key);
		e->state = journal[journaled].before; /* FAULT */
	}
}

static int serve(int opcode, const unsigned char *body, int size) {
	if (opcode == HELLO) {
		greeted = size == 3 && body[0] == 'K' && body[1] == 'V' && body[2] == 1;
		return greeted ? OK : MALFORMED;
	}
	if (!greeted)
		return REFUSED;
	int key = size >= 2 ? body[0] | body[1] << 8 : 0;
	switch (opcode) {
	case PUT: return size >= 2 && size <= 2 + VALUE ? put(key, body + 2, size - 2) : MALFORMED;
	case GET: return size == 2 ? get(*link_to(key)) : MALFORMED;
	case DELETE: return size == 2 ? erase(*link_to(key)) : MALFORMED;
	case COMPACT: return compact();
	case SIZE:
		transmit(&entries, sizeof entries);
		return OK;
	case BEGIN:
		if (in_transaction)
			return REFUSED;
		in_transaction = 1;
		return OK;
	case COMMIT:
	case ROLLBACK:
		if (!in_transaction)
			return REFUSED;
		if (opcode == ROLLBACK)
			roll_back();
		in_transaction = journaled = 0;
		return OK;
	}
	return MALFORMED;
}

int main(void) {
	unsigned char header[2], body[255];
	for (;;) {
		receive(header, sizeof header);
		receive(body, header[1]);
		if (header[0] == BYE)
			return 0;
		unsigned char status = serve(header[0], body, header[1]);
		transmit(&status, 1);
	}
}
