package oracle_test

import (
	"fmt"
	"strings"
)

// template is a case in which N stands for a size and $ marks a function of its own. It is faulty when v is 1.
type template struct{ class, outside, body string }

func (g generator) fromTemplates(c, cpp []template) testCase {
	if g.cpp {
		c = append(c, cpp...)
	}
	t := pick(g, c...)
	names := strings.NewReplacer("$", "APART static", "N", fmt.Sprint(pick(g, g.between(4, 9), g.between(10, 40), 8<<g.IntN(3))))
	return testCase{class: t.class, outside: names.Replace(t.outside), body: names.Replace(t.body), bad: 1}
}

// lifetime makes a case that uses an object at the wrong time, or hands it to the wrong function.
func (g generator) lifetime() testCase {
	return g.fromTemplates([]template{
		{"use after return", "static int *volatile saved@;\n$ void remember@(void) { int local[N] = {1}; saved@ = local; keep(local); }",
			"int own[N] = {2}; saved@ = own; if (v) remember@(); use(saved@[N - 1]); keep(own);"},
		{"use after return, of a scalar", "$ void lend@(long **out, long v) { long local = v; if (v) *out = &local; keep(&local); }",
			"long own = 0, *p = &own; lend@(&p, v); keep(&p); *p = 3; keep(p);"},
		{"use after return, in strlen", "$ void name@(const char **out, long v) { char text[N] = \"abc\"; keep(text); if (v) *out = text; }",
			`const char *p = "none"; name@(&p, v); keep(&p); use(strlen(p));`},
		{"use after free", "", "char *volatile p = (char *)calloc(N, 1); if (v) free(p); use(p[N - 1]); if (!v) free(p);"},
		{"double free", "", "void *volatile p = malloc(N); free(p); if (v) free(p);"},
		{"leak", "$ void make@(long v) { void *p = malloc(N); keep(p); if (!v) free(p); }", "make@(v);"},
		{"leak of a member", "$ void make@(long v) { void **p = (void **)malloc(N * 8); *p = strdup(plenty); keep(p); if (!v) free(*p); free(p); }", "make@(v);"},
		{"leak from a global", "static void *volatile held@;\n$ void make@(void) { held@ = malloc(N); }", "make@(); if (v) held@ = 0;"},
		{"overlap in memcpy", "", "char text[2 * N] = {1}; keep(text); volatile int length = N; memcpy(text + N - v, text, length); keep(text);"},
		{"overlap in strcpy", "", `char text[N + 8] = "abc"; keep(text); strcpy(text + 4 - 2 * v, text); keep(text);`},
	}, []template{
		{"new[] and delete", "", "int *volatile p = new int[N]; if (v) delete p; else delete[] p;"},
		{"new and free", "", "pair *volatile p = new pair; if (v) free(p); else delete p;"},
		{"malloc and delete[]", "", "char *volatile p = (char *)malloc(N); if (v) delete[] p; else free(p);"},
		{"leak of new", "$ void make@(long v) { auto *p = new std::string(N, 'x'); keep(p); if (!v) delete p; }", "make@(v);"},
		{"stale iterator", "", "std::vector<int> all(N); int *first = all.data(); if (v) all.resize(4 * N); keep(all.data()); use(*first);"},
	})
}

// unset makes a case that depends on memory which is set only if v is 0.
func (g generator) unset() testCase {
	type place struct{ name, before, after string }
	places := []place{
		{"local", "int p[N], *at = p + N - 1;", ""},
		{"scalar", "int one, *at = &one;", ""},
		{"malloc", "int *p = (int *)malloc(N * 4), *at = p + N - 1;", "free(p);"},
		{"realloc", "int *p = (int *)calloc(1, 4); keep(p); p = (int *)realloc(p, N * 4); int *at = p + N - 1;", "free(p);"},
		{"alloca", "volatile int length = N; int *at = (int *)alloca(length * 4) + N - 1;", ""},
	}
	if g.cpp {
		places = append(places, place{"new", "int *p = new int[N], *at = p + N - 1;", "delete[] p;"})
	}
	p := pick(g, places...)
	route := pick(g,
		place{name: "directly", before: "int x = *at;"},
		place{name: "by memcpy", before: "int copy[2] = {0}; volatile int size = 4; memcpy(copy + 1, at, size); keep(copy); int x = copy[1];"},
		place{name: "in a structure", before: "struct triple s = {1, *at, 2}, t; keep(&s); t = s; keep(&t); int x = t.value;"},
		place{name: "by arithmetic", before: "int x = *at * 3 + 1;"},
		place{name: "by a call", before: "int x = get@(at);"},
	)
	use := pick(g,
		place{name: "branch", before: "if (x > 100) keep(at);"},
		place{name: "test of a bit", before: "if (x & 4) keep(at);"},
		place{name: "switch", before: "switch (x) { case 1: keep(at); break; case 2: use(7); break; case 9: scrub(); }"},
		place{name: "loop", before: "for (int i = 0; i < (x & 3); i++) keep(at);"},
		place{name: "address", before: "use(plenty[x & 63]);"},
		place{name: "system call", before: `FILE *f = fopen("/dev/null", "w"); int out = x; use(write(fileno(f), &out, 4)); fclose(f);`},
		place{name: "printf", before: `use(snprintf(plenty, 32, "%d", x));`},
	)
	c := g.fromTemplates([]template{{
		p.name + ", " + route.name + ", " + use.name,
		"$ int get@(const int *at) { return *at; }",
		p.before + " keep(at); if (!v) *at = 5; keep(at);\n" + route.before + "\n" + use.before + "\nkeep(at); " + p.after,
	}}, nil)
	c.usesUnset = true
	return c
}

// idiom makes a correct case that looks wrong.
func (g generator) idiom() testCase {
	const arrays = "int a[N] = {1}, b[N] = {2}, c[N] = {3}; keep(a); keep(b); keep(c);\n"
	const tables = "static int a@[N], b@[N], c@[N];\n"
	const keepTables = "keep(a@); keep(b@); keep(c@);\n"
	const back = "$ int back@(const int *end, long n) { int sum = 0; while (n--) sum += *--end; return sum; }\n"
	const fromEnd = "$ int last@(const int *end, int n) { return end[-n]; }\n"
	c := g.fromTemplates([]template{
		{"end pointers of locals", back, arrays + "use(back@(a + N, N - v) + back@(b + N, N - v) + back@(c + N, N - v));"},
		{"end pointers of globals", tables + back, keepTables + "use(back@(a@ + N, N - v) + back@(b@ + N, N - v) + back@(c@ + N, N - v));"},
		{"index from the end", fromEnd, arrays + "use(last@(a + N, v + 1) + last@(b + N, v + 1) + last@(c + N, v + 1));"},
		{"index from a global's end", tables + fromEnd, keepTables + "use(last@(a@ + N, v + 1) + last@(b@ + N, v + 1) + last@(c@ + N, v + 1));"},
		{"counting back", "", arrays + "use(a[N - 1 - v] + b[N - 1 - v] + c[N - 1 - v]); use(a[N - (int)(v + 1)] + b[N - (int)(v + 1)]);"},
		{"counting back in globals", tables, keepTables + "use(a@[N - 1 - v] + b@[N - 1 - v] + c@[N - 1 - v]);"},
		{"a choice of arrays", "", arrays + "for (long i = v; i < v + 6; i++) { int *p = i & 1 ? a : i & 2 ? b : c; p[N - 1] += p[0]; keep(p); }"},
		{"a choice of tables", tables, keepTables + "for (long i = v; i < v + 6; i++) { int *p = i & 1 ? a@ : i & 2 ? b@ : c@; p[N - 1] += p[0]; keep(p); }"},
		{"one loop after another", "", arrays + "for (int i = 0; i < N; i++) a[i] = i * v; for (int i = 0; i < N; i++) b[i] += a[i] ^ i; for (int i = N; i--;) c[i] = b[N - 1 - i];\nkeep(a); keep(b); keep(c);"},
		{"loops with calls", "", arrays + "for (int i = 0; i < N; i++) use(a[i]); for (int i = 1; i < N; i++) use(b[i] + b[i - 1]); for (int i = N; i--;) use(c[i]); for (int i = 0; i < N; i++) use(a[i] + c[i]);"},
		{"loops over globals", tables, keepTables + "for (int i = 0; i < N; i++) use(a@[i]); for (int i = N; i--;) use(b@[i]); for (int i = 0; i < N; i++) c@[i] = a@[i] + b@[N - 1 - i] + v; keep(c@);"},
		{"a digit as index", tables, keepTables + arrays + "long digit = '0' + v; __asm__(\"\" : \"+r\"(digit)); a[digit - '0']++; b[digit - '0']++; a@[digit - '0']++; b@[digit - '0']++; c@[digit - '0']++; keep(a); keep(b);"},
		{"counting from one", tables, keepTables + arrays + "for (long i = 1; i <= N - v; i++) use(a[i - 1] + b[i - 1] + c[i - 1] + a@[i - 1] + b@[i - 1] + c@[i - 1]);"},
		{"a centred table", "$ int at@(const int *centre, int i) { return centre[i]; }\n" + tables, keepTables + arrays + "for (int i = -(N / 2); i < N / 2 - v; i++) use(at@(b + N / 2, i) + at@(b@ + N / 2, i));"},
		{"a stack that grows down", "$ int *push@(int *top, int x) { *--top = x; return top; }", arrays + "int *top = b + N; for (long i = v; i < N; i++) top = push@(top, i); while (top < b + N) use(*top++);"},
		{"digits from the end", "", "char before[N], text[24], after[N], *p = text + sizeof text; keep(before); keep(after); unsigned long n = 12345 + v; *--p = 0; do *--p = '0' + n % 10; while (n /= 10); use(strlen(p));"},
		{"reversed bytes", "$ void reverse@(char *out, const char *end, long n) { while (n--) *out++ = *--end; }", "char low[8], high[8]; long x = v; int y[2] = {1, 2}; keep(low); keep(high); reverse@(low, (char *)(&x + 1), 8 - v); reverse@(high, (char *)(y + 2), 8 - v); use(low[0] + high[0]);"},
		{"the container of a member", "struct item@ { char name[N]; int id; struct pair link; };\n$ int id@(struct pair *p) { return ((struct item@ *)((char *)p - offsetof(struct item@, link)))->id; }", arrays + "struct item@ item; item.id = v; use(id@(&item.link));"},
		{"an offset between arrays", "$ void copy@(int *to, const int *from, long n) { uintptr_t by = (uintptr_t)to - (uintptr_t)from; for (; n--; from++) *(int *)((uintptr_t)from + by) = *from; }", arrays + "copy@(a, c, N - v); keep(a);"},
		{"pointers swapped by xor", "", arrays + "volatile uintptr_t p = (uintptr_t)a, q = (uintptr_t)b; p ^= q; q ^= p; p ^= q; use(((int *)p)[N - 1] + ((int *)q)[v]);"},
		{"an aligned pointer", "", arrays + "char room[N + 16]; char *p = (char *)(((uintptr_t)room + 15) & ~(uintptr_t)15); memset(p, 1, N - v); keep(p);"},
		{"blocks that share a place", "", "{ char small[N]; memset(small, 1, N - v); keep(small); } { long large[N]; for (int i = 0; i < N; i++) large[i] = v; keep(large); use(large[N - 1 - v]); } { short last[N + 1] = {0}; keep(last); use(last[N - v]); }"},
		{"blocks in a loop", "", "for (long i = v; i < v + 4; i++) if (i & 1) { char small[N] = {0}; keep(small); use(small[N - 1 - v]); } else { int large[N] = {0}; keep(large); use(large[N - 1 - v]); }"},
		{"a compound literal", "struct wide@ { int items[N]; };\n$ struct wide@ make@(int x) { struct wide@ w = {{x}}; return w; }\n$ int take@(struct wide@ w, long i) { keep(&w); return w.items[i]; }", "{ char small[5] = {0}; keep(small); } use(take@(make@(v), N - 1 - v));"},
		{"arrays of variable length", "", arrays + "for (long n = 1 + v; n < N; n += 3) { char text[n]; long words[n]; memset(text, 0, n); for (long i = 0; i < n; i++) words[i] = text[i]; keep(words); use(words[n - 1]); }"},
		{"alloca in a loop", "", "char *all[4]; for (long i = 0; i < 4; i++) all[i] = (char *)memset(alloca(N + i + v), 1, N + i + v); keep(all); for (int i = 0; i < 4; i++) use(all[i][N + i + v - 1] + all[i][0]);"},
		{"qsort", "$ int order@(const void *x, const void *y) { return *(const int *)x - *(const int *)y; }", arrays + "qsort(b, N - v, sizeof *b, order@); use(b[0]);"},
		{"variable arguments", "$ long total@(int n, ...) { va_list all; long sum = 0; va_start(all, n); while (n--) sum += *va_arg(all, int *); va_end(all); return sum; }", arrays + "use(total@(8, a, b, c, a + 1, b + 1, c + 1, a + N - 1, c + v));"},
		{"longjmp", "$ void leave@(jmp_buf to, int *p) { int local[N] = {1}; keep(local); p[N - 1] = 1; longjmp(to, 1); }", arrays + "jmp_buf back; if (!setjmp(back)) leave@(back, b); keep(b); use(b[N - 1]);"},
		{"the ends of literals", "$ long ends@(const char *text, long n) { return text[n - 1] + text[n]; }", `use(ends@("tail", 4 - v) + ends@("head and tail", 13 - v) + ends@("two\0parts", 9 - v) + ends@("pad\0\0\0", 6 - v) + "0123456789abcdef"[15 - v]);`},
		{"a table of literals", `static const char *const names@[] = {"", "a", "one", "seventeen", "\0hidden"};`, "for (long i = v; i < 5; i++) use(strlen(names@[i])); use(names@[4][7 - v]);"},
		{"copies of unset memory", "", "struct triple s, t; s.key = v; keep(&s); t = s; keep(&t); char *p = (char *)malloc(N), q[N]; keep(p); memcpy(q, p, N - v); keep(q); free(p); if (t.key == 7) keep(q);"},
		{"bit fields", "struct flags@ { unsigned a : 1, b : 3, c : 9; };", "struct flags@ *f = (struct flags@ *)malloc(sizeof *f); keep(f); f->b = v; keep(f); if (f->b == 2) keep(f); free(f);"},
		{"a flag that guards a value", "struct maybe@ { int valid, value; };\n$ void find@(struct maybe@ *m, long v) { if ((m->valid = v > 5)) m->value = 3; }", "struct maybe@ m; keep(&m); find@(&m, v); if (m.valid && m.value == 3) keep(&m);"},
		{"text in an unset buffer", "", `char text[N + 64]; keep(text); strcpy(text, v ? "a,b" : "c,d"); strcat(text, "!"); keep(strchr(text, ',')); keep(memchr(text, '!', sizeof text)); use(strcmp(text, plenty) + strspn(text, "abc") + atoi(text));`},
	}, []template{
		{"standard algorithms", "", arrays + "std::sort(b, b + N - v); std::reverse(a, a + N - v); std::copy_backward(a, a + N - v, c + N); std::rotate(c, c + 1 + v, c + N); keep(a); keep(b); keep(c);"},
		{"reverse iterators", "", "std::array<long, N> a{}, b{}; keep(&a); keep(&b); for (auto i = a.rbegin(); i != a.rend(); ++i) use(*i); for (auto i = b.rbegin(); i != b.rend(); ++i) use(*i);"},
		{"temporary strings", "", `{ char small[N] = "ab"; keep(small); } use((std::string("short") + std::to_string(v)).back()); { char other[N] = "cd"; keep(other); use((std::string(other) + "efghijklm")[9 + v]); }`},
		{"an exception", "$ void fail@(int *p) { int local[N] = {1}; keep(local); p[0] = 1; throw 1; }", arrays + "try { fail@(b); } catch (int) { use(b[N - 1 - v]); }"},
		{"a closure", "", arrays + "auto get = [=, &c](long i) { return a[i] + b[i] + c[i]; }; keep(&get); use(get(N - 1 - v));"},
	})
	c.isCorrect = true
	return c
}
