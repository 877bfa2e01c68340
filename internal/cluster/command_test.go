package cluster

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"symfuzz/internal/store"
	"symfuzz/internal/testprog"
)

// The keys of testdata/doors.c.
const (
	keyA, keyB = "aardvark", "blizzard"
	keyCrash   = "crashing"
	keySolve   = "solvable"
	keyHang    = "hangover"
)

func buildDoors(tb testing.TB, flags ...string) string {
	return testprog.Build(tb, "testdata/doors.c", append(flags, "-O1")...)
}

// machine is a symfuzz process with an output folder of its own.
type machine struct {
	*process
	t    *testing.T
	out  string
	args []string
}

func startMachine(t *testing.T, url, program string, flags ...string) *machine {
	t.Helper()
	m := &machine{t: t, out: t.TempDir()}
	m.args = slices.Concat([]string{"--cluster", url, "-o", m.out, "-j", "1", "-s", "1", "--target", "overflow"}, flags, []string{"--", program})
	m.start()
	return m
}

func (m *machine) start(flags ...string) {
	m.t.Helper()
	m.process = startProcess(m.t, testprog.SymFuzz(m.t), slices.Concat([]string{"fuzz"}, flags, m.args)...)
	m.output.await(m.t, "Fuzzing ")
}

func (m *machine) name() string {
	return regexp.MustCompile(`Working in \S+ as (\S+)\.`).FindStringSubmatch(m.output.String())[1]
}

// awaitInput waits until the folder has an input with a key, and returns its file's name.
func (m *machine) awaitInput(shelf store.Shelf, key string) (name string) {
	m.t.Helper()
	eventually(m.t, "an input with "+key+" is in "+string(shelf), func() bool {
		paths, _ := filepath.Glob(filepath.Join(m.out, "default", string(shelf), "id:*"))
		return slices.ContainsFunc(paths, func(path string) bool {
			input, _ := os.ReadFile(path)
			name = filepath.Base(path)
			return strings.HasPrefix(string(input), key)
		})
	})
	return name
}

func (m *machine) summary() store.Summary {
	m.t.Helper()
	instances, _, err := store.ReadInstances(m.out)
	must(m.t, err)
	return instances[0].Summary
}

func wantText(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestThreeWorkersAndARestart(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	const password = "0pen-sesame"
	srv := startServer(t, `authorization { user: fuzz, password: "`+password+`" }`)
	url, doors := srv.url("fuzz:"+password+"@"), buildDoors(t)
	flags := []string{"--no-symbolic", "--until", "time"}
	b, c := startMachine(t, url, doors, flags...), startMachine(t, url, doors, flags...)
	a := startMachine(t, url, doors, append(flags, "-x", testprog.Source(t, "dict", strconv.Quote(keyA)))...)

	// What one finds by fuzzing reaches the others.
	wantText(t, a.awaitInput(store.Queue, keyA), "op:havoc")
	wantText(t, b.awaitInput(store.Queue, keyA), "sync:"+a.name())
	wantText(t, c.awaitInput(store.Queue, keyA), "sync:"+a.name())
	status := testprog.Run(t, "", "status", url)
	if wantText(t, status.Stdout, a.name(), b.name(), c.name()); strings.Count(status.Stdout, "running for") != 3 {
		t.Errorf("status does not show three running workers: %v", status)
	}

	// Without the server they fuzz on, and one is even resumed, with new seeds.
	before := inspect(t, url).digests(t, corpusChannel)
	srv.end(syscall.SIGKILL)
	b.output.await(t, "out of touch")
	execs := b.summary().Execs
	c.end(syscall.SIGINT)
	seeds := filepath.Dir(testprog.Source(t, "b", keyB))
	must(t, os.WriteFile(filepath.Join(seeds, "crash"), []byte(keyCrash), 0o600))
	c.start("-i", seeds)
	c.awaitInput(store.Crashes, keyCrash)
	eventually(t, "more inputs have run", func() bool { return b.summary().Execs > execs })

	srv.start()
	for _, m := range []*machine{a, b} {
		m.output.await(t, "back in touch")
		wantText(t, m.awaitInput(store.Queue, keyB), "sync:"+c.name())
		wantText(t, m.awaitInput(store.Crashes, keyCrash), "sync:"+c.name())
	}
	after := inspect(t, url).digests(t, corpusChannel)
	if slices.ContainsFunc(before, func(d string) bool { return !slices.Contains(after, d) }) || len(slices.Compact(slices.Clone(after))) != len(after) {
		t.Errorf("the corpus was %v, and after the restart it is %v", before, after)
	}
	for _, m := range []*machine{a, b, c} {
		if status := m.end(syscall.SIGINT); status != 1 {
			t.Errorf("a worker with a finding exited with %d", status)
		}
		setup, err := os.ReadFile(filepath.Join(m.out, "default", "fuzzer_setup"))
		if must(t, err); strings.Contains(string(setup)+m.output.String(), password) {
			t.Errorf("the password is given away:\n%s%s", setup, &m.output)
		}
	}

	// With the workers gone and the server restarted again, its disk alone serves a late joiner and the reports.
	srv.end(syscall.SIGKILL)
	srv.start()
	late := startMachine(t, url, doors, flags...)
	late.awaitInput(store.Queue, keyA)
	late.awaitInput(store.Queue, keyB)
	late.awaitInput(store.Crashes, keyCrash)
	late.end(syscall.SIGINT)
	if found := late.summary().Findings; len(found) != 1 || found[0].FoundBy != store.Import || found[0].Kind != "heap-buffer-overflow" {
		t.Errorf("the late joiner's findings are %+v", found)
	}
	status = testprog.Run(t, "", "status", url)
	if wantText(t, status.Stdout, "heap-buffer-overflow"); strings.Count(status.Stdout, "stopped after") != 4 {
		t.Errorf("status does not show four stopped workers: %v", status)
	}
	checkReport(t, url, password)
}

// checkReport expects the workers' copies of the overflow to be reported as one.
func checkReport(t *testing.T, url, password string) {
	html, sarif := filepath.Join(t.TempDir(), "r.html"), filepath.Join(t.TempDir(), "r.sarif")
	outcome := testprog.Run(t, "", "report", url, "--html", html, "--sarif", sarif)
	page, err := os.ReadFile(html)
	if err != nil {
		t.Fatal(err, outcome)
	}
	wantText(t, string(page), "heap-buffer-overflow", "doors.c")
	text, err := os.ReadFile(sarif)
	must(t, err)
	var log struct {
		Runs []struct{ Results []struct{ Level string } }
	}
	must(t, json.Unmarshal(text, &log))
	if len(log.Runs) != 1 || len(log.Runs[0].Results) != 1 {
		t.Errorf("want one run with one result:\n%s", text)
	}
	if strings.Contains(string(page)+string(text)+outcome.String(), password) {
		t.Error("the report gives the password away")
	}
}

func TestKilledWorkersJobIsRedone(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	url, doors := startServer(t, "").url(""), buildDoors(t)
	const job = keySolve + "unsolved"
	finder := startMachine(t, url, doors, "--no-symbolic", "-i", testprog.Source(t, "seed", job))
	view := inspect(t, url)
	eventually(t, "the job is queued", func() bool { return view.holds(t, jobsChannel, job) })

	// The victim takes jobs, but is stuck in its seed and so never finishes one.
	victim := startMachine(t, url, doors, "-t", "600000", "-i", testprog.Source(t, "seed", keyHang))
	eventually(t, "the job is taken", func() bool { return view.solvers(t).NumAckPending > 0 })
	victim.end(syscall.SIGKILL)
	if !view.holds(t, jobsChannel, job) {
		t.Fatal("the unfinished job has left the queue")
	}

	rescuer := startMachine(t, url, doors, "--until", "time")
	eventually(t, "the job is done", func() bool { return !view.holds(t, jobsChannel, job) })
	if queue := view.solvers(t); queue.Delivered.Consumer <= queue.Delivered.Stream {
		t.Errorf("no job was handed out twice: %+v", queue.Delivered)
	}
	wantText(t, rescuer.awaitInput(store.Crashes, keySolve), "op:symbolic")

	// The finding exposes the target for the worker that has no solver, too, and so ends its campaign.
	eventually(t, "the first worker stops", finder.ended.happened)
	wantText(t, finder.output.String(), "every target is exposed")
}

func TestCommandRefuses(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	srv := startServer(t, `authorization { user: fuzz, password: right }`)
	url, doors := srv.url("fuzz:right@"), buildDoors(t)
	fuzz := func(url, site, program string) []string {
		return []string{"fuzz", "--cluster", url, "-o", t.TempDir(), "-j", "1", "--no-symbolic", "--target", site, "-i", testprog.Source(t, "seed", keyCrash), "--", program}
	}
	if founder := testprog.Run(t, "", fuzz(url, "overflow", doors)...); founder.Status != 1 {
		t.Fatal(founder)
	}
	if len(inspect(t, url).digests(t, findingsChannel)) != 1 {
		t.Error("the finding that ended the campaign did not reach the server")
	}
	stopped := startServer(t, "")
	stopped.end(syscall.SIGKILL)

	for _, c := range []struct {
		want string
		args []string
	}{
		{"refused the credentials", fuzz(srv.url("fuzz:s3cret@"), "overflow", doors)},
		{"refused the credentials", fuzz(srv.url(""), "overflow", doors)},
		{"refused the credentials", []string{"status", srv.url("fuzz:s3cret@")}},
		{"a campaign on another program", fuzz(url, "overflow", buildDoors(t, "-fno-pie", "-no-pie"))},
		{"it aims at overflow, and this worker at hall", fuzz(url, "hall", doors)},
		{"the form nats://HOST:PORT/CAMPAIGN", fuzz(srv.url("fuzz:s3cret%@"), "overflow", doors)},
		{"`nats-server -js` starts a server", fuzz(stopped.url("fuzz:s3cret@"), "overflow", doors)},
		{"start the server with `nats-server -js`", fuzz(startServer(t, "jetstream: false").url(""), "overflow", doors)},
		{"no worker has been in", []string{"status", url + "2"}},
	} {
		outcome := testprog.Run(t, "", c.args...)
		if outcome.Status != 2 || !strings.Contains(outcome.Stderr, c.want) || strings.Contains(outcome.String(), "s3cret") {
			t.Errorf("%v: want exit status 2 with %q and no password, got %v", c.args, c.want, outcome)
		}
	}
}

// TestNoNetworkWithoutTheFlag looks at the open files of a running campaign. One with the flag shows that it can see a connection.
func TestNoNetworkWithoutTheFlag(t *testing.T) {
	testprog.Slow(t)
	url, doors := startServer(t, "").url(""), buildDoors(t)
	t.Setenv("NATS_URL", url)
	for connections, flags := range [][]string{nil, {"--cluster", url}} {
		m := &machine{t: t, out: t.TempDir()}
		m.args = append(flags, "-o", m.out, "-j", "1", "-i", testprog.Source(t, "seed", keyA), "--", doors)
		m.start()
		m.awaitInput(store.Queue, keyA)
		if connections > 0 {
			eventually(t, "the connection shows", func() bool { return networkSockets(strconv.Itoa(m.cmd.Process.Pid)) == connections })
		} else if open := networkSockets(strconv.Itoa(m.cmd.Process.Pid)); open > 0 {
			t.Errorf("%d network sockets are open", open)
		}
		m.end(syscall.SIGKILL)
	}
}

// networkSockets counts those of a process and its descendants.
func networkSockets(pid string) (count int) {
	local, _ := os.ReadFile("/proc/" + pid + "/net/unix")
	files, _ := filepath.Glob("/proc/" + pid + "/fd/*")
	for _, file := range files {
		link, _ := os.Readlink(file)
		inode, ok := strings.CutPrefix(strings.TrimSuffix(link, "]"), "socket:[")
		if ok && !slices.Contains(strings.Fields(string(local)), inode) {
			count++
		}
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			count += networkSockets(child)
		}
	}
	return count
}
