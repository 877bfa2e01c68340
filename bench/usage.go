package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const megabyte = 1e6

// processorTime returns what this process, or its reaped children, have used.
func processorTime(who int) time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(who, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// peakMB returns the most memory that an ended process, or any one of its children, had resident.
func peakMB(state *os.ProcessState) float64 {
	return float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / megabyte
}

// residentMB returns the memory that a process and its descendants have resident now.
func residentMB(pid int) float64 {
	var size, pages int
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if _, err := fmt.Sscan(string(statm), &size, &pages); err != nil {
		return 0 // it has ended
	}
	total := float64(pages*os.Getpagesize()) / megabyte
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			id, _ := strconv.Atoi(child)
			total += residentMB(id)
		}
	}
	return total
}

// clock is a fuzzer's time: that since it began, less what the judges took of the core that they share with it.
type clock struct {
	began time.Time
	base  time.Duration // the processor time used before
	marks []mark
}

type mark struct {
	at     time.Time
	stolen time.Duration
}

func ownTime() time.Duration {
	return processorTime(unix.RUSAGE_SELF) + processorTime(unix.RUSAGE_CHILDREN)
}

func newClock(began time.Time) *clock { return &clock{began: began, base: ownTime()} }

// mark notes what the judges have taken so far, and returns it.
func (c *clock) mark() time.Duration {
	c.marks = append(c.marks, mark{time.Now(), ownTime() - c.base})
	return c.marks[len(c.marks)-1].stolen
}

// at returns what the clock showed at a moment.
func (c *clock) at(moment time.Time) time.Duration {
	elapsed := moment.Sub(c.began)
	for i := len(c.marks) - 1; i >= 0; i-- {
		if !c.marks[i].at.After(moment) {
			elapsed -= c.marks[i].stolen
			break
		}
	}
	return max(elapsed, 0)
}
