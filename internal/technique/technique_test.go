package technique

import (
	"maps"
	"strings"
	"testing"
)

var first, second, vital = New("first"), New("second"), Required("vital")

func TestOnlyOptionalTechniquesCanBeNamed(t *testing.T) {
	if s, err := Parse([]string{"second", "first"}); s != first|second || err != nil || s != Optional() {
		t.Errorf("got %v, %v", s, err)
	}
	for _, name := range []string{"vital", "", "First"} {
		if _, err := Parse([]string{name}); err == nil || !strings.HasSuffix(err.Error(), "choose from first, second") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestCountsAddUpAndLeaveOutWhatIsOff(t *testing.T) {
	c := Counters{Disabled: second}
	c.Used(first|vital, 5)
	c.Kept(first)
	c.Found(vital)
	totals := map[string]Counts{"first": {Uses: 10, Work: 100}}
	c.AddTo(totals)
	if want := (map[string]Counts{"first": {11, 105, 1, 0}, "vital": {1, 5, 0, 1}}); !maps.Equal(totals, want) {
		t.Errorf("got %v, want %v", totals, want)
	}
}
