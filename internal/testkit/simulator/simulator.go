// Package simulator builds worlds in which it is known which decisions rest on a fault.
//
// A world is two weeks of agents, tables and rebuilds, with one planted fault for
// each cause of a recall. The simulator plays them in order of time, and passes
// taint along wherever a value moves. It knows nothing of Counterfoil's rules and
// imports none of its code: all that it hands over is traces, a catalog and events.
//
// Some traces are damaged, but only in ways that leave a sign. Nothing can find
// a run that vanished whole and that no later run mentions.
package simulator

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	day  = 24 * time.Hour
	days = 14
)

// epoch is when every world starts. Times in a world are durations since then.
var epoch = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// A World is the same for the same seed and size.
type World struct {
	Runs   []*Run
	Faults []Fault

	random *rand.Rand
	assets []*asset
	builds []build
	// serial numbers the ids of traces, spans, calls and conversations.
	serial uint64
	// customers each have a memory store and a ticket.
	customers int
	// badDecision and badRef are the runs that are wrong in themselves, and
	// example is one that had the bad instructions.
	badDecision, badRef, example *Run
}

// New builds a world of the given number of runs, which should be at least 500.
func New(seed uint64, runs int) *World {
	w := &World{random: rand.New(rand.NewPCG(seed, 0)), customers: runs / 40}
	w.makeAssets()
	for len(w.Runs) < runs {
		w.makeEpisode(runs - len(w.Runs))
	}
	w.plantFaults()
	w.play()
	return w
}

// play lets every build and step happen, in order of time.
func (w *World) play() {
	type event struct {
		at     time.Duration
		happen func()
	}
	var events []event
	for _, b := range w.builds {
		events = append(events, event{b.at, func() { b.table.build(b.at) }})
	}
	records := map[record]taint{}
	for _, run := range w.Runs {
		events = append(events, event{run.start, run.inherit})
		for _, s := range run.steps {
			events = append(events, event{s.at, func() { run.take(s, records) }})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return int(a.at/time.Millisecond - b.at/time.Millisecond) })
	for _, e := range events {
		e.happen()
	}
}

func (w *World) next() uint64 {
	w.serial++
	return w.serial
}

func (w *World) chance(p float64) bool { return w.random.Float64() < p }

// between returns a whole number of seconds.
func (w *World) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(w.random.Int64N(int64(most-least)))).Truncate(time.Second)
}

func pick[T any](w *World, from ...T) T { return from[w.random.IntN(len(from))] }
