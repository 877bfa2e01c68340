package finding

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"symfuzz/internal/vm/linux"
)

// CheckNative says why a native run cannot be given the input as the machine's is, or returns nil.
func (c Command) CheckNative() error {
	if c.Input.Via == linux.ViaSocket {
		return errors.New("a native run would need a real socket, and SymFuzz opens none; send a finding to your own build as the manual shows")
	}
	if _, err := os.Lstat(c.Input.Path); c.Input.Path != "" && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("a native run needs each finding at %s, which would overwrite what is there; move that away first", c.Input.Path)
	}
	return nil
}

// fixedPath lets one native run at a time have the file that -f names.
var fixedPath sync.Mutex

// feed gives a native run its arguments and the input, which is saved at a path. cleanUp is never nil.
func (c Command) feed(cmd *exec.Cmd, savedAt string, input []byte) (cleanUp func(), err error) {
	cleanUp = func() {}
	text, _, _ := bytes.Cut(input[:min(len(input), linux.MaxString)], []byte{0})
	switch {
	case c.Input.Path != "":
		fixedPath.Lock()
		file, err := os.OpenFile(c.Input.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return fixedPath.Unlock, err
		}
		cleanUp = func() { _ = os.Remove(c.Input.Path); fixedPath.Unlock() } // the program may have removed it
		if _, err = file.Write(input); errors.Join(err, file.Close()) != nil {
			return cleanUp, fmt.Errorf("cannot write %s", c.Input.Path)
		}
	case c.Extension+c.suffix() != "" && c.Via() == linux.ViaFile:
		folder, err := os.MkdirTemp("", "symfuzz-")
		if err != nil {
			return cleanUp, err
		}
		cleanUp, savedAt = func() { _ = os.RemoveAll(folder) }, filepath.Join(folder, "input") // at worst a temporary file stays
		if err := os.WriteFile(savedAt+c.Extension+c.suffix(), input, 0o600); err != nil {
			return cleanUp, err
		}
	}
	cmd.Args = append(cmd.Args, c.Machine(savedAt).Args[1:]...)
	switch {
	case c.Input.Via == linux.ViaArgument:
		for i := 1; i < len(cmd.Args); i++ {
			cmd.Args[i] = strings.Replace(cmd.Args[i], placeholder, string(text), 1)
		}
	case c.Input.Via == linux.ViaEnvironment:
		cmd.Env = append(cmd.Env, c.Input.Variable+"="+string(text))
	case c.Program.Harness != 0 && c.Placeholders() == 0:
		cmd.Args = append(cmd.Args, savedAt+c.Extension) // given no file, libFuzzer would search for an error of its own
	case c.Via() == linux.ViaStdin:
		cmd.Stdin = bytes.NewReader(input)
	}
	return cleanUp, nil
}
