// Package status answers whether a run has a receipt yet, which one stands, and
// what has changed under it. The CLI and the HTTP API give its answers as they are.
package status

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/label"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The values of Answer.Status.
const (
	Sealed   = "sealed"
	Pending  = "pending"
	Refused  = "refused"
	NotFound = "not-found"
	Waiting  = ingest.Waiting
	SetAside = ingest.SetAside
	Skipped  = ingest.Skipped
)

// A Query names a run in exactly one way.
type Query struct {
	// ID may be shortened, and Trace is in hex or is a traceparent header.
	ID, Trace, Ref string
}

// A QueryError says that a query is not well formed.
type QueryError struct{ error }

// An Answer is the state of what a query names.
type Answer struct {
	Status string `json:"status"`
	// Receipt is the id of the latest of Receipts, which are those that stand.
	Receipt  string    `json:"receipt,omitempty"`
	Receipts []Summary `json:"receipts"`
	// MorePending is set if spans have come that these receipts may not cover.
	MorePending bool      `json:"more_pending,omitempty"`
	Refusals    []Refusal `json:"refusals,omitempty"`
	// Notices say why traces are waiting, set aside or skipped.
	Notices []Notice `json:"notices,omitempty"`
	// State is the worst among the runs in Receipts, and Findings say why.
	State       materiality.State `json:"state,omitempty"`
	Quarantined bool              `json:"quarantined"`
	Findings    []impact.Finding  `json:"findings"`
	Changes     Changes           `json:"changes"`
	// Accepted is set if there are findings against the runs and all are accepted.
	Accepted bool `json:"accepted,omitempty"`
}

// A Notice says why a trace lacks a receipt.
type Notice struct {
	TraceID string `json:"trace_id"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
}

// A Summary describes a receipt by its header and its place in the ledger.
type Summary struct {
	ID    string `json:"id"`
	Kind  string `json:"kind"`
	Agent string `json:"agent"`
	// Label is the application's display text for a run. It is content, and in no receipt.
	Label    string    `json:"label,omitempty"`
	Status   string    `json:"status,omitempty"`
	TraceID  string    `json:"trace_id,omitempty"`
	SpanID   string    `json:"span_id,omitempty"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended"`
	Gaps     []string  `json:"gaps"`
	Amends   []string  `json:"amends,omitempty"`
	Position int64     `json:"position"`
	Token    string    `json:"token,omitempty"`
	// Successor is the run that a recovery has put in this one's place.
	Successor string `json:"successor,omitempty"`
	// AmendedBy is only ever set in a listing: an answer follows amendments.
	AmendedBy []string `json:"amended_by,omitempty"`
	// State is set for a run in an answer, and in a listing of one state.
	State materiality.State `json:"state,omitempty"`
}

// A Refusal says why a run has no receipt.
type Refusal struct {
	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	Reason  string `json:"reason"`
}

// Summarize describes records, with the receipts that amend them.
func Summarize(ctx context.Context, l *ledger.Ledger, records []*ledger.Record) ([]Summary, error) {
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	amendedBy, err := l.AmendedBy(ctx, ids...)
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, len(records))
	for i, record := range records {
		parsed, err := record.Parse()
		if err != nil {
			return nil, err
		}
		h := parsed.Header()
		summaries[i] = Summary{
			ID: record.ID, Kind: h.Kind, Agent: h.Agent, Status: h.Status, TraceID: h.TraceID, SpanID: h.SpanID,
			Started: h.Started, Ended: h.Ended, Gaps: append([]string{}, h.Gaps...), Amends: h.Amends,
			Position: record.Seq, Token: record.Token, AmendedBy: amendedBy[record.ID],
		}
		if h.Kind == dbom.KindVerdict {
			verdict := statement.ReadVerdict(h)
			summaries[i].Agent, summaries[i].Status = verdict.Actor, verdict.Verdict
		}
	}
	return summaries, nil
}

// ParseTraceID reads a trace id as hex, as a UUID or from a traceparent header.
func ParseTraceID(text string) (ledger.TraceID, error) {
	digits := strings.TrimPrefix(strings.TrimSpace(text), "0x")
	if parts := strings.Split(digits, "-"); len(parts) == 4 {
		digits = parts[1]
	}
	raw, err := hex.DecodeString(strings.ReplaceAll(digits, "-", ""))
	if err != nil || len(raw) != len(ledger.TraceID{}) {
		return ledger.TraceID{}, QueryError{errors.New("a trace id has 32 hex digits")}
	}
	return ledger.TraceID(raw), nil
}

// maxReceipts bounds an answer, for a key that an application uses many times.
const maxReceipts = 1000

// Look answers a query. The key is needed for a Ref, and without it there are no labels.
func Look(ctx context.Context, l *ledger.Ledger, key *dbom.CommitmentKey, q Query) (*Answer, error) {
	answer, err := look(ctx, l, key, q)
	if err != nil {
		return nil, err
	}
	return answer, AddLabels(ctx, l, key, answer.Receipts, func(s *Summary) (string, *string) { return s.ID, &s.Label })
}

// AddLabels gives values the labels of their runs, unless the key is nil. For a value,
// at returns the id of its receipt and the place for the label.
func AddLabels[T any](ctx context.Context, l *ledger.Ledger, key *dbom.CommitmentKey, values []T, at func(*T) (string, *string)) error {
	if key == nil {
		return nil
	}
	ids := make([]string, len(values))
	for i := range values {
		ids[i], _ = at(&values[i])
	}
	labels, err := label.Read(l.Read(ctx), key, ids)
	for i := range values {
		id, text := at(&values[i])
		*text = labels[id]
	}
	return err
}

func look(ctx context.Context, l *ledger.Ledger, key *dbom.CommitmentKey, q Query) (*Answer, error) {
	if given := slices.DeleteFunc([]string{q.ID, q.Trace, q.Ref}, func(s string) bool { return s == "" }); len(given) != 1 {
		return nil, QueryError{errors.New("give exactly one of a receipt id, a trace id and a ref")}
	}
	s := search{ctx: ctx, ledger: l, answer: &Answer{Status: NotFound, Receipts: []Summary{}, Findings: []impact.Finding{}}}
	// This comes before the findings, so that they cover all that it claims.
	var err error
	if s.answer.Changes, err = readChanges(ctx, l); err != nil {
		return nil, err
	}
	switch {
	case q.ID != "":
		return s.answer, s.byID(q.ID)
	case q.Ref != "":
		filter := ledger.Filter{Ref: key.Ref(q.Ref)}
		traces, err := ingest.TracesWithRef(ctx, l, filter.Ref)
		if err != nil {
			return nil, err
		}
		return s.answer, s.byFilter(filter, traces...)
	}
	trace, err := ParseTraceID(q.Trace)
	if err != nil {
		return nil, err
	}
	return s.answer, s.byFilter(ledger.Filter{Trace: &trace, Kind: dbom.KindRun}, trace)
}

type search struct {
	ctx    context.Context
	ledger *ledger.Ledger
	answer *Answer
}

func (s *search) byID(id string) error {
	record, err := s.ledger.Find(s.ctx, id)
	if malformed := hashid.Error(""); errors.As(err, &malformed) {
		return QueryError{err}
	}
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := s.follow([]*ledger.Record{record}); err != nil {
		return err
	}
	for _, r := range s.answer.Receipts {
		if trace, err := ParseTraceID(r.TraceID); err == nil && r.Kind == dbom.KindRun {
			_, s.answer.MorePending, err = ingest.Progress(s.ctx, s.ledger, trace)
			return err
		}
	}
	return nil
}

// byFilter looks at what is waiting before what is sealed, so that a run which
// is sealed in between is not missed by both.
func (s *search) byFilter(filter ledger.Filter, traces ...ledger.TraceID) error {
	a := s.answer
	anySeen, anyQueued := false, false
	for _, trace := range traces {
		seen, queued, err := ingest.Progress(s.ctx, s.ledger, trace)
		if err != nil {
			return err
		}
		anySeen, anyQueued = anySeen || seen, anyQueued || queued
		notice, err := ingest.NoticeOf(s.ctx, s.ledger, trace)
		if err != nil {
			return err
		}
		if notice != nil {
			a.Notices = append(a.Notices, Notice{hex.EncodeToString(trace[:]), notice.Status, notice.Reason})
		}
		refusals, err := ingest.Refusals(s.ctx, s.ledger, &trace, maxReceipts)
		if err != nil {
			return err
		}
		for _, r := range refusals {
			a.Refusals = append(a.Refusals, Refusal{fmt.Sprintf("%x", r.Trace), fmt.Sprintf("%x", r.Span), r.Reason})
		}
	}
	var records []*ledger.Record
	filter.Newest, filter.Limit = true, maxReceipts
	for record, err := range s.ledger.Records(s.ctx, filter) {
		if err != nil {
			return err
		}
		records = append(records, record)
	}
	if err := s.follow(records); err != nil {
		return err
	}
	switch {
	case a.Status == Sealed:
		a.MorePending = anyQueued
	case len(a.Refusals) > 0 && !anyQueued:
		a.Status = Refused
	case len(a.Notices) > 0 && (a.Notices[0].Status != Skipped || !anyQueued):
		a.Status = a.Notices[0].Status
	case anySeen:
		a.Status = Pending
	}
	return nil
}

// follow replaces each amended receipt with those that amend it.
func (s *search) follow(records []*ledger.Record) error {
	a, seen := s.answer, map[string]bool{}
	var standing []*ledger.Record
	for len(records) > 0 {
		for _, record := range records {
			seen[record.ID] = true
		}
		summaries, err := Summarize(s.ctx, s.ledger, records)
		if err != nil {
			return err
		}
		var later []string
		for i, summary := range summaries {
			later = append(later, summary.AmendedBy...)
			if summary.AmendedBy == nil {
				a.Receipts = append(a.Receipts, summary)
				standing = append(standing, records[i])
			}
		}
		found, err := s.ledger.Get(s.ctx, slices.DeleteFunc(later, func(id string) bool { return seen[id] })...)
		if err != nil {
			return err
		}
		records = records[:0]
		for _, record := range found {
			records = append(records, record)
		}
	}
	if len(a.Receipts) > 0 {
		slices.SortFunc(a.Receipts, func(x, y Summary) int { return int(x.Position - y.Position) })
		a.Status, a.Receipt = Sealed, a.Receipts[len(a.Receipts)-1].ID
		return s.judge(standing)
	}
	return nil
}
