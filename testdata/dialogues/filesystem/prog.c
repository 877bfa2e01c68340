/* A file system in memory. Each line is a command from the table at the end, with its arguments. Names have no slashes. */
#include "../service.h"

enum { DEPTH = 4, NAME = 16 };

struct node {
	struct node *parent, *children, *sibling;
	char name[NAME], *text;
	int is_folder;
};

static struct node root = {.is_folder = 1}, *here = &root;

static struct node **link_in(struct node *folder, const char *name) {
	struct node **link = &folder->children;
	while (*link && !equal((*link)->name, name))
		link = &(*link)->sibling;
	return link;
}

static struct node *folder_named(const char *name) {
	struct node *n = equal(name, "/") ? &root : equal(name, "..") ? here->parent : *link_in(here, name);
	return n && n->is_folder ? n : NULL;
}

static const char *create(const char *name, int is_folder) {
	struct node **link = link_in(here, name);
	if (*link)
		return "it exists";
	if (length(name) >= NAME || *name == '.' || *name == '/')
		return "bad name";
	struct node *n = *link = allocate(sizeof *n);
	copy(n->name, name, NAME);
	n->parent = here;
	n->is_folder = is_folder;
	return NULL;
}

static const char *do_mkdir(char **arg) {
	int depth = 0;
	for (struct node *n = here; n != &root; n = n->parent)
		depth++;
	return depth >= DEPTH ? "too deep" : create(arg[0], 1);
}

static const char *do_touch(char **arg) { return create(arg[0], 0); }

static const char *do_write(char **arg) {
	struct node *n = *link_in(here, arg[0]);
	if (!n || n->is_folder)
		return "no such file";
	release(n->text);
	n->text = duplicate(arg[1]);
	return NULL;
}

static const char *do_cat(char **arg) {
	struct node *n = *link_in(here, arg[0]);
	if (!n || n->is_folder)
		return "no such file";
	say(n->text ? n->text : "");
	return NULL;
}

static const char *do_ls(char **arg) {
	for (struct node *n = here->children; n; n = n->sibling) {
		print(n->name);
		say(n->is_folder ? "/" : "");
	}
	return NULL;
}

static const char *do_cd(char **arg) {
	struct node *n = folder_named(arg[0]);
	if (!n)
		return "no such folder";
	here = n;
	return NULL;
}

static const char *do_rm(char **arg) {
	struct node **link = link_in(here, arg[0]), *n = *link;
	if (!n || n->children)
		return "missing or not empty";
	*link = n->sibling;
	release(n->text);
	release(n);
	return NULL;
}

static const char *do_mv(char **arg) {
	struct node **link = link_in(here, arg[0]), *n = *link, *to = folder_named(arg[1]);
	if (!n || !to || to == n || *link_in(to, n->name)) /* BUG: a folder can end up deeper than mkdir allows. */
		return "cannot move it there";
	*link = n->sibling;
	n->parent = to;
	n->sibling = to->children;
	to->children = n;
	return NULL;
}

static const char *do_pwd(char **arg) {
	const char *names[DEPTH];
	int depth = 0;
	for (struct node *n = here; n != &root; n = n->parent)
		names[depth++] = n->name; /* FAULT */
	while (depth > 0) {
		print("/");
		print(names[--depth]);
	}
	say("/");
	return NULL;
}

static const char *do_exit(char **arg) { _exit(0); }

static const struct command {
	const char *name;
	int words;
	const char *(*run)(char **);
} commands[] = {
	{"mkdir", 2, do_mkdir}, {"touch", 2, do_touch}, {"write", 3, do_write}, {"cat", 2, do_cat},
	{"ls", 1, do_ls},       {"cd", 2, do_cd},       {"rm", 2, do_rm},       {"mv", 3, do_mv},
	{"pwd", 1, do_pwd},     {"exit", 1, do_exit},   {NULL, 0, NULL},
};

int main(void) {
	char line[96], *word[3];
	for (;;) {
		ask("fs$ ", line, sizeof line);
		int words = split(line, word, COUNT(word));
		const struct command *c = commands;
		while (c->name && !equal(c->name, word[0]))
			c++;
		const char *error = !c->name ? "unknown command" : words < c->words ? "missing argument" : c->run(word + 1);
		if (error) {
			print("error: ");
			say(error);
		}
	}
}
