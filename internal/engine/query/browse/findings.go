package browse

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"iter"
	"slices"
	"strconv"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

// An entry is a finding of an assessment's list. It repeats the number of its pattern, since
// a pass over a million findings that lie apart in memory is slow.
type entry struct{ index, pattern int32 }

// The stages of a finding's progress. One that never put its run in quarantine is in none.
const (
	Open       = "open"
	Superseded = string(materiality.Superseded)
)

func progressOf(f *impact.Finding) string {
	switch {
	case f.Quarantined:
		return Open
	case f.AcceptedIn != "":
		return query.Accepted
	case f.State == materiality.Superseded:
		return Superseded
	}
	return ""
}

// A FindingFilter selects findings. Those of its fields that are set must all match.
type FindingFilter struct {
	// Used is the asset that the run read, and Text a part of its label or the start of its id.
	State, Agent, Used, Text string
	// Progress is open, accepted or superseded, and Step is a [query.Node.Step] in decimal.
	Progress, Step string
	Irreversible   bool
}

func (f *FindingFilter) check() error {
	if !slices.Contains([]string{"", Open, query.Accepted, Superseded}, f.Progress) {
		return query.BadInput("%.40q is not a stage of progress; use open, accepted or superseded", f.Progress)
	}
	return (&Filter{State: f.State}).check()
}

// fits leaves the state and the text aside.
func (f *FindingFilter) fits(p *impact.Finding) bool {
	switch {
	case f.Agent != "" && p.Agent != f.Agent, f.Used != "" && query.UsedAsset(p) != f.Used, f.Irreversible && p.Irreversible == nil:
		return false
	case f.Progress != "" && progressOf(p) != f.Progress, f.Step != "" && strconv.Itoa(query.StepOf(p)) != f.Step:
		return false
	}
	return true
}

// byPattern returns something of each pattern of a list.
func byPattern[T any](list *impact.FindingList, of func(*impact.Finding) T) []T {
	values := make([]T, len(list.Patterns()))
	for i, pattern := range list.Patterns() {
		values[i] = of(pattern)
	}
	return values
}

// label returns an entry's, folded.
func (a *Assessment) label(e entry) string {
	if a.labels == nil {
		return ""
	}
	return a.labels[e.index]
}

func (a *Assessment) started(x, y entry) int {
	return a.list.Started(int(x.index)).Compare(a.list.Started(int(y.index)))
}

// sortByUrgency puts first what is still open, then what cannot be undone, the worst and the newest.
func (a *Assessment) sortByUrgency() {
	ranks := byPattern(&a.list, func(p *impact.Finding) int {
		settled, harmless := flag(p.AcceptedIn != "" || p.State == materiality.Superseded), flag(p.Irreversible == nil)
		return int(2*settled+harmless)<<8 + int(code(string(p.State)))
	})
	slices.SortFunc(a.entries, func(x, y entry) int {
		if order := cmp.Or(ranks[x.pattern]-ranks[y.pattern], a.started(y, x)); order != 0 {
			return order
		}
		return bytes.Compare(a.list.Digest(int(x.index))[:], a.list.Digest(int(y.index))[:])
	})
}

func (a *Assessment) orders() map[string]order[int] {
	entries, patterns := a.entries, a.list.Patterns()
	return map[string]order[int]{
		"":       func(_, _ int) int { return 0 },
		"newest": func(i, j int) int { return a.started(entries[j], entries[i]) },
		"oldest": func(i, j int) int { return a.started(entries[i], entries[j]) },
		"agent": func(i, j int) int {
			return emptyLast(patterns[entries[i].pattern].Agent, patterns[entries[j].pattern].Agent)
		},
		"label": func(i, j int) int { return emptyLast(a.label(entries[i]), a.label(entries[j])) },
	}
}

// cursorBytes is how much of a receipt's id makes a cursor.
const cursorBytes = 6

func (a *Assessment) cursorOf(i int) string {
	return hex.EncodeToString(a.list.Digest(int(a.entries[i].index))[:cursorBytes])
}

func (a *Assessment) indexOf(cursor string) int {
	start, err := hex.DecodeString(cursor)
	if err != nil || len(start) != cursorBytes {
		return -1
	}
	for index := range a.list.Len() {
		if bytes.HasPrefix(a.list.Digest(index)[:], start) {
			return slices.IndexFunc(a.entries, func(e entry) bool { return int(e.index) == index })
		}
	}
	return -1
}

// withText marks the findings that have a text, by their indexes. It returns nil for no text.
func (a *Assessment) withText(text string) []bool {
	if text == "" {
		return nil
	}
	marks, part, digits := make([]bool, a.list.Len()), fold(text), []byte(IDDigits(text))
	spelled := make([]byte, 0, 64)
	for i := range marks {
		spelled = hex.AppendEncode(spelled[:0], a.list.Digest(i)[:(len(digits)+1)/2])
		marks[i] = holds(a.label(entry{index: int32(i)}), part) || len(digits) > 0 && bytes.HasPrefix(spelled, digits)
	}
	return marks
}

// Findings is a page of them.
type Findings struct {
	Findings []impact.Finding
	Window
	// Quarantined counts those of all pages that are in quarantine.
	Quarantined int
	// InState counts, by state and under "" in all, those that pass the other filters.
	InState map[string]int
}

// Findings returns a page of those that match, the most urgent first. The other orders are
// newest, oldest, agent and label.
func (a *Assessment) Findings(f FindingFilter, p Paging) (*Findings, error) {
	found, each, err := a.find(f, p)
	if err != nil {
		return nil, err
	}
	found.Findings = slices.Collect(each)
	return found, nil
}

// Each returns all the findings that match, in one of those orders. It makes them one at a time.
func (a *Assessment) Each(f FindingFilter, sort string) (iter.Seq[impact.Finding], error) {
	_, each, err := a.find(f, Paging{Sort: sort, Limit: Everything})
	return each, err
}

func (a *Assessment) find(f FindingFilter, p Paging) (*Findings, iter.Seq[impact.Finding], error) {
	compare, err := chooseOrder(p.Sort, a.orders())
	if err := cmp.Or(f.check(), err); err != nil {
		return nil, nil, err
	}
	inState := byPattern(&a.list, func(p *impact.Finding) bool { return f.State == "" || string(p.State) == f.State })
	fits, marks := byPattern(&a.list, f.fits), a.withText(f.Text)
	passes := func(e entry) bool { return fits[e.pattern] && (marks == nil || marks[e.index]) }
	matches := func(i int) bool { return inState[a.entries[i].pattern] && passes(a.entries[i]) }
	picked, window := list{size: len(a.entries), matches: matches, compare: compare, key: a.cursorOf, find: a.indexOf}.page(p)
	found, counts := &Findings{Window: window, InState: map[string]int{}}, make([]int, len(fits))
	for _, e := range a.entries {
		counts[e.pattern] += int(flag(passes(e)))
	}
	for i, pattern := range a.list.Patterns() {
		found.InState[string(pattern.State)] += counts[i]
		found.InState[""] += counts[i]
		found.Quarantined += counts[i] * int(flag(pattern.Quarantined && inState[i]))
	}
	return found, func(yield func(impact.Finding) bool) {
		for _, i := range picked {
			if !yield(a.list.At(int(a.entries[i].index))) {
				return
			}
		}
	}, nil
}
