package impact

import (
	"cmp"
	"iter"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// webs sorts the runs of a [survey] into those that must be solved together. A web is the
// runs that links join. A table joins nearly all, so it makes no web: its few writers that
// can decide a finding are solved with each web that reads one.
type webs struct {
	runs         []webRun
	gives, takes []webEnd
	writes       []write
	// topics numbers those of the writes, and firstWrites has for each the earliest by a
	// run that used the cause and has not been settled.
	topics      map[usage.Topic]int32
	firstWrites map[int32]write
}

type webRun struct {
	page int32
	// parent leads to the run that stands for the web, whose traits become those of all.
	parent int32
	traits traits
}

type traits uint8

const (
	// readsTable is set for a run that reads what some run writes, and inheritsByTable if
	// it was not affected by what it used itself.
	readsTable traits = 1 << iota
	inheritsByTable
	// changedAnswer is set for a run that makes its followers stale.
	changedAnswer
	crossesPages
	decidesReaders
)

// A webEnd has a short hash of a topic, since two that are taken for one only join two webs.
type webEnd struct {
	topic uint32
	run   int32
}

type write struct {
	run, topic  int32
	at, started int64
}

func (w *webs) add(n *node, page int32) {
	number := int32(len(w.runs))
	run := webRun{page: page, parent: number}
	affected := n.Concerned && n.Direct.State.Affected()
	if n.Superseded != nil && n.Superseded.Answer == linkage.AnswerChanged {
		run.traits |= changedAnswer
	}
	for _, tie := range n.Ties.Takes {
		switch {
		case tie.Link != usage.Written:
			w.takes = append(w.takes, webEnd{uint32(hashOf(tie.Topic)), number})
		case affected:
			run.traits |= readsTable
		default:
			run.traits |= readsTable | inheritsByTable
		}
	}
	for _, tie := range n.Ties.Gives {
		if tie.Link != usage.Written {
			w.gives = append(w.gives, webEnd{uint32(hashOf(tie.Topic)), number})
			continue
		}
		each := write{number, w.number(tie.Topic), tie.At, n.Started.UnixMicro()}
		w.writes = append(w.writes, each)
		first, known := w.firstWrites[each.topic]
		if affected && !n.Replaced() && n.Accepted == nil && (!known || each.started < first.started) {
			w.firstWrites[each.topic] = each
		}
	}
	w.runs = append(w.runs, run)
}

func (w *webs) number(topic usage.Topic) int32 {
	if w.topics == nil {
		w.topics, w.firstWrites = map[usage.Topic]int32{}, map[int32]write{}
	}
	number, known := w.topics[topic]
	if !known {
		number = int32(len(w.topics))
		w.topics[topic] = number
	}
	return number
}

// root returns the run that stands for another's web.
func (w *webs) root(run int32) int32 {
	for w.runs[run].parent != run {
		w.runs[run].parent = w.runs[w.runs[run].parent].parent
		run = w.runs[run].parent
	}
	return run
}

func (w *webs) has(run int32, some traits) bool { return w.runs[w.root(run)].traits&some != 0 }

func (w *webs) unite(a, b int32) {
	a, b = w.root(a), w.root(b)
	first, second := &w.runs[min(a, b)], &w.runs[max(a, b)]
	second.parent = first.parent
	first.traits |= second.traits
	if first.page != second.page {
		first.traits |= crossesPages
	}
}

// join unites the givers and the takers of each topic that has both.
func (w *webs) join() {
	byTopic := func(a, b webEnd) int { return cmp.Compare(a.topic, b.topic) }
	for _, sides := range [][2][]webEnd{{w.gives, w.takes}, {w.takes, w.gives}} {
		ends, others := sides[0], sides[1]
		slices.SortFunc(others, byTopic)
		for _, end := range ends {
			if i, found := slices.BinarySearchFunc(others, end, byTopic); found {
				w.unite(end.run, others[i].run)
			}
		}
	}
	w.gives, w.takes = nil, nil
}

// markWriters marks the webs from which a finding can reach a table's readers. A first write
// hands on the gravest finding by the shortest way, so a later one counts only if it can be stale.
func (w *webs) markWriters(allMayBeStale bool) {
	for _, each := range w.writes {
		first, known := w.firstWrites[each.topic]
		later := known && each.at >= first.at && each.started > first.started
		if !later || allMayBeStale || w.has(each.run, changedAnswer) {
			w.runs[w.root(each.run)].traits |= decidesReaders
		}
	}
}

// runsWith returns the runs of the webs that have any of some traits, web by web.
func (w *webs) runsWith(some traits) (runs []int32) {
	for run := range int32(len(w.runs)) {
		if w.has(run, some) {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs, func(a, b int32) int { return cmp.Compare(w.root(a), w.root(b)) })
	return runs
}

// batches yields about so many runs at a time that must be solved again, in whole webs, with
// the other runs that it takes to solve them.
func (w *webs) batches(size int, followsWrites bool) iter.Seq2[[]int32, []int32] {
	return func(yield func(runs, writers []int32) bool) {
		w.join()
		allMayBeStale := followsWrites && slices.ContainsFunc(w.runs, func(run webRun) bool { return run.traits&changedAnswer != 0 })
		w.markWriters(allMayBeStale)
		writers := w.runsWith(decidesReaders)
		var needsWriters traits
		switch {
		case allMayBeStale && writers != nil:
			needsWriters = readsTable
		case writers != nil:
			needsWriters = inheritsByTable
		}
		// With many writers, small batches would read them over and over.
		size = max(size, len(writers)/2)
		for runs := w.runsWith(crossesPages | needsWriters); len(runs) > 0; {
			end := min(size, len(runs))
			for end < len(runs) && w.root(runs[end]) == w.root(runs[end-1]) {
				end++
			}
			needed := writers
			if !slices.ContainsFunc(runs[:end], func(run int32) bool { return w.has(run, needsWriters) }) {
				needed = nil
			}
			if !yield(runs[:end], needed) {
				return
			}
			runs = runs[end:]
		}
	}
}
