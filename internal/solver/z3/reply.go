package z3

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Verdict is Z3's answer to whether the facts can hold.
type Verdict uint8

// The verdicts.
const (
	Unknown Verdict = iota
	Sat
	Unsat
)

// Reply is the outcome of one query.
type Reply struct {
	Verdict Verdict
	Model   map[int]byte // when Sat, a value for each free offset that the facts mention
}

// maxReply bounds what a runaway child can make us hold. It fits a model of a million bytes.
const maxReply = 32 << 20

// readReply returns the next S-expression: a word, or a balanced list.
func readReply(r io.ByteReader) (string, error) {
	var text []byte
	depth, quoted := 0, false
	for range maxReply {
		c, err := r.ReadByte()
		if err != nil {
			return "", err
		}
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '(':
			depth++
		case c == ')':
			if depth--; depth <= 0 {
				return string(append(text, c)), nil
			}
		case c <= ' ' && len(text) == 0:
			continue
		case c <= ' ' && depth == 0:
			return string(text), nil
		}
		text = append(text, c)
	}
	return "", errors.New("the reply has no end")
}

func parseVerdict(text string) (Verdict, error) {
	switch text {
	case "sat":
		return Sat, nil
	case "unsat":
		return Unsat, nil
	case "unknown":
		return Unknown, nil
	}
	return Unknown, unexpected(text)
}

// parseModel reads the reply to get-value, such as "((b0 #x41) (b7 #x00))".
func parseModel(text string) (map[int]byte, error) {
	words := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r == '(' || r == ')' })
	if len(words) == 0 || len(words)%2 != 0 {
		return nil, unexpected(text)
	}
	model := make(map[int]byte, len(words)/2)
	for i := 0; i < len(words); i += 2 {
		offset, isByte := parseNumber(words[i], "b", 10, 31)
		value, isValue := parseNumber(words[i+1], "#x", 16, 8)
		if !isByte || !isValue {
			return nil, unexpected(text)
		}
		model[int(offset)] = byte(value)
	}
	return model, nil
}

func parseNumber(word, prefix string, base, bits int) (uint64, bool) {
	digits, ok := strings.CutPrefix(word, prefix)
	n, err := strconv.ParseUint(digits, base, bits)
	return n, ok && err == nil
}

func unexpected(text string) error { return fmt.Errorf("unexpected reply from Z3: %.200q", text) }
