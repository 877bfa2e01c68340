// Has inlined calls two deep, a template, an exception handler, and a function that the linker may discard.
volatile int sink;

namespace sample {
inline __attribute__((always_inline)) int inner(int n)
{
    sink = n;
    return sink * 3;
}

inline __attribute__((always_inline)) int outer(int n)
{
    sink = n + 1;
    return inner(sink) + 1;
}

template <typename T> __attribute__((noinline)) T checked(T n)
{
    if (n > 100)
        throw n;
    return outer(n);
}

int discarded(int n) { return outer(n) + sink; }
}

int main(int argc, char **)
{
    try {
        return sample::checked(argc) + sample::outer(argc);
    } catch (int) {
        return 2;
    }
}
