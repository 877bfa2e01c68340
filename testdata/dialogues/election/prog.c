/* A club's election. A number from the menu is followed by a line for each prompt. A member's first login sets
 * the password. The user "clerk", whose password is "ballot", runs the poll. */
#include "../service.h"

enum { NAME = 16, QUORUM = 3 };

struct member {
	char name[NAME], password[NAME];
	int voted;
};

struct candidate {
	char name[NAME];
	int votes;
};

static struct member members[12] = {{"clerk", "ballot", 0}}, *const clerk = members, *user;
static struct candidate *candidates[6];
static int enrolled = 1, ballots, winner;
static enum { NOMINATING, VOTING, CLOSED } phase;

static void log_in(void) {
	char name[NAME], password[NAME];
	user = NULL;
	ask("User: ", name, sizeof name);
	if (!ask("Password: ", password, sizeof password) || !*name)
		return say("Both are needed.");
	int i = 0;
	while (i < enrolled && !equal(members[i].name, name))
		i++;
	if (i == COUNT(members))
		return say("The club is full.");
	if (i == enrolled) {
		copy(members[i].name, name, NAME);
		copy(members[enrolled++].password, password, NAME);
	}
	if (!equal(members[i].password, password))
		return say("Wrong password.");
	user = &members[i];
}

static int ask_candidate(void) {
	int i = ask_number("Candidate: ") - 1;
	if (i >= 0 && i < COUNT(candidates) && candidates[i])
		return i;
	say("No such candidate.");
	return -1;
}

static void nominate(void) {
	if (phase != NOMINATING)
		return say("Nominations are over.");
	for (int i = 0; i < COUNT(candidates); i++)
		if (!candidates[i]) {
			candidates[i] = allocate(sizeof(struct candidate));
			ask("Name: ", candidates[i]->name, NAME);
			return say_number("Candidate ", i + 1);
		}
	say("The ballot is full.");
}

static void list_candidates(void) {
	for (int i = 0; i < COUNT(candidates); i++)
		if (candidates[i]) {
			print_number(i + 1);
			print(": ");
			say(candidates[i]->name);
		}
}

static void vote(void) {
	if (phase != VOTING || user == clerk || user->voted)
		return say("You cannot vote now.");
	int i = ask_candidate();
	if (i < 0)
		return;
	candidates[i]->votes++;
	user->voted = 1;
	ballots++;
}

static void open_poll(void) {
	int standing = 0;
	for (int i = 0; i < COUNT(candidates); i++)
		standing += candidates[i] != NULL;
	if (phase != NOMINATING || standing < 2)
		return say("The poll cannot open.");
	phase = VOTING;
}

static void close_poll(void) {
	int best = -1;
	for (int i = 0; i < COUNT(candidates); i++)
		if (candidates[i] && (best < 0 || candidates[i]->votes > candidates[best]->votes))
			best = i;
	if (phase != VOTING || ballots < QUORUM || best < 0)
		return say("The poll cannot close.");
	winner = best;
	phase = CLOSED;
}

static void disqualify(void) {
	int i = ask_candidate();
	if (i < 0)
		return;
	release(candidates[i]);
	candidates[i] = NULL; /* BUG: it may be the winner of a closed poll. */
}

static void announce(void) {
	if (phase != CLOSED)
		return say("There is no result yet.");
	say_number("Elected, with votes: ", candidates[winner]->votes); /* FAULT */
	say(candidates[winner]->name);
}

int main(void) {
	static const struct {
		enum { ANYONE, MEMBER, CLERK } who;
		void (*run)(void);
	} menu[] = {
		{ANYONE, log_in},   {ANYONE, list_candidates}, {MEMBER, nominate},  {MEMBER, vote},
		{CLERK, open_poll}, {CLERK, close_poll},       {CLERK, disqualify}, {ANYONE, announce},
	};
	for (;;) {
		say("1 Log in, 2 Candidates, 3 Nominate, 4 Vote, 5 Open, 6 Close, 7 Disqualify, 8 Result, 9 Quit");
		int i = ask_number(": ") - 1;
		if (i == COUNT(menu))
			return 0;
		if (i < 0 || i > COUNT(menu))
			say("Choose 1 to 9.");
		else if ((menu[i].who == MEMBER && !user) || (menu[i].who == CLERK && user != clerk))
			say("Not allowed.");
		else
			menu[i].run();
	}
}
