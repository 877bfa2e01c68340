package linux_test

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

func TestNoGuestReachesASocketOrAProcessOfTheHost(t *testing.T) {
	path, socketPath := dynamic.compile(t, "outside"), filepath.Join(t.TempDir(), "s")
	unchanged := linux.WatchHostTree(t, linux.MakeHostTree(t))
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	loopback := net.IPv4(127, 0, 0, 1)
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback})
	must(err)
	defer tcp.Close()
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopback})
	must(err)
	defer udp.Close()
	local, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketPath})
	must(err)
	defer local.Close()
	bystander := exec.Command("sleep", "60")
	must(bystander.Start())

	m := start(t, path, vm.Exact)
	m.Run(fmt.Appendln(nil, tcp.Addr().(*net.TCPAddr).Port, udp.LocalAddr().(*net.UDPAddr).Port, bystander.Process.Pid, socketPath))
	var results []string
	for line := range strings.Lines(m.output.String()) {
		results = append(results, strings.TrimSpace(line[strings.LastIndex(line, " = ")+3:]))
	}
	if got, want := strings.Join(results, "; "), "-1 (Connection refused); 0; 1; -1 (Connection refused); -1 (No such process); 0"; got != want {
		t.Errorf("the guest got %q, want %q", got, want)
	}

	deadline := time.Now().Add(50 * time.Millisecond)
	for name, listener := range map[string]interface {
		net.Listener
		SetDeadline(time.Time) error
	}{"TCP": tcp, "local": local} {
		must(listener.SetDeadline(time.Now().Add(time.Until(deadline) + 10*time.Millisecond)))
		if _, err := listener.Accept(); err == nil {
			t.Errorf("the host's %s socket got a connection", name)
		}
	}
	must(udp.SetDeadline(time.Now().Add(10 * time.Millisecond)))
	if _, err := udp.Read(make([]byte, 1)); err == nil {
		t.Error("the host's UDP socket got a datagram")
	}
	must(bystander.Process.Signal(syscall.SIGTERM))
	if err := bystander.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the host's process ended with %v, and not by the test's own signal", err)
	}
	unchanged(t)
}
