// Numbers and a word are read with operator>>, from std::cin and from a string stream.
#include <iostream>
#include <sstream>
#include <string>

volatile int hits;

int main()
{
    int x;
    unsigned y;
    double z;
    std::string rest, word;

    std::cin >> x >> std::hex >> y;
    std::getline(std::cin, rest);
    std::istringstream(rest) >> word >> z;
    if (word.compare("longer") == 0)
        hits = 1;
    if (x + int(y) + z == 100.5)
        hits = 2;
}
