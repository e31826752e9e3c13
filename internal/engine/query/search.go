package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The bounds on one search.
const (
	indexBudget = 10_000
	// readBudget and byteBudget bound the receipts that are parsed. A run with gaps
	// counts as gapCost, since it is also held against the latest campaigns.
	readBudget, gapCost = 300, 3
	byteBudget          = 4 << 20
	// headBytes nearly always hold a header.
	headBytes = 16 << 10
)

var errRowsMissing = errors.New("the index names receipts that the ledger lacks; run counterfoil doctor")

// A Search selects receipts. Those of its fields that are set must all match.
type Search struct {
	// Text is whichever of these the ledger knows it as, in this order: an asset's
	// URN, a trace id, an agent, a table, the start of a receipt's id.
	Text             string
	Kind, Agent, Gap string
	// Asset is what [Service.ResolveAsset] takes.
	Asset string
	// Table matches a name or its ending, in any letter case.
	Table      string
	Trace, Ref string
	// Subject is the id of the person on whose behalf a run was made.
	Subject string
	// Model is in any case, with or without its provider. Prompt is NAME@VERSION, of
	// which either side may be missing. Effect is that of a tool that the run called.
	Model, Prompt, Tool, Effect string
	// Document, Conversation and Column are in clear. Receipts hold their digests.
	Document, Conversation, Column string
	// State is that of a run as it stands.
	State materiality.State
	// From (inclusive) and Until (exclusive) bound the start. With either, results
	// are in order of start and not of arrival.
	From, Until time.Time
	Paging
}

// A Summary is a receipt in a list. Its State is set for a run.
type Summary struct {
	status.Summary
	// Title says in a few words what it records: for a run, the agent.
	Title       string `json:"title"`
	Quarantined bool   `json:"quarantined"`
	// Standing is that of [StandingOf].
	Standing string `json:"-"`
}

// Receipts is a page of them, the newest first.
type Receipts struct {
	Receipts []Summary `json:"receipts"`
	// Matched is what the text was taken for: id, trace, asset, agent or table.
	Matched string `json:"matched,omitempty"`
	Page
}

// Search returns one page of receipts.
func (s *Service) Search(ctx context.Context, q Search) (*Receipts, error) {
	before := ledger.End
	limit, err := q.open(&before.Started, &before.Seq)
	if err != nil {
		return nil, err
	}
	b, err := s.Filter(ctx, q)
	if err != nil {
		return nil, err
	}
	found := &Receipts{Receipts: []Summary{}, Page: Page{ScanComplete: true}}
	if text := strings.TrimSpace(q.Text); text != "" {
		if found.Matched, err = s.interpret(ctx, text, &b); err != nil || found.Matched == "" {
			return found, err
		}
	}
	// One more than the page shows whether another follows.
	b.Limit = limit + 1
	if q.State.Affected() {
		b.Among = impact.RunsFound(q.State)
	}
	if q.State != "" {
		b.Limit = s.bound(readBudget)
	}
	places, floor, err := s.Ledger.Page(ctx, b, before, s.bound(indexBudget))
	if err != nil {
		return nil, err
	}
	if len(places) == b.Limit {
		floor = &places[len(places)-1]
	}
	keep := func(each *Summary) bool { return q.State == "" || each.State == q.State }
	if err := s.fill(ctx, found, places, floor, limit, keep); err != nil {
		return nil, err
	}
	return found, status.AddLabels(ctx, s.Ledger, s.LabelKey(), found.Receipts, func(each *Summary) (string, *string) { return each.ID, &each.Label })
}

// fill reads the receipts at places until the page is full. Floor is where the
// search for them stopped, if short of the end.
func (s *Service) fill(ctx context.Context, found *Receipts, places []ledger.Place, floor *ledger.Place, limit int, keep func(*Summary) bool) error {
	var last ledger.Place
	bytes := s.bound(byteBudget)
	reads := s.bound(readBudget)
	for len(places) > 0 && bytes > 0 && reads > 0 {
		batch := places[:min(len(places), DefaultLimit+1)]
		records, err := s.Ledger.Skim(ctx, positionsOf(batch), headBytes, bytes)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			return errRowsMissing
		}
		summaries, err := s.Summarize(ctx, records)
		if err != nil {
			return err
		}
		for i := range summaries {
			if keep(&summaries[i]) {
				if len(found.Receipts) == limit {
					found.continueAt(last.Started, last.Seq)
					return nil
				}
				found.Receipts = append(found.Receipts, summaries[i])
			}
			at := slices.IndexFunc(places, func(p ledger.Place) bool { return p.Seq == records[i].Seq })
			last, places, bytes = places[at], places[at+1:], bytes-len(records[i].Body)
			reads--
			if len(summaries[i].Gaps) > 0 {
				reads -= gapCost - 1
			}
		}
	}
	if len(places) > 0 {
		floor = &last
	}
	if floor != nil {
		found.continueAt(floor.Started, floor.Seq)
		found.ScanComplete = len(found.Receipts) == limit
	}
	return nil
}

func positionsOf(places []ledger.Place) []int64 {
	seqs := make([]int64, len(places))
	for i, place := range places {
		seqs[i] = place.Seq
	}
	return seqs
}

func checkState(state materiality.State) error {
	if state != "" && !slices.Contains(worstFirst, state) {
		return BadInput("%.40q is not a state; use stale, at-risk, unknown, superseded or unaffected", state)
	}
	return nil
}

// interpret narrows a search by what the text names, and says what that is. It
// returns "" if nothing can match.
func (s *Service) interpret(ctx context.Context, text string, b *ledger.Filter) (string, error) {
	type reading struct {
		name   string
		narrow func(*ledger.Filter) (fits bool)
	}
	set := func(field *string, value string) bool {
		fits := *field == "" || *field == value
		*field = value
		return fits
	}
	asset, _ := splitField(text)
	readings := []reading{{"asset", func(b *ledger.Filter) bool { return urn.Valid(text) && set(&b.Asset, asset) }}}
	if trace, err := status.ParseTraceID(text); err == nil {
		readings = append(readings, reading{"trace", func(b *ledger.Filter) bool {
			fits := b.Trace == nil || *b.Trace == trace
			b.Trace = &trace
			return fits
		}})
	}
	// A name such as "face" is also the start of some id in any large ledger.
	digits, _ := hashid.Parse(text, "")
	byID := reading{"id", func(b *ledger.Filter) bool { b.Digits = digits; return digits != "" }}
	readings = append(readings,
		reading{"agent", func(b *ledger.Filter) bool { return set(&b.Agent, text) }},
		reading{"table", func(b *ledger.Filter) bool { return set(&b.Table, text) }}, byID)
	for _, r := range readings {
		probe := ledger.Filter{Limit: 1}
		if !r.narrow(&probe) {
			continue
		}
		switch places, _, err := s.Ledger.Page(ctx, probe, ledger.End, 1); {
		case err != nil:
			return "", err
		case len(places) == 0:
		case r.narrow(b):
			return r.name, nil
		default:
			return "", nil
		}
	}
	return "", nil
}

// Summarize describes records, of which any but a run may be cut short. It adds no labels.
func (s *Service) Summarize(ctx context.Context, records []*ledger.Record) ([]Summary, error) {
	summaries := make([]Summary, len(records))
	var runs []*ledger.Record
	for i, record := range records {
		header := gjson.GetBytes(record.Body, "header")
		if !gjson.Valid(header.Raw) {
			whole, err := s.Ledger.Find(ctx, record.ID)
			if err != nil {
				return nil, err
			}
			header = gjson.GetBytes(whole.Body, "header")
		}
		summaries[i] = summaryOf(record, header)
		if summaries[i].Kind == dbom.KindRun {
			runs = append(runs, record)
		}
	}
	standings, err := impact.Standings(ctx, s.Ledger, runs)
	if err != nil {
		return nil, err
	}
	var replaced []string
	for id, standing := range standings {
		if standing.State == materiality.Superseded {
			replaced = append(replaced, id)
		}
	}
	amendedBy, err := s.Ledger.AmendedBy(ctx, replaced...)
	for i := range summaries {
		if each := &summaries[i]; standings[each.ID] != nil {
			each.State, each.Quarantined, each.AmendedBy = standings[each.ID].State, standings[each.ID].Quarantined, amendedBy[each.ID]
			each.Standing = StandingOf(standings[each.ID])
		}
	}
	return summaries, err
}

func summaryOf(record *ledger.Record, header gjson.Result) Summary {
	text := func(name string) string { return header.Get(name).Str }
	s := status.Summary{
		ID: record.ID, Kind: text("kind"), Agent: text("agent"), Status: text("status"), TraceID: text("trace_id"), SpanID: text("span_id"),
		Started: header.Get("started").Time(), Ended: header.Get("ended").Time(), Gaps: []string{}, Position: record.Seq, Token: record.Token,
	}
	for _, gap := range header.Get("gaps").Array() {
		s.Gaps = append(s.Gaps, gap.Str)
	}
	for _, id := range header.Get("amends").Array() {
		s.Amends = append(s.Amends, id.Str)
	}
	return Summary{Summary: s, Title: title(&s, header)}
}

func title(s *status.Summary, header gjson.Result) string {
	words := func(texts ...string) string { return strings.Join(strings.Fields(strings.Join(texts, " ")), " ") }
	member := func(name string) string { return header.Get(name).Str }
	switch s.Kind {
	case dbom.KindRun:
		return cmp.Or(s.Agent, "an unnamed agent")
	case dbom.KindCampaign:
		if header.Get("recall").Exists() {
			return words("recall", ShortName(member("asset")))
		}
		return "change to " + ShortName(member("asset"))
	case dbom.KindVerdict:
		return words(member("verdict"), member("operation"))
	case dbom.KindApproval:
		return words(member("decision"), member("approver"))
	}
	return cmp.Or(s.Status, s.Kind)
}

// ShortName gives an asset's name without the rest of its URN. Other text stays.
func ShortName(asset string) string {
	if dataset, ok := urn.ParseDataset(asset); ok {
		return urn.Display(dataset.Name)
	}
	if parsed, err := urn.Parse(asset); err == nil {
		name := parsed.Parts[len(parsed.Parts)-1]
		if len(parsed.Parts) == 3 && slices.Contains(urn.Environments(), name) {
			name = parsed.Parts[1]
		}
		return urn.Display(name)
	}
	return asset
}

// ParseTime reads an RFC 3339 time or a UTC date, given under a name. No text is
// the zero time.
func ParseTime(name, text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil || text == "" {
			return t, nil
		}
	}
	return time.Time{}, BadInput("%s is not a time such as 2026-12-01T09:00:00Z, or a date", name)
}
