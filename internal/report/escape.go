// Package report turns findings and campaigns into text for people.
package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape makes text from a program or an input safe to print on one line of a terminal:
// control characters, invisible formatting and invalid UTF-8 become \xNN.
func Escape(text string) string {
	var out strings.Builder
	for text != "" {
		n := printablePrefix(text)
		if out.WriteString(text[:n]); n < len(text) {
			fmt.Fprintf(&out, `\x%02x`, text[n])
			n++
		}
		text = text[n:]
	}
	return out.String()
}

// printableRune returns the size of a text's first character, or 0 if that is not safe to print.
func printableRune(text string) int {
	if r, size := utf8.DecodeRuneInString(text); unicode.IsPrint(r) && (r != utf8.RuneError || size > 1) {
		return size
	}
	return 0
}

func printablePrefix(text string) (n int) {
	for size := printableRune(text); size > 0; size = printableRune(text[n:]) {
		n += size
	}
	return n
}

// EscapeLines is Escape for a message that may span lines.
func EscapeLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "    "), "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return strings.Join(lines, "\n")
}

// Command joins words into a line that any POSIX shell splits into the same words again. It holds no control character.
func Command(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	line := strings.Join(quoted, " ")
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "\n") }) {
		return defineNewline + line
	}
	return line
}

// A command substitution drops its last newlines, so one is kept in a variable with a dot after it.
const defineNewline, newline = `nl=$(printf '\n.'); `, `"${nl%.}"`

func quote(word string) string {
	const inert = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./_-"
	if word == "" {
		return "''"
	} else if strings.Trim(word, inert) == "" {
		return word
	}
	var out strings.Builder
	for word != "" {
		n := printablePrefix(word)
		switch {
		case n > 0:
			out.WriteString("'" + strings.ReplaceAll(word[:n], "'", `'\''`) + "'")
		case word[0] == '\n':
			n = 1
			out.WriteString(newline)
		default:
			out.WriteString(`"$(printf '`)
			for ; n < len(word) && word[n] != '\n' && printableRune(word[n:]) == 0; n++ {
				fmt.Fprintf(&out, `\%03o`, word[n])
			}
			out.WriteString(`')"`)
		}
		word = word[n:]
	}
	return out.String()
}
