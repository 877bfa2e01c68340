package fuzz

import (
	"math/bits"
	"time"

	"symfuzz/internal/finding"
)

const (
	// gaugeDelay is the work after which margins are measured. Most targets that are reached fall sooner.
	gaugeDelay = 500 * time.Millisecond
	// Measuring gets one part in gaugeShare of the work, and takes about gaugeSlowdown times a plain run.
	gaugeShare, gaugeSlowdown = 12, 3
)

func (e *entry) margin(target int) finding.Margin {
	if e.margins == nil {
		return finding.Margin{Bytes: finding.NoMargin}
	}
	return e.margins[target]
}

// shareByContext is shareOut with an equal chance for each way of calling the target's site, however few entries show it.
func (c *Corpus) shareByContext(share float64, among []int, target int) {
	sizes := map[uint64]float64{}
	for _, i := range among {
		sizes[c.entries[i].margin(target).Context]++
	}
	c.shareOut(share, among, func(e *entry) float64 { return e.weight() / sizes[e.margin(target).Context] })
}

// marginClass sorts margins into classes that are a quarter of a power of two wide, the narrowest margin first.
func (e *entry) marginClass(target int) int {
	margin := e.margin(target).Bytes
	shift := max(bits.Len64(margin)-3, 0)
	return 4*shift + int(margin>>shift)
}

// gauge measures how near to an object's edge the entries that reach a target come there. Once every
// input reaches a site, distance says nothing more, and this is what tells the promising ones apart.
func (f *Fuzzer) gauge() {
	for f.corpus.Margins != nil && f.work > gaugeDelay && f.gauging < f.work/gaugeShare {
		e, input := f.corpus.nextToGauge()
		if e == nil {
			return
		}
		f.corpus.setMargins(e, f.corpus.Margins(input))
		f.gauging += gaugeSlowdown * e.cost
		f.work += gaugeSlowdown * e.cost
	}
}

func (c *Corpus) nextToGauge() (*entry, []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.gauged < len(c.entries) {
		e := c.entries[c.gauged]
		c.gauged++
		for target, stage := range e.stages {
			if stage >= len(c.Targets[target].Sites) && !c.retired[target].Load() {
				return e, e.data
			}
		}
	}
	return nil, nil
}

func (c *Corpus) setMargins(e *entry, margins []finding.Margin) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.margins, c.lottery.stale = margins, true
}
