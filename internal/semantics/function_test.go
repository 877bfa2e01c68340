package semantics

import (
	"bytes"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

func randomFrom(r *rand.Rand, alphabet string, n int) (text []byte) {
	for range n {
		text = append(text, alphabet[r.IntN(len(alphabet))])
	}
	return text
}

// randomText uses few letters, so that strings often match.
func randomText(r *rand.Rand) []byte { return randomFrom(r, "aaabbbAB, \x00\xe9", 65) }

func randomNumber(r *rand.Rand) []byte {
	pick := func(options string) string { list := strings.Split(options, "|"); return list[r.IntN(len(list))] }
	var text []byte
	for len(text) < 24 {
		text = append(text, pick("||| |\t")+pick("|||-|+")+pick("||||0|0x1")...)
		text = append(text, randomFrom(r, "01234567890189"+pick("|||bF"), r.IntN([]int{5, 8, 20}[r.IntN(3)]))...)
		text = append(text, pick(" | |.|.|,|\x00|e3 |E-11,")...)
	}
	return text
}

// TestFunctions builds terms from one input, and checks that they predict what the real
// functions do with others that meet the path condition.
func TestFunctions(t *testing.T) {
	testprog.Slow(t)
	const traces, inputsPerTrace = 40, 6
	source, err := os.ReadFile("testdata/functions.c")
	if err != nil {
		t.Fatal(err)
	}
	h := newHarness(t, "testdata/functions.c", "-O1", "-fno-builtin")
	for number, match := range regexp.MustCompile(`(?m)^    X\((\w+), (.*)\)`).FindAllStringSubmatch(string(source), -1) {
		generate := map[string]func(*rand.Rand) []byte{"text": randomText, "number": randomNumber}[match[1]]
		t.Run(match[2], func(t *testing.T) {
			r, changed := rand.New(rand.NewPCG(2, uint64(number))), 0
			for range traces {
				first := record(number, generate(r))
				p := h.trace(t, first, func(int) bool { return true })
				if h.tracer.Stats().Mismatches > 0 {
					t.Fatalf("%+v on %q", p.losses, first[:65])
				}
				if len(p.losses) > 0 {
					continue // too many digits
				}
				for range inputsPerTrace {
					other := p.toward(record(number, generate(r)))
					got, want := p.under(other), h.native(t, other)
					if !bytes.Equal(got, want) {
						t.Fatalf("terms from %q differ from the real function on %q:%s", first[:65], other[:65], differences(got, want))
					}
					if !bytes.Equal(want, p.under(first)) || strings.Contains(match[2], "strtok") {
						changed++
					}
				}
			}
			if changed < traces/4 {
				t.Errorf("only %d inputs had another outcome: the path condition pins too much", changed)
			}
		})
	}
}
