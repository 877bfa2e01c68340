package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Instance is the state of one fuzzer of a campaign. It holds all that a report needs.
type Instance struct {
	Name    string
	Dir     string // its folder, or "" if that is on another machine
	Running bool
	// Foreign is set for another fuzzer, such as AFL++. Its Summary has only the main figures,
	// and Crashes counts the inputs that it saved, which SymFuzz has not confirmed.
	Foreign bool
	Crashes int
	Summary
}

// ReadInstances reads every instance in an output folder, in order of name. The path may also be
// that of one instance. It changes nothing, so it may be used on a running campaign.
// The notes tell of instances that were passed over.
func ReadInstances(out string) (instances []Instance, notes []string, err error) {
	if instance, err := readInstance(out); !errors.Is(err, fs.ErrNotExist) {
		return []Instance{instance}, nil, err
	}
	folders, err := os.ReadDir(out)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; name the folder that a campaign was given with -o", err)
	}
	var problems []error
	for _, folder := range folders {
		instance, err := readInstance(filepath.Join(out, folder.Name()))
		if err == nil {
			instances = append(instances, instance)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems, notes = append(problems, err), append(notes, err.Error())
		}
	}
	switch {
	case len(instances) > 0:
		return instances, notes, nil
	case len(problems) > 0:
		return nil, nil, errors.Join(problems...)
	}
	return nil, nil, fmt.Errorf("%s holds no campaign; name the folder that one was given with -o", out)
}

// readInstance returns fs.ErrNotExist for anything but a fuzzer's folder.
func readInstance(dir string) (instance Instance, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Instance{}, fs.ErrNotExist
	}
	instance = Instance{Name: filepath.Base(dir), Dir: dir, Running: isLocked(dir)}
	if instance.Summary, err = readSummary(filepath.Join(dir, summaryFile)); !errors.Is(err, fs.ErrNotExist) {
		instance.followRenames()
		return instance, err
	} else if isCampaign(dir) {
		return instance, fmt.Errorf("%s %w", filepath.Join(dir, summaryFile), errLostSummary)
	}
	stats, err := readRegular(filepath.Join(dir, statsFile))
	instance.takeForeignStats(string(stats))
	return instance, err
}

// isLocked reports whether a fuzzer holds a folder's lock. The kernel drops that however the
// process ends, so unlike a process id it cannot be stale.
func isLocked(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	return errors.Is(unix.Flock(int(folder.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// takeForeignStats reads AFL++'s fuzzer_stats. A figure that is missing or damaged reads as zero.
func (i *Instance) takeForeignStats(text string) {
	figures := map[string]uint64{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		whole, _, _ := strings.Cut(strings.TrimSpace(value), ".")
		if n, err := strconv.ParseUint(whole, 10, 63); err == nil {
			figures[strings.TrimSpace(key)] = n
		}
	}
	i.Foreign, i.Crashes = true, int(figures["saved_crashes"])
	i.Elapsed, i.Execs, i.Speed = float64(figures["run_time"]), figures["execs_done"], float64(figures["execs_per_sec"])
	i.Inputs, i.Edges, i.Hangs = int(figures["corpus_count"]), int(figures["edges_found"]), int(figures["saved_hangs"])
}
