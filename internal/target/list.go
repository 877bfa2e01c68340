package target

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxListSize is far above any real list, and refuses a wrong file or an endless pipe at once.
const maxListSize = 4 << 20

// ReadList reads specs, one on each line. It skips blank lines, and comments from "#" to the end of the line.
func ReadList(r io.Reader) ([]string, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	return parseList(text)
}

// readText returns UTF-8 with "\n" line ends, from UTF-8 or UTF-16 with those of any system.
func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxListSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxListSize {
		return "", fmt.Errorf("the list of targets is over the limit of %d MiB; check that it is the right file", maxListSize>>20)
	}
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return "", errors.New("the list of targets ends in the middle of a UTF-16 character; save it again as UTF-8")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("the list of targets is not UTF-8 or UTF-16 text; check that it is the right file, and save it as UTF-8")
	}
	// Joining files leaves byte-order marks in the middle.
	return strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(data)), nil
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

// comment needs a space before "#", which also occurs in C++ names such as {lambda()#1}.
var comment = regexp.MustCompile(`(^|\s)#.*`)

func parseList(text string) ([]string, error) {
	var specs []string
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		if line == "" {
			continue
		}
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			return nil, fmt.Errorf("line %d of the list of targets is not plain text: %s; save it as UTF-8", i+1, quote(line))
		}
		if _, err := parseSpec(line); err != nil {
			return nil, fmt.Errorf("line %d of the list of targets, %s: %w", i+1, quote(line), err)
		}
		specs = append(specs, line)
	}
	if specs == nil {
		return nil, errors.New("the list of targets is empty; on each line, " + specForms)
	}
	return specs, nil
}
