package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// The records are in a file in memory: a page of its own, and then a slot for each Recorder.
// Only the pages that inputs have filled take up memory.
const (
	pageSize    = 4096
	finishedAt  = 0
	heartbeatAt = 1

	maxInput = 1 << 20 // a longer one is recorded in part
	slotSize = pageSize + maxInput

	// The fields of a slot.
	lengthAt  = 0
	stateAt   = 4
	blamedAt  = 5
	contentAt = 64
)

// The states of a slot.
const (
	vacant byte = iota
	owned       // holds a worker's latest input
	lent        // holds the input that a shared machine is running
)

// ErrAvoided is what a Recorder says of an input that must not run again.
var ErrAvoided = errors.New("the engine died on such an input earlier")

// Recorder keeps the input that a machine is on where the supervisor can read it afterwards.
// That costs one copy for each run, and no system call. It is for one goroutine at a time.
type Recorder struct {
	slot  []byte
	avoid [][]byte
	ran   *atomic.Bool
	busy  byte // the slot's state once it has an input
}

// Recorder returns one for a worker. Its input stays under suspicion until the next one begins,
// since judging a run and solving from it can go wrong too.
func (e *Engine) Recorder() (*Recorder, error) { return e.newRecorder(owned) }

// SharedRecorder returns one for a machine that workers borrow. Its input is under suspicion only during a run.
func (e *Engine) SharedRecorder() (*Recorder, error) { return e.newRecorder(lent) }

func (e *Engine) newRecorder(busy byte) (*Recorder, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	offset := pageSize + e.slots*slotSize
	if err := e.records.Truncate(offset + slotSize); err != nil {
		return nil, err
	}
	slot, err := unix.Mmap(int(e.records.Fd()), offset, slotSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	e.slots++
	return &Recorder{slot: slot, avoid: e.Avoid, ran: &e.ran, busy: busy}, nil
}

// Begin records the input of a run, or refuses it.
func (r *Recorder) Begin(input []byte) error {
	r.Tick()
	input = input[:min(len(input), maxInput)]
	if contains(r.avoid, input) {
		return ErrAvoided
	}
	r.slot[stateAt] = vacant
	binary.LittleEndian.PutUint32(r.slot[lengthAt:], uint32(copy(r.slot[contentAt:], input)))
	r.slot[stateAt] = r.busy
	return nil
}

// Tick records that the machine is at work.
func (r *Recorder) Tick() {
	if !r.ran.Load() { // a store in every run would have the workers fight over its cache line
		r.ran.Store(true)
	}
}

// End records that the run has ended.
func (r *Recorder) End() {
	if r.busy == lent {
		r.slot[stateAt] = vacant
	}
}

// Guard calls work. If that panics, the other workers' inputs are cleared of suspicion.
func (r *Recorder) Guard(work func()) {
	returned := false
	defer func() {
		if !returned {
			r.slot[blamedAt] = 1
		}
	}()
	work()
	returned = true
}

func contains(inputs [][]byte, input []byte) bool {
	return slices.ContainsFunc(inputs, func(other []byte) bool { return bytes.Equal(other, input) })
}

// readRecords returns whether an engine finished, and else the inputs that it may have died on.
func readRecords(records *os.File) (finished bool, suspects [][]byte, err error) {
	var header [contentAt]byte
	if _, err = records.ReadAt(header[:1], finishedAt); header[0] != 0 {
		return true, nil, nil
	}
	var blamed, unblamed, borrowed [][]byte
	for offset := int64(pageSize); err == nil; offset += slotSize {
		if _, err = records.ReadAt(header[:], offset); err != nil || header[stateAt] == vacant {
			continue
		}
		input := make([]byte, min(binary.LittleEndian.Uint32(header[lengthAt:]), maxInput))
		_, err = records.ReadAt(input, offset+contentAt)
		switch {
		case header[stateAt] == lent:
			borrowed = append(borrowed, input)
		case header[blamedAt] != 0:
			blamed = append(blamed, input)
		default:
			unblamed = append(unblamed, input)
		}
	}
	if !errors.Is(err, io.EOF) {
		return false, nil, err
	}
	if len(blamed) == 0 {
		blamed = unblamed
	}
	for _, input := range append(blamed, borrowed...) {
		if !contains(suspects, input) {
			suspects = append(suspects, input)
		}
	}
	return false, suspects, nil
}
