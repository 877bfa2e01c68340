package target

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func encodeUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestReadList(t *testing.T) {
	want := []string{"größe.c:10", "f()::{lambda()#1}::operator()", "libz.so!0x1234"}
	plain := strings.Join(want, "\n")
	for name, text := range map[string]string{
		"plain":              plain,
		"CRLF":               strings.Join(want, "\r\n") + "\r\n",
		"CR":                 strings.Join(want, "\r"),
		"byte-order mark":    "\ufeff" + plain,
		"comments and gaps":  "# sites\n\n \t" + strings.Join(want, "\u00a0 # why\n\n  # more\n"),
		"Latin-1 in comment": "# gr\xf6\xdfe\n" + plain,
		"UTF-16LE":           encodeUTF16(binary.LittleEndian, "\ufeff"+plain),
		"UTF-16BE":           encodeUTF16(binary.BigEndian, "\ufeff"+plain),
		"UTF-16, no mark":    encodeUTF16(binary.LittleEndian, plain),
	} {
		if got, err := ReadList(strings.NewReader(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestReadListRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "empty",
		"# nothing\n\n":                        "empty",
		"\x7fELF\x02\x01\x01\x00":              "not UTF-8",
		"\xff\xfea":                            "UTF-16",
		"main\n\x1b[31mf\n":                    "line 2",
		"main\n\na.c:x\n":                      "line 3",
		strings.Repeat("f\n", maxListSize/2+1): "4 MiB",
	} {
		if _, err := ReadList(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

// FuzzReadList checks that what is read can be written out and read again.
func FuzzReadList(f *testing.F) {
	for _, seed := range []string{"a.c:1\r\nmain # x", "\xff\xfem\x00", "lib!0x10\nA::operator!()", "f<g<h>>(int)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		specs, err := ReadList(strings.NewReader(text))
		if err != nil {
			return
		}
		if again, err := ReadList(strings.NewReader(strings.Join(specs, "\n"))); err != nil || !slices.Equal(again, specs) {
			t.Errorf("%q became %q, %v", specs, again, err)
		}
		for _, spec := range specs {
			if newFunctionName(spec).fit(spec) != fullFit {
				t.Errorf("%q does not match itself", spec)
			}
			newFunctionName(spec).fit("_ZN3geo6scaledIiEET_S1_")
		}
	})
}
