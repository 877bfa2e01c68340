/* A project planner. Its lines are "task NAME DAYS", "needs NAME OTHER", "merge NAME OTHER", "done NAME",
 * "estimate NAME", "ready" and "quit". */
#include "../service.h"

enum { TASKS = 12 };

struct task {
	char name[16];
	int days, done;
	char needs[TASKS];
};

static struct task *tasks[TASKS];

static int index_of(const char *name) {
	for (int i = 0; i < TASKS; i++)
		if (tasks[i] && equal(tasks[i]->name, name))
			return i;
	return -1;
}

static void new_task(const char *name, int days) {
	if (!*name || index_of(name) >= 0 || days < 1 || days > 365)
		return say("A task needs a new name, and 1 to 365 days.");
	for (int i = 0; i < TASKS; i++)
		if (!tasks[i]) {
			tasks[i] = allocate(sizeof *tasks[i]);
			copy(tasks[i]->name, name, sizeof tasks[i]->name);
			tasks[i]->days = days;
			return;
		}
	say("Too many tasks.");
}

static int leads_to(int from, int to, char *seen) {
	if (from == to)
		return 1;
	seen[from] = 1;
	for (int i = 0; i < TASKS; i++)
		if (tasks[from]->needs[i] && !seen[i] && leads_to(i, to, seen))
			return 1;
	return 0;
}

static void add_need(int task, int other) {
	char seen[TASKS] = {0};
	if (task < 0 || other < 0)
		return say("No such task.");
	if (leads_to(other, task, seen))
		return say("That would be circular.");
	tasks[task]->needs[other] = 1;
}

static void merge(int kept, int gone) {
	if (kept < 0 || gone < 0 || kept == gone)
		return say("Name two tasks.");
	for (int i = 0; i < TASKS; i++) {
		tasks[kept]->needs[i] |= tasks[gone]->needs[i];
		if (tasks[i] && tasks[i]->needs[gone]) {
			tasks[i]->needs[gone] = 0;
			tasks[i]->needs[kept] = 1;
		}
	}
	tasks[kept]->needs[kept] = 0; /* BUG: a cycle through a third task remains. */
	if (tasks[gone]->days > tasks[kept]->days)
		tasks[kept]->days = tasks[gone]->days;
	release(tasks[gone]);
	tasks[gone] = NULL;
}

static int is_ready(const struct task *t) {
	for (int i = 0; i < TASKS; i++)
		if (t->needs[i] && !tasks[i]->done)
			return 0;
	return !t->done;
}

static void finish(int task) {
	if (task < 0 || !is_ready(tasks[task]))
		return say("That task is not ready.");
	tasks[task]->done = 1;
}

static int days_left(const struct task *t) {
	int longest = 0;
	if (t->done)
		return 0;
	for (int i = 0; i < TASKS; i++) {
		if (!t->needs[i])
			continue;
		int days = days_left(tasks[i]); /* FAULT */
		if (days > longest)
			longest = days;
	}
	return longest + t->days;
}

static void estimate(int task) {
	if (task < 0)
		return say("No such task.");
	say_number("Days left: ", days_left(tasks[task]));
}

static void list_ready(void) {
	for (int i = 0; i < TASKS; i++)
		if (tasks[i] && is_ready(tasks[i]))
			say(tasks[i]->name);
}

int main(void) {
	char line[64], *word[3];
	for (;;) {
		ask("plan> ", line, sizeof line);
		split(line, word, COUNT(word));
		if (equal(word[0], "task"))
			new_task(word[1], to_number(word[2]));
		else if (equal(word[0], "needs"))
			add_need(index_of(word[1]), index_of(word[2]));
		else if (equal(word[0], "merge"))
			merge(index_of(word[1]), index_of(word[2]));
		else if (equal(word[0], "done"))
			finish(index_of(word[1]));
		else if (equal(word[0], "estimate"))
			estimate(index_of(word[1]));
		else if (equal(word[0], "ready"))
			list_ready();
		else if (equal(word[0], "quit"))
			return 0;
		else
			say("Unknown command.");
	}
}
