/* A note keeper. A number from the menu is followed by a line for each prompt. */
#include "../service.h"

enum { NOTES = 32, TEXT = 120 };

struct note {
	char *text;
	char title[128];
	int pinned;
};

static struct note *notes[NOTES];
static char live[NOTES];
static int issued;

static int ask_id(void) {
	int id = ask_number("Id: ");
	if (id >= 1 && id <= issued && live[id - 1])
		return id - 1;
	say("No such note.");
	return -1;
}

static void create_note(void) {
	char text[TEXT];
	if (issued == NOTES)
		return say("The notebook is full.");
	struct note *note = allocate(sizeof *note);
	if (!ask("Title: ", note->title, sizeof note->title))
		copy(note->title, "Untitled", sizeof note->title);
	ask("Text: ", text, sizeof text);
	note->text = duplicate(text);
	notes[issued] = note;
	live[issued++] = 1;
	say_number("Saved as ", issued);
}

static void list_notes(void) {
	for (int pinned = 1; pinned >= 0; pinned--)
		for (int i = 0; i < issued; i++) {
			if (!live[i] || notes[i]->pinned != pinned)
				continue;
			print_number(i + 1);
			print(pinned ? " * " : "   ");
			say(notes[i]->title);
		}
}

static void show_note(void) {
	int id = ask_id();
	if (id < 0)
		return;
	say(notes[id]->title);
	say(notes[id]->text);
}

static void edit_note(void) {
	char text[TEXT];
	int id = ask_id();
	if (id < 0)
		return;
	if (!ask("New text: ", text, sizeof text))
		return say("Unchanged.");
	release(notes[id]->text);
	notes[id]->text = duplicate(text);
}

static void pin_note(void) {
	int id = ask_id();
	if (id < 0)
		return;
	notes[id]->pinned ^= 1;
	say(notes[id]->pinned ? "Pinned." : "Unpinned.");
}

static void delete_note(void) {
	int id = ask_id();
	if (id < 0)
		return;
	if (notes[id]->pinned)
		return say("Unpin it first.");
	release(notes[id]->text);
	release(notes[id]);
	live[id] = 0;
	say("Deleted.");
}

static void count_words(void) {
	int id = ask_number("Id: "), words = 0, inside = 0;
	if (id < 1 || id > issued) /* BUG: the note may be deleted, and its first word is then the free list's link. */
		return say("No such note.");
	for (const char *at = notes[id - 1]->text;; at++) {
		char c = *at; /* FAULT */
		if (!c)
			break;
		words += !inside && c != ' ';
		inside = c != ' ';
	}
	say_number("Words: ", words);
}

int main(void) {
	for (;;) {
		say("1) New  2) List  3) Show  4) Edit  5) Pin  6) Delete  7) Count words  8) Quit");
		switch (ask_number("> ")) {
		case 1: create_note(); break;
		case 2: list_notes(); break;
		case 3: show_note(); break;
		case 4: edit_note(); break;
		case 5: pin_note(); break;
		case 6: delete_note(); break;
		case 7: count_words(); break;
		case 8: return 0;
		default: say("Choose 1 to 8.");
		}
	}
}
