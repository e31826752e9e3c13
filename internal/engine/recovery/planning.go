package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Request asks for one of the three ways out.
type Request struct {
	// Target is the id of a run's receipt or of a campaign.
	Target string

	// Accept is the reason for accepting.
	Accept string
	// Link is the successor's id. With its Spans, the two can be compared.
	Link   string
	Spans  []ptrace.Traces
	Replay *Replay
}

// Plan adds the steps for a request to a file, and returns notes on the runs of
// a campaign that it leaves out. It changes nothing.
func (x *Executor) Plan(ctx context.Context, f *plan.File, request Request) (notes []string, err error) {
	f.Plan.Kind = Kind
	ids, campaign, err := x.targets(ctx, request.Target)
	if err != nil {
		return nil, err
	}
	if campaign != "" && request.Link != "" && len(ids) > 1 {
		return nil, errors.New("one successor cannot stand in for a campaign's many runs; link each receipt by its own id")
	}
	var replay *replayPlanner
	if request.Replay != nil {
		if replay, err = newReplayPlanner(ctx, request.Replay, len(ids) > 1); err != nil {
			return nil, err
		}
	}
	var first error
	for _, id := range ids {
		step, err := x.planStep(ctx, f, id, campaign, request, replay)
		switch {
		case isRefusal(err):
			notes = append(notes, fmt.Sprintf("Left out %s: %v", id, err))
			first = cmp.Or(first, err)
		case err != nil:
			return nil, err
		default:
			f.Plan.Steps = append(f.Plan.Steps, step)
		}
	}
	if len(f.Plan.Steps) == 0 {
		return nil, first
	}
	return notes, nil
}

// targets returns a run, or a campaign's id and the runs that it holds.
func (x *Executor) targets(ctx context.Context, target string) (ids []string, campaign string, err error) {
	l := x.Sealer.Ledger
	found, err := impact.Find(ctx, l, target)
	if errors.Is(err, impact.ErrNotFound) && !strings.HasPrefix(target, "campaign:") {
		record, err := l.Find(ctx, target)
		if errors.Is(err, ledger.ErrNotFound) {
			return nil, "", fmt.Errorf("no receipt or campaign has the id %s; see counterfoil campaigns", target)
		} else if err != nil {
			return nil, "", err
		}
		return []string{record.ID}, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	err = impact.Findings(ctx, l, found.ID, false, func(f impact.Finding) error {
		if f.Quarantined {
			ids = append(ids, f.Receipt)
		}
		return nil
	})
	if err != nil || len(ids) > 0 {
		return ids, found.ID, err
	}
	return nil, "", plan.Refusef("not-quarantined", "%s holds no run in quarantine", found.ID)
}

func (x *Executor) planStep(ctx context.Context, f *plan.File, id, campaign string, request Request, replay *replayPlanner) (step plan.Step, err error) {
	old, err := x.find(ctx, id)
	if err != nil {
		return step, err
	}
	p := params{Campaigns: old.quarantinedBy()}
	if len(p.Campaigns) == 0 || campaign != "" && !slices.Contains(p.Campaigns, campaign) {
		return step, plan.Refusef("not-quarantined", "%s is %s and not in quarantine, so there is nothing to recover", id, old.standing.State)
	}
	step.Subject = id
	switch {
	case replay != nil:
		step.Action = actionReplay
		p.Replay, step.Hazards, err = replay.plan(f, x.Key, old.Receipt)
	case request.Link != "":
		step.Action = actionLink
		p.Successor, p.Comparison, err = x.planLink(ctx, old, request)
	default:
		step.Action = actionAccept
		p.Reason = f.Hold(x.Key, request.Accept)
		if campaign != "" {
			p.Campaigns = []string{campaign}
		}
	}
	step.Params = plan.Canonical(p)
	return step, err
}

func (x *Executor) planLink(ctx context.Context, old *run, request Request) (string, *comparison, error) {
	next, err := x.find(ctx, request.Link)
	if err != nil {
		return "", nil, err
	}
	if err := old.canSucceed(next); err != nil {
		return "", nil, err
	}
	return next.ID(), x.compare(old.Receipt, next.Receipt, request.Spans), nil
}
