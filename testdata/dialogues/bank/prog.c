/* A bank. Its lines are "register NAME PIN", "login NAME PIN" and "quit", and after a login
 * "deposit N", "withdraw N", "wire NAME N", "balance", "statement" and "logout". */
#include "../service.h"

enum { WIRE_FEE = 25, LARGEST = 100000, HISTORY = 8, TIER_STEP = 1000, TRIES = 3 };

struct account {
	struct account *next;
	char name[16], pin[8];
	long balance, history[HISTORY];
	int entries, failures;
};

static struct account *accounts, *current;
static const char *const tiers[] = {"basic", "bronze", "silver", "gold"};

static struct account *find(const char *name) {
	struct account *a = accounts;
	while (a && !equal(a->name, name))
		a = a->next;
	return a;
}

static void post(struct account *a, long amount) {
	a->balance += amount;
	a->history[a->entries++ % HISTORY] = amount;
}

static int amount_of(const char *word) {
	int amount = to_number(word);
	if (amount >= 1 && amount <= LARGEST)
		return amount;
	say("ERR bad amount");
	return 0;
}

static void open_account(const char *name, const char *pin) {
	if (!*name || length(name) >= COUNT(accounts->name) || find(name))
		return say("ERR that name is not available");
	if (length(pin) != 4 || to_number(pin) < 0)
		return say("ERR a PIN has four digits");
	struct account *a = allocate(sizeof *a);
	copy(a->name, name, sizeof a->name);
	copy(a->pin, pin, sizeof a->pin);
	a->next = accounts;
	accounts = a;
	say("OK");
}

static void log_in(struct account *a, const char *pin) {
	if (!a || a->failures == TRIES)
		return say("ERR unknown or locked");
	if (!equal(a->pin, pin)) {
		a->failures++;
		return say("ERR wrong PIN");
	}
	a->failures = 0;
	current = a;
	say("OK");
}

static void deposit(int amount) {
	if (amount)
		post(current, amount);
}

static void withdraw(int amount) {
	if (amount > current->balance)
		say("ERR not enough money");
	else if (amount)
		post(current, -amount);
}

static void wire(struct account *to, int amount) {
	if (!amount)
		return;
	if (!to || to == current)
		return say("ERR bad payee");
	if (amount > current->balance) /* BUG: the fee is left out, so the balance can go below 0. */
		return say("ERR not enough money");
	post(current, -amount - WIRE_FEE);
	post(to, amount);
	say("OK");
}

static void statement(void) {
	int first = current->entries > HISTORY ? current->entries - HISTORY : 0;
	for (int i = first; i < current->entries; i++)
		say_number("  ", current->history[i % HISTORY]);
	const char *tier = "platinum";
	if (current->balance < COUNT(tiers) * TIER_STEP)
		tier = tiers[(size_t)current->balance / TIER_STEP]; /* FAULT */
	print(tier);
	say_number(" account, balance ", current->balance);
}

int main(void) {
	char line[64], *word[3];
	say("Welcome to the bank.");
	for (;;) {
		ask(current ? "$ " : "? ", line, sizeof line);
		split(line, word, COUNT(word));
		if (equal(word[0], "quit"))
			return 0;
		if (equal(word[0], "register"))
			open_account(word[1], word[2]);
		else if (equal(word[0], "login"))
			log_in(find(word[1]), word[2]);
		else if (!current)
			say("ERR log in first");
		else if (equal(word[0], "deposit"))
			deposit(amount_of(word[1]));
		else if (equal(word[0], "withdraw"))
			withdraw(amount_of(word[1]));
		else if (equal(word[0], "wire"))
			wire(find(word[1]), amount_of(word[2]));
		else if (equal(word[0], "balance"))
			say_number("", current->balance);
		else if (equal(word[0], "statement"))
			statement();
		else if (equal(word[0], "logout"))
			current = NULL;
		else
			say("ERR unknown command");
	}
}
