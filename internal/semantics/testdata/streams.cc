// Input goes through an iostream, a string and a vector, and is held in a register across an exception.
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

extern "C" __attribute__((noipa)) void hit() {}

__attribute__((noipa)) static void fail() { throw std::runtime_error("expected"); }

int main()
{
    std::string line;
    std::getline(std::cin, line);
    std::cout << line << line.size() << int(line[0]) << '\n';
    std::vector<uint16_t> wide(line.begin(), line.end());
    unsigned sum = 0;
    for (uint16_t w : wide)
        sum += w;
    asm volatile("" : "+r"(sum));
    try {
        fail();
    } catch (const std::exception &) {
    }
    if (sum == 40 * 'a' + 5)
        hit();
}
