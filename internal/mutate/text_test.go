package mutate

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/technique"
)

func TestEachTechniqueMakesItsMutants(t *testing.T) {
	const mutants = 20_000
	for _, c := range []struct {
		technique           technique.Set
		input, donor, wants string
	}{
		{extremeNumbers, "w=10.5;", "", `^w=1e\d{3};$`},
		{extremeNumbers, "n=7;", "", `^n=18446744073709551615;$`},
		{extremeNumbers, "at 0x1f;", "", `^at 0x7fffffff;$`},
		{fragments, "call(first, [second, third]) and more", "some {key: (value)} here", `^call\(first, \{key: \(value\)\}\) and more$`},
		{fragments, "x = [alpha, beta];", "", `^x = \[alpha, \[alpha, beta\]\];$`},
		{lines, "add\nsome name\nshow\n1\n", "add\nother\ndelete\nthe first one\nquit\n", `^add\nsome name\nshow\n1\nother\ndelete\nthe first one\n$`},
		{siteConstants, "some text", "", `NEARBY`},
	} {
		for _, off := range []technique.Set{0, c.technique} {
			m, wanted, made := testMutator(100), regexp.MustCompile(c.wants), 0
			m.Donor, m.SiteConstants, m.Disabled = &Subject{Data: []byte(c.donor)}, [][]byte{[]byte("NEARBY")}, off
			m.Take(&Subject{Data: []byte(c.input)})
			for range 5 * mutants {
				mutant, by := m.Mutate()
				if by&off != 0 {
					t.Fatalf("%v is used while it is off", off)
				} else if wanted.Match(mutant) {
					made++
				}
			}
			if off == 0 && made < 3 || off != 0 && made >= 3 {
				t.Errorf("with %q off, %d mutants of %q match %s", off, made, c.input, c.wants)
			}
		}
	}
}

func TestSessionsJoinTheCommandsOfSeveralInputs(t *testing.T) {
	wanted := regexp.MustCompile(`(?s)^open box\n.*fill box\n.*shut box\n.*shake\n`)
	for _, off := range []technique.Set{0, lines} {
		m, made := testMutator(100), 0
		for _, text := range []string{"fill can\n", "shut jar\n", "shake\n"} {
			m.Pioneers = append(m.Pioneers, &Subject{Data: []byte(text)})
		}
		m.Disabled = off
		m.Take(&Subject{Data: []byte("open box\n")})
		for range 20_000 {
			if mutant, _ := m.Mutate(); wanted.Match(mutant) {
				made++
			}
		}
		if (made > 0) != (off == 0) {
			t.Errorf("with %q off, %d mutants have all the commands, and agree on the name", off, made)
		}
	}
}

func TestMutantsOfTextMostlyStayText(t *testing.T) {
	printable := func(off technique.Set) (count int) {
		m := testMutator(200)
		m.Disabled, m.Constants = off, nil
		m.Take(&Subject{Data: []byte("name = value\nlist = [1, 2, 3]\n")})
		for range 1000 {
			if mutant, _ := m.Mutate(); !bytes.ContainsFunc(mutant, func(r rune) bool { return r > '~' || r < '\t' }) {
				count++
			}
		}
		return count
	}
	if on, off := printable(0), printable(textual); on < 800 || off > 700 {
		t.Errorf("%d of 1000 are printable, and %d with the technique off", on, off)
	}
}

func TestSiteBytesLeaveTheRestAlone(t *testing.T) {
	head, tail := strings.Repeat("\x81\x02", 300), strings.Repeat("\x83\x04", 300)
	for source, used := range SiteBytes {
		m, intact, all := testMutator(2000), 0, 0
		m.Disabled = lengthFields
		m.Take((&Subject{Data: []byte(head + "0123456789" + tail)}).WithSiteBytes(Source(source), []Span{{600, 610}}))
		for range 2000 {
			if mutant, by := m.Mutate(); by&used != 0 {
				if all++; bytes.HasPrefix(mutant, []byte(head)) && bytes.HasSuffix(mutant, []byte(tail)) {
					intact++
				}
			}
		}
		if all < 800 || intact < all*3/4 {
			t.Errorf("%v: the other bytes are intact in %d of %d mutants", used, intact, all)
		}
	}
}

func TestDeriveFindsEachEdit(t *testing.T) {
	original := (&Subject{Data: []byte("the quick brown fox jumps over the lazy dog, twice")}).WithSiteBytes(Probed, []Span{{16, 19}, {40, 43}})
	d := original.Derive([]byte("the very quick brown fox jumps over the dog, twice"))
	if want := []Span{{4, 9}, {39, 39}}; !slices.Equal(d.Changed, want) {
		t.Errorf("changed: %v, want %v", d.Changed, want)
	}
	if spans := d.SiteBytes[Probed]; len(spans) != 2 || string(d.Data[spans[0].Start:spans[0].End])+string(d.Data[spans[1].Start:spans[1].End]) != "foxdog" {
		t.Errorf("site bytes: %v", spans)
	}
}

// Mutants of mutants, with every kind of knowledge of their bytes, must keep their spans inside their data.
func TestSpansStayInsideTheirInput(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, start := range []string{"", "7", "a = [1.5, {b: \"c\"}]\n(d 0x1f)\n", string(make([]byte, 300))} {
		m, s := testMutator(400), &Subject{Data: []byte(start)}
		for range 20_000 {
			if len(s.Data) > 0 && r.IntN(20) == 0 {
				at := r.IntN(len(s.Data))
				span := Span{at, at + 1 + r.IntN(len(s.Data)-at)}
				if s = s.WithSiteBytes(Source(r.IntN(2)), s.Merged([]Span{span})); r.IntN(2) == 0 {
					s = s.Without(span)
				}
			}
			m.Take(s)
			mutant, _ := m.Mutate()
			m.Donor, s = s, s.Derive(mutant)
			for _, span := range slices.Concat(s.Changed, s.SiteBytes[Probed], s.SiteBytes[Traced]) {
				if span.Start < 0 || span.Start > span.End || span.End > len(s.Data) {
					t.Fatalf("%v in %d bytes", span, len(s.Data))
				}
			}
		}
	}
}
