// Virtual calls, and an exception that passes a destructor on its way to a handler.
#define KEEP __attribute__((noinline))

volatile int sink;

struct Animal {
    virtual void speak() const = 0;
    virtual void move() const { sink += 1; }
};

struct Dog : Animal {
    KEEP void speak() const override { sink += 2; }
};

struct Bird : Animal {
    KEEP void speak() const override { sink += 3; }
    KEEP void move() const override { sink += 4; }
};

extern "C" {
KEEP void cleaned() { sink += 5; }
KEEP void caught() { sink += 6; }
KEEP void listen(const Animal *a) { a->speak(); sink++; }
KEEP void thrower(int n) { if (n) throw n; }
}

struct Guard {
    ~Guard() { cleaned(); }
};

extern "C" KEEP void middle(int n)
{
    Guard g;
    thrower(n);
}

int main(int argc, char **)
{
    Dog dog;
    Bird bird;
    const Animal *volatile animals[] = { &dog, &bird };

    listen(animals[0]);
    listen(animals[1]);
    animals[argc]->move();
    try {
        middle(argc);
    } catch (int) {
        caught();
    }
    return 0;
}
