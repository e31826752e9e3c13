package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyadmin"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// The bounds on an overview.
const (
	maxTallied = 50_000
	maxShown   = 10
)

// An Overview is the state of the ledger at a glance.
type Overview struct {
	Receipts      int64 `json:"receipts"`
	OpenCampaigns int64 `json:"open_campaigns"`
	// Quarantined counts findings, so a run that two campaigns hold counts twice.
	Quarantined int64 `json:"quarantined"`
	// ScanComplete is false if those two counts stopped short.
	ScanComplete bool `json:"scan_complete"`
	// Attention has up to ten of the decisions that the newest open campaigns hold
	// in quarantine, the worst first.
	Attention []impact.Finding `json:"attention"`
	// Campaigns are the latest ten.
	Campaigns []impact.Campaign `json:"campaigns"`
	Changes   status.Changes    `json:"changes"`
	Problems  []Problem         `json:"problems"`
}

// A Problem is something in the machinery that an operator should look at.
type Problem struct {
	// Code is audit, feed, unreadable-events, publication or refused-runs.
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Next is the command that says more.
	Next string `json:"next"`
}

// Overview says what needs attention.
func (s *Service) Overview(ctx context.Context) (o *Overview, err error) {
	o = new(Overview)
	if o.Changes, err = s.SeenChanges(ctx); err != nil {
		return nil, err
	}
	if o.Receipts, err = s.Ledger.Size(ctx); err != nil {
		return nil, err
	}
	if o.OpenCampaigns, o.Quarantined, err = impact.Tally(ctx, s.Ledger, maxTallied); err != nil {
		return nil, err
	}
	latest, err := s.Campaigns(ctx, CampaignSearch{Paging: Paging{Limit: maxShown}})
	if err != nil {
		return nil, err
	}
	o.Campaigns, o.ScanComplete = latest.Campaigns, o.OpenCampaigns < maxTallied
	if o.Attention, err = s.attention(ctx); err != nil {
		return nil, err
	}
	if err := s.labelFindings(ctx, o.Attention); err != nil {
		return nil, err
	}
	o.Problems, err = s.problems(ctx, o.Changes)
	return o, err
}

func (s *Service) attention(ctx context.Context) ([]impact.Finding, error) {
	open, err := s.Campaigns(ctx, CampaignSearch{Open: true, Paging: Paging{Limit: maxShown}})
	if err != nil {
		return nil, err
	}
	var held []impact.Finding
	for i := range open.Campaigns {
		page, err := s.findings(ctx, &open.Campaigns[i], FindingSearch{Quarantined: true, Paging: Paging{Limit: maxShown}}, findingBudget/len(open.Campaigns))
		if err != nil {
			return nil, err
		}
		held = append(held, page.Findings...)
	}
	slices.SortStableFunc(held, func(a, b impact.Finding) int {
		return slices.Index(worstFirst, a.State) - slices.Index(worstFirst, b.State)
	})
	shown := []impact.Finding{}
	for _, f := range held {
		if len(shown) < maxShown && !slices.ContainsFunc(shown, func(other impact.Finding) bool { return other.Receipt == f.Receipt }) {
			shown = append(shown, f)
		}
	}
	return shown, nil
}

func (s *Service) problems(ctx context.Context, changes status.Changes) ([]Problem, error) {
	problems := []Problem{}
	note := func(applies bool, code, next, format string, args ...any) {
		if applies {
			problems = append(problems, Problem{code, fmt.Sprintf(format, args...), "counterfoil " + next})
		}
	}
	last, err := audit.Last(ctx, s.Ledger)
	if err != nil {
		return nil, err
	} else if last != nil {
		note(last.Problems > 0, "audit", "doctor", "The ledger disagrees with its log: %s.", last.First)
	}
	for _, feed := range changes.Feeds {
		note(feed.Failure != "", "feed", "doctor", "The feed %s is failing: %s.", feed.Name, feed.Failure)
	}
	unreadable, err := feed.UnreadableEventCount(ctx, s.Ledger)
	if err != nil {
		return nil, err
	}
	note(unreadable > 0, "unreadable-events", "changes unreadable", "Change events that could not be read: %d.", unreadable)
	refusals, err := ingest.Refusals(ctx, s.Ledger, nil, 1)
	if err != nil {
		return nil, err
	}
	for _, r := range refusals {
		note(time.Since(r.At) < 24*time.Hour, "refused-runs", fmt.Sprintf("status --trace %x", r.Trace), "A run got no receipt: %s.", r.Reason)
	}
	if s.Publisher == nil {
		return problems, nil
	}
	pending, err := s.Publisher.Backlog(ctx, 0)
	note(pending.Failed > 0, "publication", "publish --recheck", "Writes to DataHub that failed for good: %d.", pending.Failed)
	for _, cause := range slices.Compact(pending.Outages) {
		note(true, "publication", "doctor", "Publishing is paused: %s.", cause)
	}
	return problems, err
}

// Trust is whose signature counts, and the head of the log.
type Trust struct {
	MinSignatures int   `json:"min_signatures"`
	RequireLog    bool  `json:"require_log"`
	Keys          []Key `json:"keys"`
	// Policy is trust.json, as an auditor is given it.
	Policy string `json:"policy"`
	// Checkpoint is nil while the log is empty, and Audit until one has run.
	Checkpoint *Checkpoint `json:"checkpoint,omitzero"`
	Audit      *Audit      `json:"audit,omitzero"`
}

// A Key is in the policy, for receipts or for the log. It has no File.
type Key struct {
	keyadmin.Entry
	// InUse is set if this home signs with it.
	InUse bool `json:"in_use"`
}

// A Checkpoint is the signed head of the log.
type Checkpoint struct {
	Origin string `json:"origin"`
	Size   int64  `json:"size"`
	Root   string `json:"root"`
	// Note is its text, and Failure says why the policy does not accept it, if so.
	Note    string `json:"note"`
	Failure string `json:"failure,omitempty"`
}

// An Audit is what the routine checks of the ledger against its log have found.
type Audit struct {
	Finished time.Time `json:"finished"`
	Problems int       `json:"problems"`
	First    string    `json:"first,omitempty"`
}

// Trust reads the policy, and checks the checkpoint under it.
func (s *Service) Trust(ctx context.Context) (*Trust, error) {
	policy, err := s.Files.ReadPolicy()
	if err != nil {
		return nil, err
	}
	text, err := policy.Marshal()
	if err != nil {
		return nil, err
	}
	t := &Trust{MinSignatures: max(policy.MinSignatures, 1), RequireLog: policy.RequireLog, Keys: []Key{}, Policy: string(text)}
	for _, entry := range keyadmin.List(s.Files, policy) {
		key := Key{entry, entry.File != ""}
		key.File = ""
		t.Keys = append(t.Keys, key)
	}
	last, err := audit.Last(ctx, s.Ledger)
	if err != nil {
		return nil, err
	}
	t.Audit = (*Audit)(last)
	signed, err := s.Ledger.Checkpoint(ctx)
	if errors.Is(err, ledger.ErrEmpty) {
		return t, nil
	} else if err != nil {
		return nil, err
	}
	head, _ := receipt.ParseCheckpoint(signed) // Verifying it gives the same error.
	t.Checkpoint = &Checkpoint{Origin: head.Origin, Size: head.Size, Root: fmt.Sprintf("%x", head.Root), Note: string(signed)}
	if _, err := verify.Checkpoint(signed, policy); err != nil {
		t.Checkpoint.Failure = err.Error()
	}
	return t, nil
}
