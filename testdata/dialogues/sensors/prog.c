/* A hub that logs sensors. A frame is the byte 0xa5, an opcode, a 16-bit length and that many bytes, the first of
 * which is a channel. Numbers are little-endian. The table at the end has each opcode's length. */
#include "../service.h"

enum { SYNC = 0xa5, WINDOW = 16, CHANNELS = 4, KINDS = 3 };
enum { OK, BAD_FRAME, BAD_CHANNEL, BAD_STATE, BAD_VALUE };

struct channel {
	int kind, running, calibrated, offset, gain;
	int window[WINDOW], next, limit, alarms;
	long total;
};

static struct channel *channels[CHANNELS];

static int signed16(const unsigned char *at) { return (short)(at[0] | at[1] << 8); }

static int attach(struct channel **slot, const unsigned char *body) {
	if (*slot)
		return BAD_STATE;
	if (body[0] >= KINDS)
		return BAD_VALUE;
	*slot = allocate(sizeof **slot);
	(*slot)->kind = body[0];
	(*slot)->gain = 1;
	(*slot)->limit = 32767;
	return OK;
}

static int detach(struct channel **slot, const unsigned char *body) {
	if ((*slot)->running)
		return BAD_STATE;
	release(*slot);
	*slot = NULL;
	return OK;
}

static int calibrate(struct channel **slot, const unsigned char *body) {
	struct channel *c = *slot;
	if (c->running)
		return BAD_STATE;
	if (body[2] < 1 || body[2] > 64)
		return BAD_VALUE;
	c->offset = signed16(body);
	c->gain = body[2];
	c->calibrated = 1;
	return OK;
}

static int set_limit(struct channel **slot, const unsigned char *body) {
	(*slot)->limit = signed16(body);
	(*slot)->alarms = 0;
	return OK;
}

static int start(struct channel **slot, const unsigned char *body) {
	struct channel *c = *slot;
	if (c->running)
		return BAD_STATE;
	c->running = 1;
	c->total = c->next = 0;
	for (int i = 0; i < WINDOW; i++)
		c->window[i] = 0;
	return OK;
}

static int stop(struct channel **slot, const unsigned char *body) {
	(*slot)->running = 0;
	return OK;
}

static int sample(struct channel **slot, const unsigned char *body) {
	struct channel *c = *slot;
	if (!c->running)
		return BAD_STATE;
	int value = (signed16(body) - c->offset) * c->gain;
	c->alarms += value > c->limit;
	c->window[c->next] = value;
	c->next = (c->next + 1) % WINDOW;
	c->total++;
	return OK;
}

static int latest(struct channel **slot, const unsigned char *body) {
	struct channel *c = *slot;
	if (!c->total)
		return BAD_STATE;
	int reply[] = {c->kind, c->window[(c->next + WINDOW - 1) % WINDOW], c->alarms};
	transmit(reply, sizeof reply);
	return OK;
}

static int average(struct channel **slot, const unsigned char *body) {
	struct channel *c = *slot;
	if (!c->total || !c->calibrated)
		return BAD_STATE;
	int filled = c->total > WINDOW ? WINDOW : c->next; /* BUG: next is 0 when the window has just filled. */
	int sum = 0;
	for (int i = 0; i < WINDOW; i++)
		sum += c->window[i];
	int mean = sum / filled; /* FAULT */
	transmit(&mean, sizeof mean);
	return OK;
}

static const struct {
	unsigned char opcode, size;
	int (*run)(struct channel **, const unsigned char *);
} requests[] = {
	{0x01, 2, attach}, {0x02, 1, detach}, {0x03, 4, calibrate}, {0x04, 3, set_limit}, {0x05, 1, start},
	{0x06, 1, stop},   {0x07, 3, sample}, {0x08, 1, latest},    {0x09, 1, average},
};

static int serve(int opcode, const unsigned char *body, int size) {
	for (int i = 0; i < COUNT(requests); i++) {
		if (requests[i].opcode != opcode || requests[i].size != size)
			continue;
		if (body[0] >= CHANNELS || (!channels[body[0]] && requests[i].run != attach))
			return BAD_CHANNEL;
		return requests[i].run(&channels[body[0]], body + 1);
	}
	return BAD_FRAME;
}

int main(void) {
	unsigned char header[4], body[64];
	for (;;) {
		receive(header, sizeof header);
		int size = header[2] | header[3] << 8;
		if (header[0] != SYNC || size > COUNT(body))
			return 1;
		receive(body, size);
		unsigned char reply[] = {SYNC, header[1], serve(header[1], body, size)};
		transmit(reply, sizeof reply);
	}
}
