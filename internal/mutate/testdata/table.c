// Looks a word up in one of two tables.
#include <string.h>

struct command {
  long arguments;
  const char *name, *help;
};
struct command before[] = {{0, "elsewhere"}}, commands[] = {{2, "insert", "adds a line at the end"}, {1, "remove"}, {0}},
               after[] = {{0, "elsewhere"}};

int main(int argc, char **argv) {
  struct command *volatile c = commands;
  while (c->name && strcmp(c->name, argv[1])) c++;
  return c->arguments;
}
