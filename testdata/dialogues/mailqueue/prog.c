/* A mail queue, which sends nothing. After "HELO HOST", its lines are "MAIL ADDRESS", "RCPT ADDRESS", "DATA" with a text
 * that ends at a lone dot, "RSET", "QUEUE", "URGENT ID", "DEFER ID", "SENT ID" and "QUIT". */
#include "../service.h"

enum { ADDRESS = 32, RECIPIENTS = 4 };

struct message {
	char from[ADDRESS], to[RECIPIENTS][ADDRESS];
	int recipients, size, attempts, urgent;
};

static struct message *queue[8], *draft;
static const int retry_minutes[] = {0, 5, 30, 240};

static int is_address(const char *s) {
	int n = length(s), signs = 0;
	for (int i = 0; i < n; i++)
		signs += s[i] == '@';
	return signs == 1 && n < ADDRESS && s[0] != '@' && s[n - 1] != '@';
}

static void discard(struct message **slot) {
	release(*slot);
	*slot = NULL;
}

static const char *on_reset(const char *arg) {
	discard(&draft);
	return "250 reset";
}

static const char *on_mail(const char *from) {
	if (draft)
		return "503 a message is under way";
	if (!is_address(from))
		return "501 bad address";
	draft = allocate(sizeof *draft);
	copy(draft->from, from, ADDRESS);
	return "250 ok";
}

static const char *on_recipient(const char *to) {
	if (!draft)
		return "503 MAIL comes first";
	if (!is_address(to))
		return "501 bad address";
	if (draft->recipients == RECIPIENTS)
		return "452 too many recipients";
	copy(draft->to[draft->recipients++], to, ADDRESS);
	return "250 ok";
}

static const char *on_data(const char *arg) {
	char line[80];
	if (!draft || !draft->recipients)
		return "503 RCPT comes first";
	say("354 go ahead");
	for (ask("", line, sizeof line); !equal(line, "."); ask("", line, sizeof line))
		draft->size += length(line) + 1;
	for (int i = 0; i < COUNT(queue); i++)
		if (!queue[i]) {
			queue[i] = draft;
			draft = NULL;
			say_number("250-id ", i + 1);
			return "250 queued";
		}
	discard(&draft);
	return "452 the queue is full";
}

static struct message **queued(const char *word) {
	int id = to_number(word);
	return id >= 1 && id <= COUNT(queue) && queue[id - 1] ? &queue[id - 1] : NULL;
}

static const char *on_urgent(const char *id) {
	struct message **slot = queued(id);
	if (!slot)
		return "550 no such message";
	(*slot)->urgent = 1;
	return "250 ok";
}

static const char *on_defer(const char *id) {
	struct message **slot = queued(id);
	if (!slot)
		return "550 no such message";
	if (++(*slot)->attempts < COUNT(retry_minutes) || (*slot)->urgent) /* BUG: urgent mail's attempts have no limit. */
		return "250 deferred";
	discard(slot);
	return "554 bounced";
}

static const char *on_sent(const char *id) {
	struct message **slot = queued(id);
	if (!slot)
		return "550 no such message";
	discard(slot);
	return "250 ok";
}

static const char *on_queue(const char *arg) {
	for (int i = 0; i < COUNT(queue); i++) {
		const struct message *m = queue[i];
		if (!m)
			continue;
		int minutes = retry_minutes[m->attempts]; /* FAULT */
		print(m->from);
		say_number(", bytes: ", m->size);
		say_number("  minutes to the next attempt: ", minutes);
	}
	return "250 end";
}

static const struct {
	const char *verb;
	const char *(*handle)(const char *);
} verbs[] = {
	{"HELO", on_reset},  {"MAIL", on_mail},     {"RCPT", on_recipient}, {"DATA", on_data}, {"RSET", on_reset},
	{"QUEUE", on_queue}, {"URGENT", on_urgent}, {"DEFER", on_defer},    {"SENT", on_sent},
};

int main(void) {
	char line[80], *word[2];
	int greeted = 0;
	say("220 ready");
	for (;;) {
		ask("", line, sizeof line);
		int words = split(line, word, COUNT(word));
		if (equal(word[0], "QUIT"))
			return 0;
		greeted |= words == 2 && equal(word[0], "HELO");
		const char *reply = "500 unknown command";
		for (int i = 0; i < COUNT(verbs); i++)
			if (equal(word[0], verbs[i].verb))
				reply = greeted ? verbs[i].handle(word[1]) : "503 HELO comes first";
		say(reply);
	}
}
