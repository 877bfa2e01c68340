package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"symfuzz/internal/testprog"
)

const lockedSource = `#include <unistd.h>
volatile int locked = 1, sink;
void vault(void) { sink = 1; }
int main(void) {
	char c;
	read(0, &c, 1);
	if (!locked)
		vault();
}
`

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (user, program *os.File) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { user.Close() })
	fd := int(user.Fd())
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 30, Col: 100}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(err)
	program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	return user, program
}

// fuzzOnTerminal presses Ctrl-C once a campaign has shown some text, and returns all that it wrote.
func fuzzOnTerminal(t *testing.T, binary, awaited string, env ...string) string {
	t.Helper()
	user, terminal := openTerminal(t)
	cmd := exec.CommandContext(t.Context(), testprog.SymFuzz(t), "fuzz", "--no-symbolic", "--target", "vault", "-j", "1", "-o", t.TempDir(), "--", binary)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = terminal, terminal, terminal, env
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	var shown strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(user, &shown)); lines.Scan(); {
		if awaited != "" && strings.Contains(shown.String(), awaited) {
			awaited = ""
			if _, err := user.WriteString("\x03"); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := cmd.Wait(); err != nil || !strings.Contains(shown.String(), ": interrupted.") {
		t.Fatalf("%v after %q", err, &shown)
	}
	return shown.String()
}

func TestDisplay(t *testing.T) {
	testprog.Slow(t)
	binary := testprog.Build(t, testprog.Source(t, "prog.c", lockedSource))
	colour := regexp.MustCompile(`\x1b\[(\d+;)*[349]\d[;m]`)
	const hideCursor, showCursor = "\x1b[?25l", "\x1b[?25h"
	for name, c := range map[string]struct {
		env             []string
		awaited         string
		drawn, coloured bool
	}{
		"colour":   {[]string{"TERM=xterm"}, "prog.c:7", true, true},
		"NO_COLOR": {[]string{"TERM=xterm", "NO_COLOR=yes"}, "prog.c:7", true, false},
		"dumb":     {[]string{"TERM=dumb"}, "0 reached and 0 exposed of 1 target", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shown := fuzzOnTerminal(t, binary, c.awaited, c.env...)
			if strings.Contains(shown, "Coverage") != c.drawn || strings.Contains(shown, "\x1b") != c.drawn || colour.MatchString(shown) != c.coloured {
				t.Errorf("want drawn %v and coloured %v, got %q", c.drawn, c.coloured, shown)
			}
			if strings.LastIndex(shown, hideCursor) > strings.LastIndex(shown, showCursor) {
				t.Errorf("the cursor stays hidden after %q", shown)
			}
		})
	}
}
