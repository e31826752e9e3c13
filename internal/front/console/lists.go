package console

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
)

// wholeAnswer is how long a download or a form waits for what is still being counted.
const wholeAnswer = 40 * time.Second

func pagingOf(r *http.Request, limit int) browse.Paging {
	return browse.Paging{After: r.Form.Get("after"), Before: r.Form.Get("before"), Sort: r.Form.Get("sort"), Limit: limit}
}

// A preset is a period that ends now.
type preset struct {
	Value, Label string
	length       time.Duration
}

const day = 24 * time.Hour

var presets = []preset{{"1h", "Last hour", time.Hour}, {"24h", "24 hours", day}, {"7d", "7 days", 7 * day}, {"30d", "30 days", 30 * day}}

// minutes is how a browser's field for a date and a time writes one.
const minutes = "2006-01-02T15:04"

// parseMoment reads a time in UTC. No text is the zero time.
func parseMoment(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, minutes, minutes + ":05", time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil || text == "" {
			return t.UTC(), nil
		}
	}
	return time.Time{}, badRequest("Give a date such as 2026-12-01, or a time such as 2026-12-01T09:30.")
}

// periodOf reads the days from and to, the times since and until, and a preset. All of them narrow it.
func periodOf(form url.Values) (p browse.Period, err error) {
	times := map[string]time.Time{}
	for _, name := range []string{"from", "to", "since", "until"} {
		if times[name], err = parseMoment(form.Get(name)); err != nil {
			return p, err
		}
	}
	p = browse.Period{From: later(times["from"], times["since"]), Until: times["until"]}
	if end := times["to"].Add(day); !times["to"].IsZero() && (p.Until.IsZero() || end.Before(p.Until)) {
		p.Until = end
	}
	for _, each := range presets {
		if form.Get("range") == each.Value {
			p.From = later(p.From, time.Now().Add(-each.length))
		}
	}
	return p, nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// count brings the totals up to date for a page, which says so if that takes longer.
func (c *Console) count(ctx context.Context, p *page) (err error) {
	p.Progress, err = c.browse.Count(ctx, browse.Patience)
	if failure := p.Progress.Failure; failure != nil {
		p.Stalled = c.explain("counting", failure).message
	}
	if err != nil {
		return err
	}
	changes, err := c.read.SeenChanges(ctx)
	p.watched = changes.SeenUntil != nil
	return err
}

// countAll is count for an answer that must be whole.
func (c *Console) countAll(ctx context.Context) error {
	progress, err := c.browse.Count(ctx, wholeAnswer)
	switch {
	case err != nil:
		return err
	case progress.Failure != nil:
		return progress.Failure
	case progress.Counting:
		return errStillCounting
	}
	return nil
}

var errStillCounting = &problem{http.StatusServiceUnavailable, "The list is still being counted, so this would leave some of it out. Try again when its page no longer says so."}

// keepForm has a page show what is wrong with the question, beside the form that asked it.
func keepForm(p *page, err error) (*page, error) {
	known := problemOf(err)
	if known == nil {
		return p, err
	}
	p.status, p.Problem = known.status, known.message
	return p, nil
}
