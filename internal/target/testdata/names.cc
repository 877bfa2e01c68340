// Functions whose names can be written in several ways.
#define KEEP __attribute__((noinline))

volatile int sink;

namespace geo {
struct Box {
    KEEP int area(int scale) const { return sink * scale; }
    KEEP int area(double scale) const { return sink + scale; }
    KEEP bool operator!=(const Box &) const { return sink; }
    KEEP int size() { return sink + 1; }
    void touch() { sink = 2; }
};

template <typename T> KEEP T scaled(T x) { return x * sink; }
}

namespace {
KEEP void local(int n) { sink = n; }
}

KEEP int size() { return sink + 3; }

int main(int argc, char **)
{
    geo::Box box;

    box.touch();
    local(argc);
    return box.area(argc) + box.area(argc * 0.5) + (box != box) + box.size() + size() + geo::scaled(argc) + geo::scaled(argc * 1L);
}
