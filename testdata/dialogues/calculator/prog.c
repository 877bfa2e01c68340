/* A calculator with variables. Its lines are "let NAME EXPRESSION", "print EXPRESSION", "unset NAME", "modulus NAME",
 * "plain", "vars" and "quit". An expression has no spaces. After "modulus", each result is reduced by that variable. */
#include "../service.h"

enum { LIMIT = 1000000000 };

struct variable {
	char name[12];
	long value;
};

static struct variable variables[16], *modulus;
static const char *cursor, *problem;

static int is_letter(char c) { return c >= 'a' && c <= 'z'; }
static int is_digit(char c) { return c >= '0' && c <= '9'; }

static struct variable *slot_named(const char *name) {
	for (int i = 0; i < COUNT(variables); i++)
		if (equal(variables[i].name, name))
			return &variables[i];
	return NULL;
}

static struct variable *find(const char *name) { return *name ? slot_named(name) : NULL; }

static long fail(const char *why) {
	if (!problem)
		problem = why;
	return 0;
}

static long bounded(long value) { return value > LIMIT || value < -LIMIT ? fail("out of range") : value; }

static long sum(void);

static long factor(void) {
	long value = 0;
	if (*cursor == '-') {
		cursor++;
		return -factor();
	}
	if (*cursor == '(') {
		cursor++;
		value = sum();
		if (*cursor != ')')
			return fail("missing )");
		cursor++;
		return value;
	}
	if (is_digit(*cursor)) {
		while (is_digit(*cursor))
			value = bounded(value * 10 + (*cursor++ - '0'));
		return value;
	}
	char name[12];
	int n = 0;
	while (is_letter(*cursor) && n < COUNT(name) - 1)
		name[n++] = *cursor++;
	name[n] = 0;
	struct variable *v = find(name);
	return v ? v->value : fail("unknown variable");
}

static long product(void) {
	long value = factor();
	while (*cursor == '*' || *cursor == '/') {
		char op = *cursor++;
		long right = factor();
		if (op == '*')
			value = bounded(value * right);
		else
			value = right ? value / right : fail("division by zero");
	}
	return value;
}

static long sum(void) {
	long value = product();
	while (*cursor == '+' || *cursor == '-') {
		int sign = *cursor++ == '+' ? 1 : -1;
		value = bounded(value + sign * product());
	}
	return value;
}

static int evaluate(const char *text, long *result) {
	cursor = text;
	problem = NULL;
	*result = sum();
	if (*cursor)
		fail("syntax error");
	if (problem) {
		say(problem);
		return 0;
	}
	if (modulus)
		*result %= modulus->value; /* FAULT */
	return 1;
}

static void let(const char *name, const char *text) {
	long value;
	if (!is_letter(*name) || length(name) >= COUNT(variables[0].name))
		return say("bad name");
	struct variable *v = find(name);
	if (!v && !(v = slot_named("")))
		return say("too many variables");
	if (v == modulus)
		return say("the modulus is read-only");
	if (evaluate(text, &value)) {
		copy(v->name, name, sizeof v->name);
		v->value = value;
	}
}

static void unset(struct variable *v) {
	if (!v)
		return say("unknown variable");
	v->name[0] = 0;
	v->value = 0; /* BUG: it may be the modulus. */
}

static void set_modulus(struct variable *v) {
	if (!v || v->value < 2)
		return say("the modulus must be a variable above 1");
	modulus = v;
}

static void list_variables(void) {
	for (int i = 0; i < COUNT(variables); i++)
		if (variables[i].name[0]) {
			print(variables[i].name);
			say_number(" = ", variables[i].value);
		}
}

int main(void) {
	char line[96], *word[3];
	long value;
	for (;;) {
		ask("calc> ", line, sizeof line);
		if (!split(line, word, COUNT(word)))
			continue;
		if (equal(word[0], "let"))
			let(word[1], word[2]);
		else if (equal(word[0], "print")) {
			if (evaluate(word[1], &value))
				say_number("", value);
		} else if (equal(word[0], "unset"))
			unset(find(word[1]));
		else if (equal(word[0], "modulus"))
			set_modulus(find(word[1]));
		else if (equal(word[0], "plain"))
			modulus = NULL;
		else if (equal(word[0], "vars"))
			list_variables();
		else if (equal(word[0], "quit"))
			return 0;
		else
			say("unknown command");
	}
}
