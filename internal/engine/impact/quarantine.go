package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const propertyPrefix = "counterfoil."

// markDocuments brings the Documents of a part's runs into line with all that
// any campaign says about them.
func (e *Engine) markDocuments(ctx context.Context, c *campaign, part int64) error {
	rows, err := e.Ledger.FindingsOfPart(ctx, c.seq, part)
	if err != nil {
		return err
	}
	var refused error
	for batch := range slices.Chunk(rows, datahub.BatchSize) {
		seqs := make([]int64, len(batch))
		for i, row := range batch {
			seqs[i] = row.Run
		}
		records, err := e.Ledger.RunsAt(ctx, seqs)
		if err != nil {
			return err
		}
		standings, err := Standings(ctx, e.Ledger, records)
		if err != nil {
			return err
		}
		unpublished, err := e.publish(ctx, records, standings)
		if err != nil {
			return err
		}
		err = e.mark(ctx, records, standings)
		if err != nil {
			return err
		}
		refused = cmp.Or(refused, unpublished)
	}
	return refused
}

// publish gives quarantined runs their Documents. One that DataHub refuses does
// not hold up the others.
func (e *Engine) publish(ctx context.Context, records []*ledger.Record, standings map[string]*Standing) (refused, err error) {
	if e.Publish == nil {
		return nil, nil
	}
	var runs []*receipt.Receipt
	for _, record := range records {
		run, err := record.Parse()
		if err != nil {
			return nil, err
		}
		// A pruned run's Document was removed on purpose.
		if standings[record.ID].Quarantined && run.Shown() == run.Header().Size {
			runs = append(runs, run)
		}
	}
	for _, result := range e.DataHub.Publish(ctx, runs, *e.Publish) {
		switch result.State {
		case datahub.FailedForNow:
			return nil, result.Err
		case datahub.FailedForGood:
			refused = writeback.Refusal{Err: fmt.Errorf("%s: %w", result.URN, result.Err)}
		case datahub.Published, datahub.Unchanged:
		}
	}
	return refused, nil
}

func (e *Engine) mark(ctx context.Context, records []*ledger.Record, standings map[string]*Standing) error {
	urns, byURN := make([]string, len(records)), map[string]*Standing{}
	for i, record := range records {
		urns[i] = datahub.DocumentURN(record.ID)
		byURN[urns[i]] = standings[record.ID]
	}
	return writeback.Converge(ctx, e.DataHub, "documentInfo", urns, func(urn string, info writeback.Object) bool {
		properties := map[string]string{}
		info.Get("customProperties", &properties)
		standing := byURN[urn]
		if len(info) == 0 || !standing.Quarantined && properties[propertyPrefix+"quarantined"] == "" {
			return false
		}
		if properties == nil {
			properties = map[string]string{}
		}
		for name, value := range standing.properties() {
			properties[propertyPrefix+name] = value
			if value == "" {
				delete(properties, propertyPrefix+name)
			}
		}
		return info.Set("customProperties", properties)
	})
}

// properties names the worst finding that quarantines the run, if one does.
func (s *Standing) properties() map[string]string {
	var f Finding
	if i := slices.IndexFunc(s.Findings, func(f Finding) bool { return f.Quarantined }); i >= 0 && s.Quarantined {
		f = s.Findings[i]
	}
	return map[string]string{
		"state": string(s.State), "quarantined": fmt.Sprint(s.Quarantined), "reason": string(f.Reason), "campaign": f.Campaign,
		"changed_asset": f.Asset, "change": string(f.Change), "changed_field": f.Field,
	}
}
