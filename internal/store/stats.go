package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Stats holds the figures of fuzzer_stats and plot_data. Durations count from the campaign's start.
type Stats struct {
	Program string // the program's base name
	Timeout time.Duration
	Elapsed time.Duration
	Execs   uint64
	CutOff  uint64  // the runs that a limit has ended early since the campaign last started
	Speed   float64 // runs a second, lately

	Corpus, Favoured, Found   int // entries: all, favoured, and those that are not seeds
	Pending, PendingFavoured  int // entries not fuzzed yet
	Current, MaxDepth, Cycles int
	FruitlessCycles           int // since the corpus last grew
	Edges, TotalEdges         int // edges covered, and edges in the code that has run so far
	Crashes, Hangs            int

	LastFind, LastCrash, LastHang time.Duration // zero when there was none
}

const statsFile, plotFile = "fuzzer_stats", "plot_data"

const plotHeader = "# relative_time, cycles_done, cur_item, corpus_count, pending_total, pending_favs, map_size, " +
	"saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, edges_found\n"

// WriteStats replaces fuzzer_stats and adds a line to plot_data.
func (s *Store) WriteStats(stats Stats) error {
	if stats.Corpus == 0 || stats.Execs == 0 {
		return nil // afl-whatsup divides by both
	}
	if err := s.write(statsFile, stats.fuzzerStats(time.Now(), s.owner), false); err != nil {
		return err
	}
	path := filepath.Join(s.dir, plotFile)
	line := fmt.Sprintf("%d, %d, %d, %d, %d, %d, %.2f%%, %d, %d, %d, %.2f, %d, %d\n",
		int(stats.Elapsed.Seconds()), stats.Cycles, stats.Current, stats.Corpus, stats.Pending, stats.PendingFavoured,
		stats.coverage(), stats.Crashes, stats.Hangs, stats.MaxDepth, stats.Speed, stats.Execs, stats.Edges)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		line = plotHeader + line
	}
	if err := writeFile(path, os.O_APPEND, []byte(line), false); err != nil {
		return writeError(path, err)
	}
	return nil
}

// mendPlot drops the half line that a full disk can leave in plot_data, the one file that is appended to.
func (s *Store) mendPlot() error {
	path := filepath.Join(s.dir, plotFile)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, err := os.ReadFile(path)
	if whole := bytes.LastIndexByte(text, '\n') + 1; err == nil && whole < len(text) {
		err = os.Truncate(path, int64(whole))
	}
	return err
}

func (s Stats) coverage() float64 { return 100 * float64(s.Edges) / float64(max(s.TotalEdges, 1)) }

// fuzzerStats holds only numbers and harmless words, because afl-whatsup runs the file as shell code.
func (s Stats) fuzzerStats(now time.Time, pid int) []byte {
	start := now.Add(-s.Elapsed)
	unixTime := func(since time.Duration) int64 {
		if since == 0 {
			return 0
		}
		return start.Add(since).Unix()
	}
	var text bytes.Buffer
	word := func(key, value string) { fmt.Fprintf(&text, "%-17s : %s\n", key, value) }
	number := func(key string, value int64) { word(key, fmt.Sprint(value)) }
	count := func(key string, value int) { number(key, int64(value)) }

	number("start_time", start.Unix())
	number("last_update", now.Unix())
	count("run_time", int(s.Elapsed.Seconds()))
	count("fuzzer_pid", pid)
	count("cycles_done", s.Cycles)
	count("cycles_wo_finds", s.FruitlessCycles)
	number("execs_done", int64(s.Execs))
	number("execs_ended_early", int64(s.CutOff))
	word("execs_per_sec", fmt.Sprintf("%.2f", float64(s.Execs)/max(s.Elapsed, time.Millisecond).Seconds()))
	count("corpus_count", s.Corpus)
	count("corpus_favored", s.Favoured)
	count("corpus_found", s.Found)
	count("max_depth", s.MaxDepth)
	count("cur_item", s.Current)
	count("pending_favs", s.PendingFavoured)
	count("pending_total", s.Pending)
	word("bitmap_cvg", fmt.Sprintf("%.2f%%", s.coverage()))
	count("saved_crashes", s.Crashes)
	count("saved_hangs", s.Hangs)
	number("last_find", unixTime(s.LastFind))
	number("last_crash", unixTime(s.LastCrash))
	number("last_hang", unixTime(s.LastHang))
	number("exec_timeout", s.Timeout.Milliseconds())
	count("edges_found", s.Edges)
	count("total_edges", s.TotalEdges)
	word("afl_banner", harmless(s.Program))
	word("afl_version", "symfuzz")
	word("target_mode", "symfuzz")
	return text.Bytes()
}

// WriteSetup records in fuzzer_setup the command that runs the campaign, quoted for a shell.
func (s *Store) WriteSetup(command string) error {
	return s.write("fuzzer_setup", []byte("# command line:\n"+command+"\n"), false)
}
