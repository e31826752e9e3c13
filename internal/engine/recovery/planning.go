package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// pageSize is how many runs are held in memory while a plan is made.
const pageSize = 1000

// A Request asks for one of the three ways out.
type Request struct {
	// Target is the id of a run's receipt or of a campaign.
	Target string
	// Only and State, if set, narrow a campaign's runs to those that match.
	Only  *ledger.Filter
	State materiality.State
	// Runs, unless nil, are the whole ids of the only ones to take. The campaign must hold them all.
	Runs []string

	// Accept is the reason for accepting.
	Accept string
	// Link is the successor's id. LinkByRef finds one for each run instead. With the
	// successors' Spans, the runs can be compared.
	Link      string
	LinkByRef bool
	Spans     []ptrace.Traces
	Replay    *Replay
}

// A planner makes the steps of one request.
type planner struct {
	Request
	file *plan.File
	key  *dbom.CommitmentKey
	// campaign is empty if the target is a run.
	campaign string
	// At most one of these is set.
	replay *replayPlanner
	linker *linker
}

// Plan adds the steps for a request to a file, and returns notes on the runs of
// a campaign that it leaves out. It changes nothing.
func (x *Executor) Plan(ctx context.Context, f *plan.File, request Request) (notes []string, err error) {
	f.Plan.Kind = Kind
	ids, campaign, err := x.targets(ctx, request)
	if err != nil {
		return nil, err
	}
	p := &planner{Request: request, file: f, key: x.Key, campaign: campaign}
	switch {
	case request.Link != "" && len(ids) > 1:
		return nil, errors.New("one successor cannot stand in for a campaign's many runs; use --link-by ref, or link each receipt by its own id")
	case request.Replay != nil:
		if p.replay, err = newReplayPlanner(ctx, request.Replay, len(ids) > 1); err != nil {
			return nil, err
		}
	case request.Link != "" || request.LinkByRef:
		p.linker = x.newLinker(request)
	}
	var first error
	for page := range slices.Chunk(ids, pageSize) {
		runs, err := x.findAll(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, id := range page {
			step, err := p.step(ctx, runs[id])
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
	}
	if len(f.Plan.Steps) == 0 {
		return nil, first
	}
	return notes, nil
}

// targets returns a run, or a campaign's id and the runs that it holds.
func (x *Executor) targets(ctx context.Context, request Request) (ids []string, campaign string, err error) {
	l := x.Sealer.Ledger
	found, err := impact.Find(ctx, l, request.Target)
	if errors.Is(err, impact.ErrNotFound) && !strings.HasPrefix(request.Target, "campaign:") {
		id, err := x.oneTarget(ctx, request)
		return []string{id}, "", err
	}
	if err != nil {
		return nil, "", err
	}
	held := 0
	err = impact.Findings(ctx, l, found.ID, false, func(f impact.Finding) error {
		if !f.Quarantined {
			return nil
		}
		held++
		if request.State == "" || f.State == request.State {
			ids = append(ids, f.Receipt)
		}
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	if held == 0 {
		return nil, "", plan.Refusef("not-quarantined", "%s holds no run in quarantine", found.ID)
	}
	if ids, err = selected(ids, request.Runs); err != nil {
		return nil, "", err
	}
	if ids, err = x.matching(ctx, ids, request.Only); err != nil || len(ids) > 0 {
		return ids, found.ID, err
	}
	return nil, "", plan.Refusef("not-quarantined", "the filters match no run that %s holds in quarantine, where it has %d", found.ID, held)
}

func (x *Executor) oneTarget(ctx context.Context, request Request) (string, error) {
	record, err := x.Sealer.Ledger.Find(ctx, request.Target)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return "", fmt.Errorf("no receipt or campaign has the id %s; see counterfoil campaigns", request.Target)
	case err != nil:
		return "", err
	case request.Only != nil || request.State != "" || request.Runs != nil:
		return "", fmt.Errorf("%s is one receipt, and filters choose among the runs of a campaign; leave them out, or give a campaign's id", record.ID)
	}
	return record.ID, nil
}

// selected narrows the runs that are held to some of them, in the order of held.
func selected(held, runs []string) ([]string, error) {
	if runs == nil {
		return held, nil
	}
	wanted := map[string]bool{}
	for _, id := range runs {
		wanted[id] = true
	}
	held = slices.DeleteFunc(held, func(id string) bool { return !wanted[id] })
	if missing := len(wanted) - len(held); missing > 0 {
		return nil, plan.Refusef("not-quarantined", "the campaign does not hold %d of the %d selected runs in quarantine; select again", missing, len(wanted))
	}
	return held, nil
}

// matching keeps the order of ids.
func (x *Executor) matching(ctx context.Context, ids []string, only *ledger.Filter) ([]string, error) {
	if only == nil || len(ids) == 0 {
		return ids, nil
	}
	positions, err := x.Sealer.Ledger.PositionsOf(ctx, math.MaxInt64, ids...)
	if err != nil || len(positions) == 0 {
		return nil, err
	}
	seqs := slices.Sorted(maps.Values(positions))
	filter, matches := *only, map[string]bool{}
	filter.FromSeq, filter.BeforeSeq = seqs[0], new(seqs[len(seqs)-1]+1)
	for record, err := range x.Sealer.Ledger.Records(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if _, held := positions[record.ID]; held {
			matches[record.ID] = true
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return !matches[id] }), nil
}

func (p *planner) step(ctx context.Context, old *run) (step plan.Step, err error) {
	given := params{Campaigns: old.quarantinedBy()}
	if len(given.Campaigns) == 0 || p.campaign != "" && !slices.Contains(given.Campaigns, p.campaign) {
		return step, plan.Refusef("not-quarantined", "%s is %s and not in quarantine, so there is nothing to recover", old.ID, old.standing.State)
	}
	step.Subject = old.ID
	switch {
	case p.replay != nil:
		step.Action = actionReplay
		given.Replay, step.Hazards, err = p.replay.plan(p.file, p.key, old)
	case p.linker != nil:
		step.Action = actionLink
		given.Successor, given.Comparison, err = p.linker.plan(ctx, old)
	default:
		step.Action = actionAccept
		given.Reason = p.file.Hold(p.key, p.Accept)
		if p.campaign != "" {
			given.Campaigns = []string{p.campaign}
		}
		given.State = old.stateIn(given.Campaigns)
	}
	step.Params = plan.Canonical(given)
	return step, err
}
