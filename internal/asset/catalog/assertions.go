package catalog

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
)

const assertionRun = "assertionRunEvent"

type runEvent struct {
	At     float64 `json:"timestampMillis"`
	Result struct {
		Type string `json:"type"`
	} `json:"result"`
}

func (a *Asset) readAssertion(d *decoder) {
	var run runEvent
	a.failing = d.decode(assertionRun, &run) && run.Result.Type == "FAILURE"
}

// earlierRun reports a run that is older than the stored one, which DataHub goes on showing.
func earlierRun(p aspect.Proposal, stored datahub.Aspect) bool {
	var latest runEvent
	if p.Name != assertionRun || json.Unmarshal(stored.Value, &latest) != nil {
		return false
	}
	run, _ := p.Value.(map[string]any)
	at, _ := run["timestampMillis"].(float64)
	return at < latest.At
}

// FailingAssertions returns the sorted URNs of an asset's assertions whose latest run failed.
func (c *Catalog) FailingAssertions(ctx context.Context, asset string) (failing []string, err error) {
	leads, err := c.source.holders(ctx, asset, aspect.Subject)
	if err != nil {
		return nil, err
	}
	entities, err := c.source.entities(ctx, union(leads))
	for _, entity := range entities {
		if entity.exists() && entity.failing {
			failing = append(failing, entity.URN)
		}
	}
	return failing, err
}
