package oracle_test

import (
	"fmt"
	"slices"
	"strings"
)

// element is the type of an array's elements, and the member that stands for one.
type element struct{ name, member string }

var (
	character = element{name: "char"}
	elements  = []element{character, character, {name: "short"}, {name: "int"}, {name: "int"}, {name: "long"}, {name: "double"}, {"struct pair", ".value"}, {"struct triple", ".key"}}
)

// object is an array among others. In its code, A stands for the array, T for the type of an element, M for its member and N for their count.
type object struct {
	storage string
	element
	count                  int
	outside, before, after string
	name                   string
}

func (g generator) object(of element, writable bool) object {
	o := object{element: of, count: pick(g, g.between(2, 9), g.between(10, 40), 8<<g.IntN(4)), name: "a@"}
	storages := []string{"local", "local", "local", "local", "inner local", "last member", "global", "global", "initialized global", "static local", "variable length", "alloca", "heap"}
	if !writable {
		storages = append(storages, "constant")
	}
	if !writable && of == character {
		storages = append(storages, "literal", "literal", "literal")
	}
	if g.cpp {
		storages = append(storages, "std::array", "std::vector")
	}
	const clear = "memset(&A[0], 0, N * sizeof(T));"
	var declaration, prefix string
	switch o.storage = pick(g, storages...); o.storage {
	case "local":
		declaration, o.before = "T A[N];", clear
	case "inner local":
		o.before, o.after = fmt.Sprintf("{ long early[%d] = {1}; keep(early); }\n{ T A[N] = {0};", g.between(1, 12)), "}"
	case "last member":
		o.name, declaration, o.before = "s@.items", "struct { T head[2], items[N]; } s@;", "memset(&s@, 0, sizeof s@);"
	case "std::array":
		declaration = "std::array<T, N> A{};"
	case "variable length":
		o.before = "volatile int length = N; T A[length]; " + clear
	case "alloca":
		o.before = "volatile int length = N; T *A = (T *)alloca(length * sizeof(T)); " + clear
	case "heap":
		o.before, o.after = "T *A = (T *)calloc(N, sizeof(T));", "free(A);"
	case "std::vector":
		o.before = "std::vector<T> A(N);"
	case "literal":
		o.before = `const char *A = "` + g.word(o.count-1) + `";`
	case "static local":
		declaration, prefix = "T A[N];", "static "
	case "global":
		declaration, prefix = "T A[N];", pick(g, "static ", " ")
	case "initialized global":
		declaration, prefix = "T A[N] = {1};", pick(g, "static ", " ")
	case "constant":
		declaration, prefix = "T A[N] = {1};", "static const "
	}
	declarations, uses := g.neighbours(prefix, strings.Contains(declaration, "= {1}"))
	declarations = slices.Insert(declarations, g.IntN(len(declarations)+1), prefix+declaration)
	if all := strings.Join(declarations, "\n"); prefix == "" || o.storage == "static local" {
		o.before = all + "\n" + uses + o.before
	} else {
		o.outside, o.before = all, uses+o.before
	}
	o.before, o.after = o.before+" keep(&A[0]);\n", "\nkeep(&A[0]); "+o.after+"\n"+uses
	return o
}

// neighbours declares up to three other variables of the same storage, and has them used.
func (g generator) neighbours(prefix string, initialized bool) (declarations []string, uses string) {
	for i := range g.IntN(4) {
		name := fmt.Sprintf("%c@", 'b'+i)
		declaration := prefix + pick(g, elements...).name + " " + name + pick(g, "", fmt.Sprintf("[%d]", g.between(2, 20)), fmt.Sprintf("[%d]", 4<<g.IntN(4)))
		if initialized {
			declaration += " = {2}"
		}
		declarations, uses = append(declarations, declaration+";"), uses+"keep(&"+name+"); "
	}
	return declarations, uses
}

func (g generator) word(length int) string {
	letters := make([]byte, length)
	for i := range letters {
		letters[i] = byte(g.between('a', 'z'))
	}
	return string(letters)
}

// complete puts a case's code around the object.
func (o object) complete(c testCase) testCase {
	names := strings.NewReplacer("A[", o.name+"[", "A)", o.name+")", "A ", o.name+" ", "A(", o.name+"(", "A{", o.name+"{",
		"T ", o.element.name+" ", "T)", o.element.name+")", "T,", o.element.name+",", "T>", o.element.name+">", ".M", o.member, "N", fmt.Sprint(o.count))
	c.class = o.storage + ", " + c.class
	c.outside = o.outside + "\n" + c.outside
	c.outside, c.body = strings.ReplaceAll(names.Replace(c.outside), "$", "APART static"), names.Replace(o.before+c.body+o.after)
	return c
}

// bounds makes a case whose own instructions leave an array. $ marks a function of its own.
func (g generator) bounds() testCase {
	writes := g.IntN(2) == 0
	o := g.object(pick(g, elements...), writes)
	touch, pointer := func(place string) string { return "sum += " + place + ".M;" }, "const T *"
	if writes {
		touch, pointer = func(place string) string { return place + ".M = v;" }, "T *"
	}
	n, index := int64(o.count), pick(g, "int", "int", "long", "signed char")
	below, by := g.IntN(3) == 0 && o.storage != "last member", pick[int64](g, 1, 1, 1, 2, 3)
	c := testCase{good: n - 1, bad: n - 1 + by}
	if below {
		c.good, c.bad = 0, -by
	}
	callee := func(code string) {
		c.outside = fmt.Sprintf("$ long callee@(%sp, %s v) { long sum = 0; %s return sum; }", pointer, index, code)
	}
	loop := "for (" + index + " i = 0; i <= v; i++) "
	if below {
		loop = "for (" + index + " i = N - 1; i >= v; i--) "
	}
	switch c.class = pick(g, "index", "index", "index less one", "repeated index", "loop", "pointer loop", "callee", "callee's loop", "stored pointer", "inner pointer"); c.class {
	case "index":
		c.body = touch("A[(" + index + ")v]")
	case "index less one":
		c.body, c.good, c.bad = touch("A[("+index+")v - 1]"), c.good+1, c.bad+1
	case "repeated index":
		c.body = "for (volatile int round = 0; round < 2; round++) " + touch("A[("+index+")(round ? v : N / 2)]")
	case "loop":
		c.body = loop + touch("A[i]")
	case "pointer loop":
		if c.body = "for (" + pointer + "p = &A[0], *last = p + v; p <= last; p++) " + touch("p[0]"); below {
			c.body = "for (" + pointer + "p = &A[0] + N; p > &A[0] + v;) " + touch("(*--p)")
		}
	case "callee":
		callee(touch("p[v]"))
		c.body = "sum = callee@(&A[0], v);"
	case "callee's loop":
		callee(loop + touch("p[i]"))
		c.body = "sum = callee@(&A[0], v);"
	case "stored pointer":
		c.outside = "struct cursor@ { long at; " + pointer + "data; };\n$ long callee@(struct cursor@ *c, long v) { long sum = 0; " + touch("c->data[c->at]") + " return sum; }"
		c.body = "struct cursor@ cursor = {v, &A[0]}; keep(&cursor); sum = callee@(&cursor, v);"
	case "inner pointer":
		callee(touch("p[v]"))
		c.body, c.good, c.bad = "sum = callee@(&A[N / 2], v);", c.good-n/2, c.bad-n/2
	}
	c.class += fmt.Sprintf(" of %s, %+d", index, c.bad-c.good)
	c.body = "long sum = 0; " + c.body + " use(sum);"
	return o.complete(c)
}

// libraryBounds makes a case in which a function of the C library leaves an array.
func (g generator) libraryBounds() testCase {
	type call struct {
		name, code   string
		writes, text bool
	}
	const source, unterminated = "plenty + sizeof plenty - v", "memset(&A[0], 'x', N); A[N - 1] = v - N; keep(&A[0]); "
	f := pick(g,
		call{"memcpy to", "memcpy(&A[0], plenty, v * sizeof(T));", true, false},
		call{"memcpy from", "memcpy(plenty, &A[0], v * sizeof(T)); keep(plenty);", false, false},
		call{"memmove to", "memmove(&A[1], &A[0], (v - 1) * sizeof(T));", true, false},
		call{"memset", "memset(&A[0], 1, v * sizeof(T));", true, false},
		call{"memset before", "memset(&A[N - v], 1, v * sizeof(T));", true, false},
		call{"memchr", "keep(memchr(&A[0], '!', v * sizeof(T)));", false, false},
		call{"fread", `FILE *f = fopen("/dev/zero", "r"); use(fread(&A[0], sizeof(T), v, f)); fclose(f);`, true, false},
		call{"fwrite", `FILE *f = fopen("/dev/null", "w"); fwrite(&A[0], sizeof(T), v, f); fclose(f);`, false, false},
		call{"read", `FILE *f = fopen("/dev/zero", "r"); use(read(fileno(f), &A[0], v * sizeof(T))); fclose(f);`, true, false},
		call{"strcpy", "strcpy(&A[0], " + source + ");", true, true},
		call{"strncpy", "strncpy(&A[0], plenty, v);", true, true},
		call{"strcat", "A[0] = 'x'; A[1] = 0; keep(&A[0]); strcat(&A[0], " + source + " + 1);", true, true},
		call{"sprintf", `sprintf(&A[0], "%c%s", 'x', ` + source + " + 1);", true, true},
		call{"strlen", unterminated + "use(strlen(&A[0]));", true, true},
		call{"%s", unterminated + `use(snprintf(plenty, sizeof plenty, "<%s>", &A[0]));`, true, true},
	)
	of := character
	if !f.text {
		of = pick(g, elements...)
	}
	o := g.object(of, f.writes)
	for f.name == "memset before" && o.storage == "last member" {
		o = g.object(of, f.writes)
	}
	n, by := int64(o.count), pick[int64](g, 1, 1, 2, 8)
	if f.name == "memset before" {
		by = 1 // any further, it may start beyond the redzone
	}
	return o.complete(testCase{class: fmt.Sprintf("%s, %+d", f.name, by), body: f.code, good: n, bad: n + by})
}
