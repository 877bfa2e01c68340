package supervisor

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxTrace has room for the goroutine that failed, which Go prints first, and hundreds more.
const maxTrace = 256 << 10

func readTrace(file *os.File) string {
	text, _ := io.ReadAll(io.NewSectionReader(file, 0, maxTrace)) // whatever can be read is of use
	return string(text)
}

// cause says in one line why an engine ended.
func cause(end syscall.WaitStatus, trace string) string {
	for line := range strings.Lines(trace) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || strings.HasPrefix(line, "SIG") {
			return strings.TrimSpace(line)
		}
	}
	switch {
	case !end.Signaled():
		return fmt.Sprintf("exit status %d", end.ExitStatus())
	case end.Signal() == unix.SIGKILL:
		return "SIGKILL, from a user or from the kernel for lack of memory"
	}
	return unix.SignalName(end.Signal())
}

// Within reports whether the goroutine that failed was in a package, named by the end of its path.
func (d Death) Within(pkg string) bool {
	_, rest, _ := strings.Cut(d.Trace, "\ngoroutine ")
	stack, _, _ := strings.Cut(rest, "\n\n")
	return strings.Contains(stack, "/"+pkg+".")
}
