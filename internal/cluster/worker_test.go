package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"symfuzz/internal/campaign"
	"symfuzz/internal/finding"
	"symfuzz/internal/mutate"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/testprog"
)

// member is a Worker, with a test in the place of its campaign.
type member struct {
	*Worker
	tb    testing.TB
	jobs  chan campaign.Job // nil if it has no solver
	notes transcript
	leave func() error // ends the exchange, and returns its error
	ended event

	mu      sync.Mutex
	imports []campaign.Import
}

var anyProgram = sync.OnceValues(func() (*program.Program, error) { return program.Load("true", os.Environ()) })

func newConfig(tb testing.TB) campaign.Config {
	tb.Helper()
	prog, err := anyProgram()
	must(tb, err)
	folder, err := store.Open(tb.TempDir(), "default")
	must(tb, err)
	tb.Cleanup(folder.Close)
	return campaign.Config{Command: finding.Command{Program: prog}, Store: folder}
}

func join(tb testing.TB, url string, jobs chan campaign.Job) *member {
	tb.Helper()
	worker, err := Join(tb.Context(), mustParse(tb, url), newConfig(tb))
	must(tb, err)
	m := &member{Worker: worker, tb: tb, jobs: jobs, ended: make(event)}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(m.ended)
		err = worker.Exchange(ctx, m)
	}()
	m.leave = func() error {
		cancel()
		<-m.ended
		return err
	}
	tb.Cleanup(func() {
		if err := m.leave(); tb.Failed() {
			tb.Logf("%s ended with %v\n%s", m.name, err, &m.notes)
		}
	})
	return m
}

func (m *member) Jobs() chan<- campaign.Job { return m.jobs }
func (m *member) Note(text string)          { fmt.Fprintln(&m.notes, text) }

func (m *member) Import(_ context.Context, inputs ...campaign.Import) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.imports = append(m.imports, inputs...)
	return nil
}

func (m *member) find(shelf store.Shelf, input string) {
	item := m.store.Reserve(shelf, store.Provenance{Origin: store.Fuzz})
	must(m.tb, m.store.Save(item, []byte(input)))
	m.Saved(item)
}

func (m *member) imported() (inputs []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, in := range m.imports {
		inputs = append(inputs, string(in.Input))
	}
	slices.Sort(inputs)
	return inputs
}

// expect waits for that many imports, which must then be these.
func (m *member) expect(inputs ...string) {
	m.tb.Helper()
	eventually(m.tb, fmt.Sprint(len(inputs), " inputs have arrived"), func() bool { return len(m.imported()) >= len(inputs) })
	if got := m.imported(); !slices.Equal(got, slices.Sorted(slices.Values(inputs))) {
		m.tb.Fatalf("imported %.20q, want %.20q", got, inputs)
	}
}

// noise cannot be compressed.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it cannot fail
	return data
}

func TestEachInputTravelsOnce(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	url := startServer(t, "").url("")
	a, b := join(t, url, nil), join(t, url, nil)
	var inputs []string
	for i := range 3 * importBatch {
		inputs = append(inputs, strings.Repeat("x", i)) // the first is empty
		a.find(store.Queue, inputs[i])
		b.find(store.Queue, inputs[i])
	}
	must(t, a.leave())
	must(t, b.leave())
	join(t, url, nil).expect(inputs...)
	view := inspect(t, url)
	for _, ch := range []channel{corpusChannel, jobsChannel} {
		if held := len(view.digests(t, ch)); held != len(inputs) {
			t.Errorf("%s holds %d messages for %d inputs", ch, held, len(inputs))
		}
	}
}

func TestSizeLimit(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	for _, limit := range []int{1 << 20, 16 << 10} { // the first is the server's default
		url := startServer(t, fmt.Sprint("max_payload: ", limit)).url("")
		jobs := make(chan campaign.Job, 100)
		a, b := join(t, url, nil), join(t, url, jobs)
		inputs := []string{string(noise(0, mutate.MaxInputSize))}
		for size := limit - headerRoom - 256; size <= limit; size += 128 {
			inputs = append(inputs, string(noise(1, size)))
		}
		for _, input := range inputs {
			a.find(store.Queue, input)
		}
		b.expect(inputs...)
		if job := receive(t, jobs); string(job.Input) != inputs[0] {
			t.Errorf("the job's input has changed on the way, to %d bytes", len(job.Input))
		}

		long := fmt.Sprintf("%x", noise(2, 2*limit))
		must(t, a.store.WriteSummary(store.Summary{Command: []string{long}}))
		must(t, a.leave())
		instances, _, err := ReadInstances(t.Context(), a.address)
		must(t, err)
		if !slices.ContainsFunc(instances, func(i store.Instance) bool { return i.Name == a.name && slices.Equal(i.Command, []string{long}) }) {
			t.Error("a large summary did not arrive")
		}
		if notes := a.notes.String() + b.notes.String(); notes != "" {
			t.Error(notes)
		}
	}
}

func receive(t *testing.T, jobs chan campaign.Job) campaign.Job {
	t.Helper()
	eventually(t, "a job arrives", func() bool { return len(jobs) > 0 })
	return <-jobs
}

func TestServerThatLostItsDiskIsRefilled(t *testing.T) {
	t.Parallel()
	srv := startServer(t, "")
	a, b := join(t, srv.url(""), nil), join(t, srv.url(""), nil)
	a.find(store.Queue, "a1")
	a.find(store.Queue, "a2")
	a.find(store.Crashes, "crash")
	b.expect("a1", "a2", "crash")

	srv.end(syscall.SIGKILL)
	must(t, os.RemoveAll(srv.store))
	a.notes.await(t, "out of touch")
	if a.Queuing() {
		t.Error("a worker leaves its entries to a queue that it cannot reach")
	}
	a.find(store.Queue, "a3")
	b.find(store.Queue, "b1")
	srv.start()
	a.expect("b1")
	b.expect("a1", "a2", "a3", "crash")
	join(t, srv.url(""), nil).expect("a1", "a2", "a3", "b1", "crash")
	eventually(t, "the queue is used again", a.Queuing)
}

func TestFullServerIsExplained(t *testing.T) {
	t.Parallel()
	m := join(t, startServer(t, fmt.Sprintf("jetstream { store_dir: %q, max_file_store: 20000 }", t.TempDir())).url(""), nil)
	for i := range byte(10) {
		m.find(store.Queue, string(noise(i, 5000)))
	}
	m.notes.await(t, "is full; raise its max_file_store")
	must(t, m.leave())
	wantText(t, m.notes.String(), "resuming sends them")
}

func TestAccountThatRequiresSizes(t *testing.T) {
	t.Parallel()
	url := startServer(t, fmt.Sprintf(`jetstream { store_dir: %q }
		accounts { A { jetstream { max_file: 400000, max_bytes_required: true }, users [{user: u, password: p}] } }`, t.TempDir())).url("u:p@")
	sender, receiver := join(t, url, nil), join(t, url, nil)
	sender.find(store.Queue, "shared")
	receiver.expect("shared")
	for i := range byte(20) {
		sender.find(store.Crashes, string(noise(i, 5000)))
	}
	sender.notes.await(t, "raise its max_bytes")
}

func TestCampaignIsCheckedOnEachConnection(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	for identity, want := range map[string]string{
		`{"format": 1, "program": {"name": "other"}}`: "a campaign on another program: other",
		`{"format": 2, "program": 5}`:                 "has format 2",
		`rubbish`:                                     "damaged or not from SymFuzz",
	} {
		srv := startServer(t, "")
		m, view := join(t, srv.url(""), nil), inspect(t, srv.url(""))
		must(t, view.openBucket(t.Context()))
		_, err := view.bucket.PutString(t.Context(), identityKey, identity)
		must(t, err)
		srv.end(syscall.SIGINT)
		srv.start()
		eventually(t, "the worker gives up", m.ended.happened)
		wantText(t, fmt.Sprint(m.leave()), want)
	}
}

func TestLeavingWorkerHandsBackItsJobs(t *testing.T) {
	t.Parallel()
	url := startServer(t, "").url("")
	first, second := make(chan campaign.Job, 10), make(chan campaign.Job, 10)
	a, view := join(t, url, first), inspect(t, url)
	a.find(store.Queue, "finished")
	a.find(store.Queue, "unfinished")
	receive(t, first).Done()
	receive(t, first)
	must(t, a.leave())

	join(t, url, second)
	job := receive(t, second)
	if string(job.Input) != "unfinished" {
		t.Errorf("got the job %q", job.Input)
	}
	job.Done()
	eventually(t, "the queue is empty", func() bool { return len(view.digests(t, jobsChannel)) == 0 })
}

func TestDamagedMessagesAreSkipped(t *testing.T) {
	t.Parallel()
	url := startServer(t, "").url("")
	a, b, view := join(t, url, nil), join(t, url, make(chan campaign.Job, 10)), inspect(t, url)
	for i, body := range [][]byte{nil, []byte("rubbish"), []byte(`{"parts": 1000000000}`), compress(make([]byte, mutate.MaxInputSize+1))} {
		for _, ch := range []channel{corpusChannel, findingsChannel, jobsChannel} {
			_, err := view.js.Publish(t.Context(), view.address.subject(ch, fmt.Sprint(i)), body)
			must(t, err)
		}
	}
	a.find(store.Queue, "good")
	b.expect("good")
	wantText(t, b.notes.String(), "is skipped", "a part is missing", "longer than")
	if job := receive(t, b.jobs); string(job.Input) != "good" {
		t.Errorf("got the job %q", job.Input)
	}

	must(t, view.openBucket(t.Context()))
	_, err := view.bucket.Put(t.Context(), statePrefix+"broken", compress([]byte("{")))
	must(t, err)
	instances, notes, err := ReadInstances(t.Context(), view.address)
	if must(t, err); len(instances) != 2 || len(notes) != 1 {
		t.Errorf("read %d workers, with the notes %q", len(instances), notes)
	}
}

// TestImportedFindingIsNotBelieved has a worker claim a crash with an input that is harmless.
func TestImportedFindingIsNotBelieved(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	url := startServer(t, "").url("")
	m, view := startMachine(t, url, buildDoors(t), "--no-symbolic"), inspect(t, url)
	_, err := view.js.Publish(t.Context(), view.address.subject(findingsChannel, digest([]byte(keyA))), compress([]byte(keyA)))
	must(t, err)
	m.awaitInput(store.Queue, keyA)
	if status := m.end(syscall.SIGINT); status != 0 || len(m.summary().Findings) > 0 {
		t.Errorf("exit status %d, with the findings %+v", status, m.summary().Findings)
	}
}

func TestNameInUseIsRefused(t *testing.T) {
	t.Parallel()
	url := startServer(t, "").url("")
	m, view := join(t, url, nil), inspect(t, url)
	eventually(t, "the worker answers", func() bool { return view.running(t.Context(), m.name) })
	twin := newConfig(t)
	twin.Store = m.store
	_, err := Join(t.Context(), m.address, twin)
	wantText(t, fmt.Sprint(err), "already has a worker named "+m.name)
}
