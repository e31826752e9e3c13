package browse

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// An entry is a finding with its label folded. It repeats what every page counts, since a
// pass over a million findings that lie apart in memory is slow.
type entry struct {
	*impact.Finding
	label string
	state uint8
	held  bool
}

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

// anyState returns the filter's test but for the state.
func (f *FindingFilter) anyState() func(*entry) bool {
	text, digits := fold(f.Text), IDDigits(f.Text)
	return func(e *entry) bool {
		switch {
		case f.Agent != "" && e.Agent != f.Agent, f.Used != "" && query.UsedAsset(e.Finding) != f.Used, f.Irreversible && e.Irreversible == nil:
			return false
		case f.Progress != "" && progressOf(e.Finding) != f.Progress, f.Step != "" && strconv.Itoa(query.StepOf(e.Finding)) != f.Step:
			return false
		}
		return f.Text == "" || holds(e.label, text) || digits != "" && strings.HasPrefix(hashid.Digits(e.Receipt), digits)
	}
}

// mostUrgent puts first what is still open, then what cannot be undone, the worst and the newest.
func mostUrgent(a, b entry) int {
	settled := func(e entry) int { return int(flag(e.AcceptedIn != "" || e.State == materiality.Superseded)) }
	harmless := func(e entry) int { return int(flag(e.Irreversible == nil)) }
	return cmp.Or(settled(a)-settled(b), harmless(a)-harmless(b), cmp.Compare(a.state, b.state), b.Started.Compare(a.Started), cmp.Compare(a.Receipt, b.Receipt))
}

var findingOrders = map[string]order[*entry]{
	"":       func(_, _ *entry) int { return 0 },
	"newest": func(a, b *entry) int { return b.Started.Compare(a.Started) },
	"oldest": func(a, b *entry) int { return a.Started.Compare(b.Started) },
	"agent":  func(a, b *entry) int { return emptyLast(a.Agent, b.Agent) },
	"label":  func(a, b *entry) int { return emptyLast(a.label, b.label) },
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
	if err := f.check(); err != nil {
		return nil, err
	}
	passes, state := f.anyState(), code(f.State)
	matches := func(e *entry) bool { return (state == 0 || e.state == state) && passes(e) }
	entries, window, err := pageOf(a.entries, p, findingOrders, func(e *entry) string { return hashid.Short(e.Receipt) }, matches)
	if err != nil {
		return nil, err
	}
	page := &Findings{Window: window, InState: map[string]int{}}
	for _, e := range entries {
		page.Findings = append(page.Findings, *e.Finding)
	}
	inState := make([]int, len(Standings)+1)
	for i := range a.entries {
		e := &a.entries[i]
		if passes(e) {
			inState[e.state]++
			page.Quarantined += int(flag(e.held && (state == 0 || e.state == state)))
		}
	}
	for i, state := range Standings {
		page.InState[state] = inState[i+1]
		page.InState[""] += inState[i+1]
	}
	return page, nil
}
