package cluster

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/campaign"
	"symfuzz/internal/store"
)

// BenchmarkServer measures what the server spends on a new input of 1 KiB: its job, its entry, and a copy for every worker.
func BenchmarkServer(b *testing.B) {
	for _, workers := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(workers, "-workers"), func(b *testing.B) {
			srv := startServer(b, "")
			jobs := make(chan campaign.Job)
			go finishJobs(b, jobs)
			var members []*member
			for range workers {
				members = append(members, join(b, srv.url(""), jobs))
			}
			view := inspect(b, srv.url(""))
			eventually(b, "all wait for jobs", func() bool { return view.solvers(b).NumWaiting >= workers })

			before, sent := srv.cpuTime(), 0
			for b.Loop() {
				members[0].find(store.Queue, strconv.Itoa(sent)+string(noise(0, 1024)))
				sent++
				for _, m := range members[1:] {
					m.awaitImports(sent)
				}
			}
			spent := float64((srv.cpuTime() - before).Microseconds()) / float64(sent)
			b.ReportMetric(spent/float64(workers), "server-µs/copy")
			b.ReportMetric(srv.residentMiB(), "server-MiB")
		})
	}
}

func finishJobs(b *testing.B, jobs chan campaign.Job) {
	for ctx := b.Context(); ; {
		select {
		case job := <-jobs:
			job.Done()
		case <-ctx.Done():
			return
		}
	}
}

func (m *member) awaitImports(count int) {
	eventually(m.tb, "the input has arrived", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return len(m.imports) >= count
	})
}

// statField returns a field of /proc/PID/stat, by its number in proc(5).
func (s *server) statField(number int) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.cmd.Process.Pid))
	must(s.tb, err)
	value, err := strconv.Atoi(strings.Fields(string(text))[number-1])
	must(s.tb, err)
	return value
}

func (s *server) cpuTime() time.Duration {
	const user, system, tick = 14, 15, 10 * time.Millisecond
	return time.Duration(s.statField(user)+s.statField(system)) * tick
}

func (s *server) residentMiB() float64 {
	const residentPages = 24
	return float64(s.statField(residentPages)*os.Getpagesize()) / (1 << 20)
}
