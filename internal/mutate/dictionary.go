package mutate

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxDictionarySize is a hundred times the largest dictionary that AFL++ ships; a larger file is a mistake.
const maxDictionarySize = 16 << 20

// tokenForm tells the user how to write a token.
const tokenForm = `write one token a line, as name="value" or "value" in straight double quotes`

// LoadDictionary reads tokens from a dictionary in the format of AFL++ and libFuzzer, or from a folder
// that holds one token a file. Published dictionaries have the odd broken line, so those only get a note.
func LoadDictionary(path string) (tokens [][]byte, note string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, "", err
	}
	var skipped []int
	if info.IsDir() {
		tokens, err = loadTokenFolder(path)
	} else {
		tokens, skipped, err = loadTokenList(path)
	}
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("%s: %w", path, err)
	case len(tokens) == 0:
		return nil, "", fmt.Errorf("%s holds no token; %s", path, tokenForm)
	case len(skipped) == 1:
		note = fmt.Sprintf("%s: line %d is skipped; %s", path, skipped[0], tokenForm)
	case len(skipped) > 1:
		note = fmt.Sprintf("%s: line %d and %d more are skipped; %s", path, skipped[0], len(skipped)-1, tokenForm)
	}
	return tokens, note, nil
}

func loadTokenList(path string) (tokens [][]byte, skipped []int, err error) {
	text, err := readSmallFile(path)
	if err != nil {
		return nil, nil, err
	}
	return parseDictionary(text)
}

func loadTokenFolder(path string) ([][]byte, error) {
	files, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var tokens [][]byte
	for _, file := range files {
		name := filepath.Join(path, file.Name())
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
			continue
		}
		token, err := readSmallFile(name)
		if err != nil {
			return nil, err
		}
		if len(token) > 0 {
			tokens = append(tokens, token)
		}
	}
	return tokens, nil
}

func readSmallFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDictionarySize+1))
	if len(data) > maxDictionarySize {
		return nil, fmt.Errorf("a dictionary may hold %d MiB at most", maxDictionarySize>>20)
	}
	return data, err
}

var (
	lineBreak = regexp.MustCompile(`\r\n|\r|\n`)
	// tokenLine matches [name[@level]=]"value". As in AFL++, the value runs to the line's last quote.
	tokenLine = regexp.MustCompile(`^[^"]*"(.*)"$`)
	// commentedLine matches the same with a comment after it.
	commentedLine = regexp.MustCompile(`^[^"]*"((?:[^"\\]|\\.)*)"\s+#`)
)

// parseDictionary also returns the numbers of the lines that are neither a token nor a comment.
func parseDictionary(text []byte) (tokens [][]byte, skipped []int, err error) {
	// A byte-order mark selects UTF-8 or UTF-16; without one, bytes are taken as they are.
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, nil, err
	}
	for i, raw := range lineBreak.Split(string(text), -1) {
		line := bytes.TrimSpace([]byte(raw))
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		match := commentedLine.FindSubmatch(line)
		if match == nil {
			match = tokenLine.FindSubmatch(line)
		}
		if match == nil {
			skipped = append(skipped, i+1)
		} else if token := unescape(match[1]); len(token) > 0 {
			tokens = append(tokens, token)
		}
	}
	return tokens, skipped, nil
}

// unescape decodes \xNN, \\ and \", and the \n, \r and \t that published dictionaries use too.
// Any other backslash stands for itself, as their authors meant it to.
func unescape(value []byte) []byte {
	const letters, meanings = `\"nrt`, "\\\"\n\r\t"
	var token []byte
	for len(value) > 0 {
		b, used := value[0], 1
		if b == '\\' && len(value) > 1 {
			if i := bytes.IndexByte([]byte(letters), value[1]); i >= 0 {
				b, used = meanings[i], 2
			} else if value[1] == 'x' && len(value) >= 4 {
				if decoded, err := hex.AppendDecode(nil, value[2:4]); err == nil {
					b, used = decoded[0], 4
				}
			}
		}
		token, value = append(token, b), value[used:]
	}
	return token
}
