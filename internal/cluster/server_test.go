package cluster

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"symfuzz/internal/testprog"
)

// patience is only ever used up by a test that fails.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "NATS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin") // where Debian puts nats-server
	os.Exit(m.Run())
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// transcript collects text from other goroutines.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(text)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *transcript) await(tb testing.TB, text string) {
	tb.Helper()
	eventually(tb, fmt.Sprintf("%q is said", text), func() bool { return strings.Contains(l.String(), text) })
}

// process is a child that does not outlive its test.
type process struct {
	cmd    *exec.Cmd
	output transcript
	ended  event
}

func startProcess(tb testing.TB, path string, args ...string) *process {
	tb.Helper()
	p := &process{cmd: exec.Command(path, args...), ended: make(event)}
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(tb, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState tells
		close(p.ended)
	}()
	tb.Cleanup(func() {
		if p.end(syscall.SIGKILL); tb.Failed() {
			tb.Logf("%s\n%s", p.cmd, &p.output)
		}
	})
	return p
}

// end sends a signal, and returns the exit status.
func (p *process) end(signal syscall.Signal) int {
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	<-p.ended
	return p.cmd.ProcessState.ExitCode()
}

// event is closed when it happens.
type event chan struct{}

func (e event) happened() bool {
	select {
	case <-e:
		return true
	default:
		return false
	}
}

// server is a real nats-server on loopback.
type server struct {
	*process
	tb            testing.TB
	config, store string
	port          string
}

var listening = regexp.MustCompile(`client connections on 127.0.0.1:(\d+)(?s:.*)Server is ready`)

// startServer takes lines for the server's configuration file. JetStream is on unless they speak of it.
func startServer(tb testing.TB, config string) *server {
	tb.Helper()
	s := &server{tb: tb, store: tb.TempDir(), port: "-1"}
	if !strings.Contains(config, "jetstream") {
		config += fmt.Sprintf("\njetstream { store_dir: %q }\n", s.store)
	}
	s.config = testprog.Source(tb, "nats.conf", config)
	s.start()
	return s
}

// start keeps the port of an earlier start, and tries again while some outgoing connection has that.
func (s *server) start() {
	s.tb.Helper()
	s.process = nil
	eventually(s.tb, "the server is ready", func() bool {
		if s.process == nil || s.ended.happened() && strings.Contains(s.output.String(), "address already in use") {
			s.process = startProcess(s.tb, testprog.Tool(s.tb, "nats-server"), "-c", s.config, "-a", "127.0.0.1", "-p", s.port)
		} else if s.ended.happened() {
			s.tb.Fatal("the server did not start")
		}
		match := listening.FindStringSubmatch(s.output.String())
		if match != nil {
			s.port = match[1]
		}
		return match != nil
	})
}

// url returns the address of the tests' campaign. The credentials, if any, end in @.
func (s *server) url(credentials string) string {
	return "nats://" + credentials + "127.0.0.1:" + s.port + "/test"
}

func mustParse(tb testing.TB, url string) Address {
	tb.Helper()
	address, err := ParseAddress(url)
	must(tb, err)
	return address
}

// inspect connects a test to the server, to see what the workers have left there.
func inspect(tb testing.TB, url string) *connection {
	tb.Helper()
	c, err := dial(mustParse(tb, url), "test")
	must(tb, err)
	tb.Cleanup(c.close)
	return c
}

// digests lists the inputs that a stream holds.
func (c *connection) digests(tb testing.TB, ch channel) (digests []string) {
	tb.Helper()
	stream, err := c.js.Stream(tb.Context(), c.address.stream(ch))
	must(tb, err)
	info, err := stream.Info(tb.Context(), jetstream.WithSubjectFilter(">"))
	must(tb, err)
	for _, subject := range slices.Sorted(maps.Keys(info.State.Subjects)) {
		for range info.State.Subjects[subject] {
			digests = append(digests, strings.TrimPrefix(subject, c.address.subject(ch, "")))
		}
	}
	return digests
}

func (c *connection) holds(tb testing.TB, ch channel, input string) bool {
	tb.Helper()
	return slices.Contains(c.digests(tb, ch), digest([]byte(input)))
}

// solvers returns the state of the work queue, which is all zero until a worker with a solver has joined.
func (c *connection) solvers(tb testing.TB) jetstream.ConsumerInfo {
	consumer, err := c.js.Consumer(tb.Context(), c.address.stream(jobsChannel), solversConsumer)
	if err != nil {
		return jetstream.ConsumerInfo{}
	}
	return *consumer.CachedInfo()
}
