package program

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
)

// MaxScriptLine is how much of a "#!" line Linux reads.
const MaxScriptLine = 256

// maxScriptDepth is how many interpreters may be scripts themselves.
const maxScriptDepth = 4

// ScriptInterpreter returns the interpreter that the start of a file names, with its one argument if it has any. It returns nil if the file is no script.
func ScriptInterpreter(head []byte) []string {
	line, isScript := bytes.CutPrefix(head[:min(len(head), MaxScriptLine)], []byte("#!"))
	if end := bytes.IndexAny(line, "\n\x00"); end >= 0 {
		line = line[:end]
	}
	const blanks = " \t"
	text := strings.Trim(string(line), blanks)
	switch end := strings.IndexAny(text, blanks); {
	case !isScript || text == "":
		return nil
	case end >= 0:
		return []string{text[:end], strings.TrimLeft(text[end:], blanks)}
	}
	return []string{text}
}

// followScripts returns the file that runs when a path is started. It leaves what is wrong with that file to Open.
func followScripts(path string) (string, error) {
	for range maxScriptDepth + 1 {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			break
		}
		f, err := os.Open(path)
		if err != nil {
			break
		}
		head, _ := io.ReadAll(io.LimitReader(f, MaxScriptLine))
		_ = f.Close() // only read from
		words := ScriptInterpreter(head)
		if words == nil {
			break
		}
		if _, err := os.Stat(words[0]); err != nil {
			return "", fmt.Errorf("%q is a script for %q, which does not exist; install that, or mend the script's first line", path, words[0])
		}
		path = words[0]
	}
	return path, nil
}
