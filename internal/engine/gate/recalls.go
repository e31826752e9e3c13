package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
)

// Recalls tells what the campaigns have against the run that makes a call. It waits for no
// worker: spans count from when they were acknowledged, and changes from when they were stored.
type Recalls struct {
	sealer     *ingest.Sealer
	forecaster *impact.Forecaster
}

// NewRecalls takes a sealer and an engine that share a ledger.
func NewRecalls(sealer *ingest.Sealer, campaigns *impact.Engine) *Recalls {
	return &Recalls{sealer: sealer, forecaster: campaigns.NewForecaster()}
}

// addRecalls gives a request the facts about recalls. They stay unknown if there is too much to read.
func (g *Gate) addRecalls(ctx context.Context, j *Judgement, call Call) error {
	concerns, err := g.Recalls.concerns(ctx, call)
	if errors.Is(err, impact.ErrPastTooLong) || errors.Is(err, ingest.ErrTooManyDrafts) {
		j.Trouble = errors.Join(j.Trouble, err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot tell what the call rests on: %w", err)
	}
	j.Request.Concerns = concerns
	maps.Copy(j.Request.Facts, recallFacts(concerns))
	return nil
}

func (r *Recalls) concerns(ctx context.Context, call Call) ([]impact.Concern, error) {
	if r == nil {
		return nil, nil
	}
	if some, err := r.forecaster.CatchUp(ctx); !some {
		return nil, err
	}
	bases := call.Bases
	if len(bases) == 0 {
		bases = []Basis{{At: time.Now()}}
	}
	drafts := r.sealer.NewDrafts()
	var stated, arrived []*usage.Run
	for _, basis := range bases {
		facts, _ := r.sealer.Compiler.Reduce(basis.spans(call))
		runs, err := r.sealer.Draft(ctx, facts)
		if err != nil {
			return nil, err
		}
		stated = append(stated, runs...)
		trace, _ := basis.IDs()
		if runs, err = drafts.Of(ctx, trace); err != nil {
			return nil, err
		}
		arrived = append(arrived, runs...)
	}
	for _, run := range arrived {
		excuseUnfinished(run, call.Tool)
	}
	return r.forecaster.Forecast(ctx, stated, arrived, drafts)
}

// excuseUnfinished takes away the gaps that every run has while it asks about a tool: its
// own span has not ended, and the call that its model asked for has shown nothing yet.
func excuseUnfinished(run *usage.Run, tool string) {
	othersOpaque := slices.ContainsFunc(run.OpaqueTools(), func(name string) bool { return name != tool })
	run.Gaps = slices.DeleteFunc(run.Gaps, func(gap string) bool {
		return gap == "missing-parent" || gap == "no-agent-span" || gap == "opaque-tool" && !othersOpaque
	})
}

// Quarantining returns the concerns that will put the calling run in quarantine.
func (r *Request) Quarantining() []impact.Concern {
	return slices.DeleteFunc(slices.Clone(r.Concerns), func(c impact.Concern) bool { return !c.Quarantined })
}

// AmongCampaigns reports whether each of some concerns comes from a campaign that is known.
func AmongCampaigns(concerns, known []impact.Concern) bool {
	return !slices.ContainsFunc(concerns, func(c impact.Concern) bool {
		return !slices.ContainsFunc(known, func(other impact.Concern) bool { return other.Campaign == c.Campaign })
	})
}

func recallFacts(concerns []impact.Concern) Facts {
	state, earlier, quarantined := materiality.Unaffected, materiality.Unaffected, false
	causes, campaigns, chain := []string{}, []string{}, []string{}
	for _, c := range concerns {
		quarantined = quarantined || c.Quarantined
		if c.State.Outranks(state) {
			state = c.State
		}
		if c.Earlier.Outranks(earlier) {
			earlier = c.Earlier
			chain = c.Chain
		}
		if c.State.Affected() || c.Quarantined {
			campaigns = union(campaigns, []string{c.Campaign})
		}
		if c.State.Affected() && c.Chain == nil {
			causes = union(causes, []string{c.Cause})
		}
	}
	return Facts{
		"recall.state": string(state), "recall.quarantined": quarantined, "recall.causes": causes, "recall.campaigns": campaigns,
		"follows.state": string(earlier), "follows.chain": chain,
	}
}
