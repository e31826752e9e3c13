package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
)

// The plot of a chart, in pixels from its top. Across, it is laid out in per cent.
const plotTop, plotHeight = 20, 120

// A chart is decisions over time, as stacked bars.
type chart struct {
	Name   string
	Bars   []chartBar
	Legend []legendEntry
	// Most is the count at the top of the plot.
	Most int
	// Picks says that its bars choose a window, and do not lead to lists.
	Picks bool
}

type chartBar struct {
	// Slot and SlotWidth span the whole step, and X and Width what is painted.
	Slot, SlotWidth, X, Width, Middle string
	Parts                             []barPart
	// Label is on the axis. A Minor one is left out where there is little room.
	Label         string
	Minor, Chosen bool
	Tip, Link     string
	From, Until   string
}

type barPart struct {
	Y, Height float64
	Class     string
}

type legendEntry struct {
	Label, Class, Link string
	Total              int
}

// A chartSeries is a series with how it is shown.
type chartSeries struct {
	legendEntry
	counts []int
}

// trend is the charts of one period.
type trend struct {
	*browse.Activity
	Standing, Agents *chart
}

// chartPeriod closes the open ends of a period. Without either, it is the two weeks up to
// the latest decision, or with all, the whole of their time.
func chartPeriod(p browse.Period, totals *browse.Totals, all bool) browse.Period {
	now := time.Now().UTC()
	if p.Until.IsZero() && !p.From.IsZero() {
		p.Until = later(now, p.From.Add(time.Hour))
	}
	if p.Until.IsZero() {
		p.Until = cmp.Or(totals.Last, now).Add(time.Microsecond)
		// One run with a fast clock must not push all the others off the chart.
		if !all && p.Until.After(now) && totals.First.Before(now) {
			p.Until = now
		}
	}
	if p.From.IsZero() && all && !totals.First.IsZero() && totals.First.Before(p.Until) {
		p.From = totals.First
	}
	if p.From.IsZero() {
		p.From = p.Until.Add(-time.Microsecond).Truncate(day).Add(-13 * day)
	}
	return p
}

// trendOf charts the decisions that a filter selects. Links gives the same filter as the
// parameters of a list.
func (c *Console) trendOf(ctx context.Context, p *page, form url.Values, f browse.Filter, totals *browse.Totals, links url.Values) (*trend, error) {
	period, err := periodOf(form)
	if err != nil {
		return nil, err
	}
	f.Period = chartPeriod(period, totals, form.Get("range") == "all")
	// Whole steps are counted, so that each bar is the list that it leads to.
	if f.Until.Sub(f.From) > 2*day {
		f.From = f.From.Truncate(day)
	}
	f.From = f.From.Truncate(time.Hour)
	a, err := c.browse.Activity(ctx, f)
	if err != nil {
		return nil, err
	}
	link := func(period browse.Period, name, value string) string {
		query := url.Values{"kind": {browse.Decision}, "since": {period.From.Format(minutes)}, "until": {period.Until.Format(minutes)}}
		maps.Copy(query, links)
		query.Set(name, value)
		return address("/receipts", query)
	}
	var standings, agents []chartSeries
	for _, s := range a.ByStanding {
		look := p.Look(s.Name)
		standings = append(standings, chartSeries{legendEntry{look.Label, "is-" + cmp.Or(look.Key, "uncounted"), link(a.Period, "standing", s.Name), s.Total}, s.Counts})
	}
	for i, s := range a.ByAgent {
		entry := legendEntry{s.Name, fmt.Sprint("series-", i), usePage(browse.Agent, s.Name), s.Total}
		if s.Others {
			entry = legendEntry{Label: "Others", Class: "is-others", Total: s.Total}
		}
		agents = append(agents, chartSeries{entry, s.Counts})
	}
	barLink := func(period browse.Period) string { return link(period, "kind", browse.Decision) }
	return &trend{a, newChart("Decisions over time, by standing", a, standings, barLink), newChart("Decisions over time, by agent", a, agents, barLink)}, nil
}

func newChart(name string, a *browse.Activity, series []chartSeries, link func(browse.Period) string) *chart {
	c := &chart{Name: name}
	totals := make([]int, len(series[0].counts))
	for _, s := range series {
		for i, n := range s.counts {
			totals[i] += n
			c.Most = max(c.Most, totals[i])
		}
		if s.Total > 0 {
			c.Legend = append(c.Legend, s.legendEntry)
		}
	}
	c.Most = roundUp(c.Most)
	slot := 100 / float64(len(totals))
	percent := func(slots float64) string { return fmt.Sprintf("%.2f%%", slots*slot) }
	every := (len(totals) + 13) / 14
	for i, total := range totals {
		step, at := a.StepAt(i), float64(i)
		bar := chartBar{
			Slot: percent(at), SlotWidth: percent(1), X: percent(at + .14), Width: percent(.72), Middle: percent(at + .5),
			Tip: describeStep(step) + ": " + count(total, "decision"), Link: link(step), From: step.From.Format(minutes), Until: step.Until.Format(minutes),
		}
		if i%every == every/2 {
			bar.Label, bar.Minor = axisLabel(step.From, a.Step), i/every%3 != 1 && len(totals) > 5
		}
		bar.stack(series, i, c.Most)
		c.Bars = append(c.Bars, bar)
	}
	return c
}

func (b *chartBar) stack(series []chartSeries, step, most int) {
	// One stale decision among thousands must still be seen.
	const thinnest = 1.5
	y := float64(plotTop + plotHeight)
	for _, s := range series {
		if n := s.counts[step]; n > 0 {
			height := max(float64(n*plotHeight*10/most)/10, thinnest)
			y -= height
			b.Parts = append(b.Parts, barPart{y, height, s.Class})
			b.Tip += fmt.Sprintf("\n%s: %s", s.Label, number(n))
		}
	}
}

// roundUp keeps a number's first digit, and is at least 1.
func roundUp(n int) int {
	unit := 1
	for n > 10*unit {
		unit *= 10
	}
	return max((n+unit-1)/unit*unit, 1)
}

func axisLabel(t time.Time, step time.Duration) string {
	switch {
	case step < day:
		return t.Format("15:04")
	case step == day:
		return t.Format("Mon 2")
	}
	return t.Format("2 Jan")
}

func describeStep(p browse.Period) string {
	if p.Until.Sub(p.From) == time.Hour {
		return p.From.Format("Mon 2 Jan, 15:04")
	}
	return describePeriod(p)
}

// describePeriod names whole days by the first and the last.
func describePeriod(p browse.Period) string {
	const date = "Mon 2 Jan 2006"
	p.From, p.Until = p.From.UTC(), p.Until.UTC()
	wholeDays := p.From.Equal(p.From.Truncate(day)) && p.Until.Equal(p.Until.Truncate(day))
	switch {
	case p.From.IsZero() && p.Until.IsZero():
		return "at any time"
	case p.From.IsZero():
		return "until " + p.Until.Format(date+", 15:04")
	case p.Until.IsZero():
		return "since " + p.From.Format(date+", 15:04")
	case wholeDays && p.Until.Sub(p.From) == day:
		return p.From.Format(date)
	case wholeDays:
		return p.From.Format(date) + " to " + p.Until.Add(-day).Format(date)
	}
	return p.From.Format(date+", 15:04") + " to " + p.Until.Format(date+", 15:04")
}
