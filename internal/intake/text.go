package intake

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// maxSize has room for a long CI log or a large project's SARIF, and refuses a wrong file or an endless pipe at once.
const maxSize = 32 << 20

// colour matches a terminal's control sequences, also as a log viewer spells them out.
var colour = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|\x1b\]8;[^\x07\x1b\n]*(\x07|\x1b\\)|\x1b\(B|(\^\[|␛)\[[0-9;]*[mK]`)

// ReadText returns plain UTF-8 with "\n" line ends, from UTF-8 or UTF-16 with those of any system.
func ReadText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSize {
		return "", fmt.Errorf("the file is over the limit of %d MiB; check that it is the right one, or cut it down to the report", maxSize>>20)
	}
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return "", errors.New("the file ends in the middle of a UTF-16 character; save it again as UTF-8")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	// Joining files leaves byte-order marks in the middle, and copying from a web page turns spaces into no-break ones.
	// People put a space of no width after "#" so that a tracker does not link a frame's number.
	text := strings.NewReplacer("\ufeff", "", "\u200b", "", "&#8203;", "", "\u00a0", " ", "\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(data))
	if strings.Contains(text, "\x1b") || strings.Contains(text, "^[") || strings.Contains(text, "␛") {
		text = colour.ReplaceAllString(text, "")
	}
	return text, nil
}

// utf16Order recognizes UTF-16 by its byte-order mark, or by the zero half of a first character in ASCII.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// maxMargin is longer than what any CI system puts before a line.
const maxMargin = 200

var number = regexp.MustCompile(`[0-9]+`)

// withoutMargin removes from each line what stands before one of them: a timestamp, a job's name,
// a quotation mark or an indent. Its numbers may differ from line to line.
func withoutMargin(lines []string, margin string) []string {
	if margin == "" || len(margin) > maxMargin {
		return lines
	}
	// An empty line may have lost the spaces at the end of its margin.
	head := strings.TrimRight(margin, " \t")
	shape, err := regexp.Compile("^" + number.ReplaceAllString(regexp.QuoteMeta(head), "[0-9]+") + "(" + margin[len(head):] + `|\s*$)`)
	if err != nil {
		return lines // the margin is not UTF-8
	}
	bare := make([]string, len(lines))
	for i, line := range lines {
		bare[i] = line[len(shape.FindString(line)):]
	}
	return bare
}

// marked is a pattern with a piece of text that every match holds. Looking for that first keeps a long log quick.
type marked struct {
	mark    string
	pattern *regexp.Regexp
}

func mark(text, pattern string) marked { return marked{text, regexp.MustCompile(pattern)} }

// find returns the match and its groups, or nil.
func (m marked) find(line string) []string {
	if !strings.Contains(line, m.mark) {
		return nil
	}
	return m.pattern.FindStringSubmatch(line)
}

func containsAny(line string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) })
}

// padding is the spaces around pasted text, and the backticks of a code block that opens or closes on its line.
const padding = " \t`"

func trimmed(text string) string { return strings.Trim(text, padding) }
func trimEnd(line string) string { return strings.TrimRight(line, padding) }

// hex and decimal give 0, which stands for unknown, for a number that is missing or out of range.
func hex(digits string) uint64 {
	n, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return 0
	}
	return n
}

func decimal(digits string) int {
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0
	}
	return int(n)
}
