/* A playlist. Each line is a command from the table at the end, with its arguments. */
#include "../service.h"

enum { TRACKS = 24 };

struct track {
	struct track *next;
	char title[24];
	int seconds, plays;
};

static struct track *head;
static int count;

static struct track **link_to(const char *title) {
	struct track **link = &head;
	while (*link && !equal((*link)->title, title))
		link = &(*link)->next;
	return link;
}

static void add_track(char **arg) {
	int seconds = to_number(arg[1]);
	if (count == TRACKS)
		return say("the list is full");
	if (seconds < 1 || seconds > 3600)
		return say("bad length");
	struct track **link = link_to(arg[0]);
	if (*link)
		return say("already listed");
	struct track *t = *link = allocate(sizeof *t);
	copy(t->title, arg[0], sizeof t->title);
	t->seconds = seconds;
	count++;
}

static void remove_track(char **arg) {
	struct track **link = link_to(arg[0]), *t = *link;
	if (!t)
		return say("no such track");
	if (t != head && !t->next) {
		*link = NULL; /* BUG: the count stays as it was. */
	} else {
		*link = t->next;
		count--;
	}
	release(t);
}

static void play_track(char **arg) {
	struct track *t = *link_to(arg[0]);
	if (!t)
		return say("no such track");
	t->plays++;
	print("playing ");
	say(t->title);
}

static void show_tracks(char **arg) {
	long total = 0;
	for (struct track *t = head; t; t = t->next) {
		print(t->title);
		say_number(" ", t->seconds);
		total += t->seconds;
	}
	say_number("total ", total);
}

static int by_title(const struct track *a, const struct track *b) { return compare(a->title, b->title); }
static int by_length(const struct track *a, const struct track *b) { return a->seconds - b->seconds; }
static int by_plays(const struct track *a, const struct track *b) { return b->plays - a->plays; }

static void sort_tracks(char **arg) {
	int (*order)(const struct track *, const struct track *) =
		equal(arg[0], "title") ? by_title : equal(arg[0], "length") ? by_length : equal(arg[0], "plays") ? by_plays : NULL;
	if (!order)
		return say("sort by title, length or plays");
	if (!head || !head->next)
		return;
	struct track *sorted[TRACKS], *rest = head;
	for (int n = 0; n < count; n++) {
		struct track *t = rest;
		rest = t->next; /* FAULT */
		int i = n;
		for (; i > 0 && order(sorted[i - 1], t) > 0; i--)
			sorted[i] = sorted[i - 1];
		sorted[i] = t;
	}
	head = NULL;
	for (int i = count - 1; i >= 0; i--) {
		sorted[i]->next = head;
		head = sorted[i];
	}
}

static void clear_tracks(char **arg) {
	while (head) {
		struct track *t = head;
		head = t->next;
		release(t);
	}
	count = 0;
}

static void quit(char **arg) { _exit(0); }

static const struct {
	const char *name;
	int arguments;
	void (*run)(char **);
} commands[] = {
	{"add", 2, add_track},    {"remove", 1, remove_track}, {"play", 1, play_track}, {"show", 0, show_tracks},
	{"sort", 1, sort_tracks}, {"clear", 0, clear_tracks},  {"quit", 0, quit},
};

int main(void) {
	char line[80], *word[4];
	for (;;) {
		ask("# ", line, sizeof line);
		int words = split(line, word, COUNT(word)), i = 0;
		while (i < COUNT(commands) && !equal(commands[i].name, word[0]))
			i++;
		if (i == COUNT(commands))
			say("unknown command");
		else if (words - 1 != commands[i].arguments)
			say_number("arguments needed: ", commands[i].arguments);
		else
			commands[i].run(word + 1);
	}
}
