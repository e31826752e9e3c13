package browse

import (
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

// Decision is a kind for a [Filter]: a run, counted once however often it was amended.
const Decision = "decision"

// Quarantined is a standing for a [Filter].
const Quarantined = "quarantined"

// A Filter selects receipts. Those of its fields that are set must all match.
type Filter struct {
	// Text is anything that [Service.Find] takes, and Label is a part of a label.
	Text, Label string
	Kind        string
	// State is as on the command line, where an accepted run is still stale. Standing is
	// one of [Standings], or [Quarantined].
	State, Standing string
	Names           []Name
	Opaque, Failed  bool
	Period
}

func (f *Filter) check() error {
	kinds := []string{"", Decision, dbom.KindRun, dbom.KindVerdict, dbom.KindCampaign, dbom.KindApproval, dbom.KindOutcome}
	switch {
	case !slices.Contains(kinds, f.Kind):
		return query.BadInput("%.40q is not a kind of receipt; use %s", f.Kind, strings.Join(kinds[1:], ", "))
	case f.State != "" && (code(f.State) == 0 || f.State == query.Accepted):
		return query.BadInput("%.40q is not a state; use stale, at-risk, unknown, superseded or unaffected", f.State)
	case f.Standing != "" && f.Standing != Quarantined && code(f.Standing) == 0:
		return query.BadInput("%.40q is not a standing; use %s or %s", f.Standing, strings.Join(Standings, ", "), Quarantined)
	case !f.From.IsZero() && !f.Until.IsZero() && !f.Until.After(f.From):
		return query.BadInput("the period ends before it starts; swap its dates")
	}
	return nil
}

// A selection is a filter made ready for the rows of a census, which is locked while it is used.
type selection struct {
	*census
	filter          *Filter
	from, until     int64
	state, standing uint8
	text, label     string
	// fits and named say, by profile, whether it passes the filter and has a name with the text in it.
	fits, named []bool
	// exact has the positions of the receipts that the text is a key of.
	exact map[int64]bool
}

// scan calls use with the census locked.
func (s *Service) scan(ctx context.Context, f Filter, use func(*selection) error) error {
	if err := f.check(); err != nil {
		return err
	}
	q := &selection{census: s.census, filter: &f, state: code(f.State), standing: code(f.Standing), text: fold(f.Text), label: fold(f.Label), exact: map[int64]bool{}}
	q.from, q.until = f.micros()
	keyed, err := s.lookUp(ctx, f.Text)
	if err != nil {
		return err
	}
	for _, each := range keyed {
		for _, seq := range each.positions {
			q.exact[seq] = true
		}
	}
	q.mu.RLock()
	defer q.mu.RUnlock()
	q.decideProfiles()
	return use(q)
}

func (q *selection) decideProfiles() {
	f, kind := q.filter, q.filter.Kind
	if kind == Decision {
		kind = dbom.KindRun
	}
	wanted := make([][]bool, len(f.Names))
	for i, name := range f.Names {
		wanted[i] = q.profiles.meant(name)
	}
	holding := q.profiles.holding(q.text)
	if number, isAsset := q.profiles.byName[Name{Kind: Asset, Name: strings.TrimSpace(f.Text)}]; isAsset {
		holding[number] = true
	}
	q.fits, q.named = make([]bool, len(q.profiles.all)), make([]bool, len(q.profiles.all))
	for i := unread + 1; i < len(q.fits); i++ {
		p := &q.profiles.all[i]
		lacks := func(marks []bool) bool { return !p.hasAny(marks) }
		q.fits[i] = (kind == "" || p.kind == kind) && (p.opaque || !f.Opaque) && (p.failed || !f.Failed) && !slices.ContainsFunc(wanted, lacks)
		q.named[i] = f.Text == "" || p.hasAny(holding)
	}
}

func (q *selection) matches(i int) bool {
	r, f := &q.rows[i], q.filter
	switch {
	case !q.fits[r.profile], r.started < q.from, r.started >= q.until, r.amended && f.Kind == Decision:
		return false
	case q.state != 0 && r.state != q.state, q.standing != 0 && r.standing != q.standing, !r.quarantined && f.Standing == Quarantined:
		return false
	case f.Label != "" && !holds(r.label, q.label):
		return false
	}
	return q.named[r.profile] || holds(r.label, q.text) || len(q.exact) > 0 && q.exact[q.base+int64(i)]
}
