/* A game's shop and backpack. A number from the menu is followed by a line for each prompt. */
#include "../service.h"

enum kind { WEAPON, FOOD, TOOL };

static const struct ware {
	const char *name;
	enum kind kind;
	int price, power;
} wares[] = {
	{"bread", FOOD, 4, 10},    {"potion", FOOD, 30, 50},  {"rope", TOOL, 8, 0},
	{"lantern", TOOL, 15, 0}, {"dagger", WEAPON, 25, 4}, {"sword", WEAPON, 70, 9},
};

struct item {
	const struct ware *ware;
	int wear;
};

static struct item *pack[8], *hand;
static int carried, gold = 120, health = 100;

static int ask_slot(void) {
	int slot = ask_number("Slot: ");
	if (slot >= 1 && slot <= carried)
		return slot - 1;
	say("Nothing is there.");
	return -1;
}

static struct item *take_out(int slot) {
	struct item *item = pack[slot];
	for (carried--; slot < carried; slot++)
		pack[slot] = pack[slot + 1];
	return item;
}

static void buy(void) {
	for (int i = 0; i < COUNT(wares); i++) {
		print_number(i + 1);
		print(") ");
		print(wares[i].name);
		say_number(" for ", wares[i].price);
	}
	int choice = ask_number("Ware: ") - 1;
	if (choice < 0 || choice >= COUNT(wares))
		return say("That is not for sale.");
	if (wares[choice].price > gold)
		return say("You cannot afford it.");
	if (carried >= COUNT(pack))
		return say("Your pack is full.");
	gold -= wares[choice].price;
	pack[carried] = allocate(sizeof(struct item));
	pack[carried++]->ware = &wares[choice];
}

static void sell(void) {
	int slot = ask_slot();
	if (slot < 0)
		return;
	struct item *item = take_out(slot);
	gold += item->ware->price / (2 + item->wear);
	release(item);
}

static void look(void) {
	for (int i = 0; i < carried; i++)
		say(pack[i]->ware->name);
	print("In hand: ");
	say(hand ? hand->ware->name : "nothing");
	say_number("Gold: ", gold);
	say_number("Health: ", health);
}

static void eat(void) {
	int slot = ask_slot();
	if (slot < 0)
		return;
	if (pack[slot]->ware->kind != FOOD)
		return say("You cannot eat that.");
	health += pack[slot]->ware->power;
	if (health > 100)
		health = 100;
	release(take_out(slot));
}

static void wield(void) {
	int slot = ask_slot();
	if (slot < 0)
		return;
	if (pack[slot]->ware->kind != WEAPON)
		return say("That is no weapon.");
	struct item *old = hand;
	hand = take_out(slot);
	if (old)
		pack[carried++] = old;
}

static void stow(void) {
	if (!hand) /* BUG: the pack may have been filled since the weapon left it. */
		return say("Your hand is empty.");
	pack[carried++] = hand; /* FAULT */
	hand = NULL;
}

static void hunt(void) {
	if (health <= 20)
		return say("You are too weak.");
	health -= 20;
	gold += hand ? 3 * hand->ware->power : 1;
	if (hand && ++hand->wear == 5) {
		say("Your weapon breaks.");
		release(hand);
		hand = NULL;
	}
}

int main(void) {
	static void (*const actions[])(void) = {buy, sell, look, eat, wield, stow, hunt};
	for (;;) {
		say("[1] Buy [2] Sell [3] Look [4] Eat [5] Wield [6] Stow [7] Hunt [8] Leave");
		int choice = ask_number("What now? ");
		if (choice == 8)
			return 0;
		if (choice >= 1 && choice <= COUNT(actions))
			actions[choice - 1]();
		else
			say("You hesitate.");
	}
}
