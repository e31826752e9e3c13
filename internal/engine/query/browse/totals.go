package browse

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// Totals count the receipts that match a filter.
type Totals struct {
	Count, Quarantined, Opaque int
	// First and Last are the starts of the earliest and the latest.
	First, Last time.Time
	// Uses has each name that they have, the most used first.
	Uses []Use
}

// A Use counts the receipts that have a name.
type Use struct {
	Name
	Count, Quarantined int
	// Opaque counts, for a tool, the runs in which it did not show what it read.
	Opaque      int
	First, Last time.Time
}

// A tally is a [Use] while it is counted.
type tally struct {
	count, quarantined int
	first, last        int64
}

func (t *tally) add(other tally) {
	if t.count == 0 {
		t.first, t.last = other.first, other.last
	}
	t.count += other.count
	t.quarantined += other.quarantined
	t.first, t.last = min(t.first, other.first), max(t.last, other.last)
}

func moment(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// Totals counts the receipts that match.
func (s *Service) Totals(ctx context.Context, f Filter) (*Totals, error) {
	totals := new(Totals)
	return totals, s.scan(ctx, f, func(q *selection) error {
		byProfile := make([]tally, len(q.profiles.all))
		for i := range q.rows {
			if r := &q.rows[i]; q.matches(i) {
				byProfile[r.profile].add(tally{1, int(flag(r.quarantined)), r.started, r.started})
			}
		}
		var all tally
		byName := make([]tally, len(q.profiles.names))
		for i, t := range byProfile {
			if t.count == 0 {
				continue
			}
			all.add(t)
			totals.Opaque += t.count * int(flag(q.profiles.all[i].opaque))
			for _, number := range q.profiles.all[i].names {
				byName[number].add(t)
			}
		}
		if all.count > 0 {
			totals.Count, totals.Quarantined, totals.First, totals.Last = all.count, all.quarantined, moment(all.first), moment(all.last)
		}
		totals.Uses = q.uses(byName)
		return nil
	})
}

func (c *census) uses(byName []tally) (uses []Use) {
	for i, t := range byName {
		if t.count == 0 {
			continue
		}
		use := Use{Name: c.profiles.names[i], Count: t.count, Quarantined: t.quarantined, First: moment(t.first), Last: moment(t.last)}
		if number, found := c.profiles.byName[Name{Kind: OpaqueTool, Name: use.Name.Name}]; found && use.Kind == Tool {
			use.Opaque = byName[number].count
		}
		uses = append(uses, use)
	}
	slices.SortFunc(uses, func(a, b Use) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name.Name, b.Name.Name), cmp.Compare(a.Asset, b.Asset))
	})
	return uses
}

// Of returns the uses of one kind.
func (t *Totals) Of(kind string) []Use {
	return slices.DeleteFunc(slices.Clone(t.Uses), func(use Use) bool { return use.Kind != kind })
}

var useOrders = map[string]order[*Use]{
	"":           func(a, b *Use) int { return b.Count - a.Count },
	"name":       func(a, b *Use) int { return cmp.Compare(a.Short(), b.Short()) },
	"newest":     func(a, b *Use) int { return b.Last.Compare(a.Last) },
	"quarantine": func(a, b *Use) int { return b.Quarantined - a.Quarantined },
	"opaque":     func(a, b *Use) int { return b.Opaque - a.Opaque },
}

// Page returns a page of the uses of one kind, or of all [Kinds], that have some text in
// their names. The orders are name, newest, quarantine and opaque.
func (t *Totals) Page(kind, text string, p Paging) ([]Use, Window, error) {
	part := fold(text)
	return pageOf(t.Uses, p, useOrders, func(use *Use) string { return use.Kind + ":" + use.Name.Name }, func(use *Use) bool {
		return (use.Kind == kind || kind == "" && slices.Contains(Kinds, use.Kind)) && (text == "" || holds(fold(use.Short()), part))
	})
}

// Activity counts decisions over time.
type Activity struct {
	Period
	Step time.Duration
	// ByStanding has a series for each of [Standings], and then one with no name for the
	// decisions that are not yet judged. ByAgent has the busiest agents, and then the others.
	ByStanding, ByAgent []Series
}

// A Series has a count for each step of an [Activity].
type Series struct {
	Name   string
	Total  int
	Counts []int
	// Others is set if it stands for all that have no series of their own.
	Others bool
}

func (s *Series) add(step, n int) {
	s.Total += n
	s.Counts[step] += n
}

const (
	day = 24 * time.Hour
	// maxSteps and maxAgents keep a chart legible.
	maxSteps, maxAgents = 62, 5
)

// Activity counts the decisions that match in whole hours or days, which cover the
// filter's period. That must have both ends.
func (s *Service) Activity(ctx context.Context, f Filter) (*Activity, error) {
	f.Kind = Decision
	a := &Activity{Step: time.Hour}
	// A Duration cannot hold the centuries that a wrong clock can put between two runs.
	if hours := (f.Until.Unix() - f.From.Unix()) / 3600; hours > 48 {
		a.Step = day * time.Duration(min(hours/24/maxSteps+1, 100_000))
	}
	a.From = f.From.UTC().Truncate(min(a.Step, day))
	from, step := a.From.UnixMicro(), a.Step.Microseconds()
	steps := int(max(f.Until.UnixMicro()-1-from, 0)/step) + 1
	a.Until = moment(from + int64(steps)*step)
	series := func(name string) Series { return Series{Name: name, Counts: make([]int, steps)} }
	for _, standing := range append(slices.Clone(Standings), "") {
		a.ByStanding = append(a.ByStanding, series(standing))
	}
	byAgent := map[string]*Series{}
	err := s.scan(ctx, f, func(q *selection) error {
		byProfile := make([]*Series, len(q.profiles.all))
		for i := range q.rows {
			if !q.matches(i) {
				continue
			}
			r := &q.rows[i]
			if byProfile[r.profile] == nil {
				agent := q.profiles.all[r.profile].agent
				if byAgent[agent] == nil {
					byAgent[agent] = new(series(agent))
				}
				byProfile[r.profile] = byAgent[agent]
			}
			at := int((r.started - from) / step)
			byProfile[r.profile].add(at, 1)
			a.ByStanding[min(int(r.standing-1), len(Standings))].add(at, 1)
		}
		return nil
	})
	others := series("")
	others.Others = true
	for _, agent := range slices.SortedFunc(maps.Values(byAgent), func(a, b *Series) int { return cmp.Or(b.Total-a.Total, cmp.Compare(a.Name, b.Name)) }) {
		if len(a.ByAgent) < maxAgents && agent.Name != "" {
			a.ByAgent = append(a.ByAgent, *agent)
			continue
		}
		for at, n := range agent.Counts {
			others.add(at, n)
		}
	}
	a.ByAgent = append(a.ByAgent, others)
	return a, err
}

// StepAt returns the period of a step.
func (a *Activity) StepAt(i int) Period {
	from := a.From.UnixMicro() + int64(i)*a.Step.Microseconds()
	return Period{moment(from), moment(from + a.Step.Microseconds())}
}
