package console

import (
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// A standingLine is the sentence that opens a decision's page: whether it stands, and then
// why, who settled it and what is waiting. Its Rest can hold ids.
type standingLine struct{ Tone, Lead, Rest string }

func (c *Console) standingOf(ctx context.Context, p *page, v *receiptView) (*standingLine, error) {
	switch v.Standing {
	case string(materiality.Superseded):
		return c.supersededLine(ctx, v)
	case query.Accepted:
		return c.acceptedLine(ctx, v)
	case string(materiality.Unaffected):
		if seen := v.Changes.SeenUntil; seen != nil {
			return &standingLine{"good", "This decision stands", ": no recall touches it, nor any change seen up to " + stamp(*seen)}, nil
		}
		return &standingLine{"plain", "This decision stands as far as is known", ": no campaign has a finding against it, but no change feed has reported, so changes to its data are not known"}, nil
	}
	i := slices.IndexFunc(v.Findings, func(f impact.Finding) bool { return f.AcceptedIn == "" && string(f.State) == v.Standing })
	why := materiality.ItemsWithheld.Meaning()
	if i >= 0 {
		why = v.because(i)
	}
	state := strings.ToLower(words(v.Standing))
	switch {
	case v.Quarantined:
		waiting, err := c.waitingAbout(ctx, p, v.ID)
		return &standingLine{"bad", "This decision does not stand", ": it is " + state + " and in quarantine, because " + why + ", and " + waiting}, err
	case v.Standing == string(materiality.Unknown):
		return &standingLine{"warn", "This decision is in doubt", ": it is not in quarantine, but its state is unknown, because " + why}, nil
	}
	return &standingLine{"bad", "This decision does not stand", ": it is " + state + ", because " + why + ", though that campaign does not put it in quarantine"}, nil
}

// because gives the reason of a finding with its cause, and without the advice that some reasons end in.
func (v *receiptView) because(i int) string {
	f := v.Findings[i]
	reason, _, _ := strings.Cut(f.Reason.Meaning(), ";")
	if f.Reason == materiality.UsedFieldChanged {
		reason += " " + f.Field
	}
	return reason + " (" + v.Causes[i] + ")"
}

func (c *Console) supersededLine(ctx context.Context, v *receiptView) (*standingLine, error) {
	line := &standingLine{Tone: "info", Lead: "This decision no longer stands"}
	if len(v.Successors) == 0 {
		line.Rest = ": a later receipt replaces it"
		return line, nil
	}
	next := v.Successors[0]
	if next.Relation == "amends" {
		return &standingLine{"info", "This receipt was amended", ": more of its spans arrived, and " + next.Receipt + " stands in its place"}, nil
	}
	settled, err := c.settledIn(ctx, next.Outcome)
	line.Rest = ": it was superseded by " + next.Receipt + ", " + settled
	return line, err
}

func (c *Console) acceptedLine(ctx context.Context, v *receiptView) (*standingLine, error) {
	i := slices.IndexFunc(v.Findings, func(f impact.Finding) bool { return f.AcceptedIn != "" })
	if i < 0 {
		return &standingLine{"good", "This decision stands", ": its findings were accepted"}, nil
	}
	f, how := v.Findings[i], "was accepted"
	if f.ReleasedBy != "" {
		how = "was released with the earlier decision " + f.ReleasedBy
	}
	settled, err := c.settledIn(ctx, f.AcceptedIn)
	return &standingLine{"good", "This decision stands", ": it was found " + strings.ToLower(words(f.State)) + ", because " + v.because(i) + ", and " + how + ", " + settled}, err
}

// settledIn says who approved an outcome. It reads receipts alone, since an imported outcome has no plan here.
func (c *Console) settledIn(ctx context.Context, outcome string) (string, error) {
	approvals, err := c.read.Approvals(ctx, outcome)
	if len(approvals) == 0 {
		return "in the outcome " + outcome, err
	}
	var names []string
	for _, a := range approvals {
		names = append(names, a.By)
	}
	return settlement(approvals[0].Approval, names) + " in the outcome " + outcome, err
}

func settlement(a statement.Approval, approvers []string) string {
	return "as " + a.Requester + " asked and " + strings.Join(slices.Compact(approvers), " and ") + " approved"
}

func (c *Console) waitingAbout(ctx context.Context, p *page, id string) (string, error) {
	waiting, err := c.plansAbout(ctx, p, id)
	if p.Pending {
		return "the plans that may settle it are being read", err
	}
	if len(waiting) == 0 {
		return "no plan is waiting to settle it", err
	}
	return "the plan " + waiting[0].ID + " of " + waiting[0].Requester + " would settle it (" + strings.ToLower(waiting[0].Status()) + ")", err
}
