/* An address book. A number from the menu is followed by a line for each prompt. */
#include "../service.h"

enum { CONTACTS = 16, NAME = 24, PHONE = 12, LINE = 80 };

struct contact {
	char *name;
	char phone[PHONE];
	int favourite;
};

static struct contact *book[CONTACTS];
static int count;

static int ask_index(void) {
	int number = ask_number("Entry: ");
	if (number >= 1 && number <= count)
		return number - 1;
	say("No such entry.");
	return -1;
}

static int ask_phone(char *phone) {
	int n = ask("Phone: ", phone, PHONE), valid = n >= 3;
	for (int i = 0; i < n; i++)
		valid &= (phone[i] >= '0' && phone[i] <= '9') || phone[i] == '-';
	if (!valid)
		say("That is no phone number.");
	return valid;
}

static void add_contact(void) {
	char name[NAME], phone[PHONE];
	if (count == CONTACTS)
		return say("The book is full.");
	if (!ask("Name: ", name, sizeof name))
		return say("A name is needed.");
	if (!ask_phone(phone))
		return;
	struct contact *c = book[count++] = allocate(sizeof *c);
	c->name = duplicate(name);
	copy(c->phone, phone, sizeof c->phone);
}

static void list_contacts(void) {
	for (int i = 0; i < count; i++) {
		print_number(i + 1);
		print(book[i]->favourite ? " * " : "   ");
		say(book[i]->name);
	}
}

static void look_up(void) {
	char name[LINE];
	ask("Name: ", name, sizeof name);
	for (int i = 0; i < count; i++)
		if (equal(book[i]->name, name))
			return say(book[i]->phone);
	say("Not found.");
}

static void rename_contact(void) {
	char name[LINE]; /* BUG: the other commands count on names that fit in NAME. */
	int i = ask_index();
	if (i < 0 || !ask("New name: ", name, sizeof name))
		return;
	release(book[i]->name);
	book[i]->name = duplicate(name);
}

static void mark_favourite(void) {
	int i = ask_index();
	if (i >= 0)
		book[i]->favourite ^= 1;
}

static void remove_contact(void) {
	int i = ask_index();
	if (i < 0)
		return;
	release(book[i]->name);
	release(book[i]);
	for (count--; i < count; i++)
		book[i] = book[i + 1];
}

static void print_label(const struct contact *c) {
	char label[NAME + PHONE];
	const char *fields[] = {c->name, " ", c->phone};
	int n = 0;
	for (int i = 0; i < COUNT(fields); i++)
		for (const char *at = fields[i]; *at; at++)
			label[n++] = *at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at; /* FAULT */
	transmit(label, n);
	print("\n");
}

static void speed_dial(void) {
	say("Speed dial:");
	for (int i = 0; i < count; i++)
		if (book[i]->favourite)
			print_label(book[i]);
}

int main(void) {
	for (;;) {
		say("1. Add\n2. List\n3. Look up\n4. Rename\n5. Favourite\n6. Remove\n7. Speed dial\n0. Exit");
		switch (ask_number("Choice: ")) {
		case 0: return 0;
		case 1: add_contact(); break;
		case 2: list_contacts(); break;
		case 3: look_up(); break;
		case 4: rename_contact(); break;
		case 5: mark_favourite(); break;
		case 6: remove_contact(); break;
		case 7: speed_dial(); break;
		default: say("No such choice.");
		}
	}
}
