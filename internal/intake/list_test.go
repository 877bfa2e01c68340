package intake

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
		if got, err := Read(strings.NewReader(text)); err != nil || !slices.Equal(got.Specs, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
