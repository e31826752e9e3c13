package writeback

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const propertyPrefix = "counterfoil."

// MarkRuns brings the Documents of runs into line with their standings.
func (m *Marker) MarkRuns(ctx context.Context, records []*ledger.Record, standings map[string]*impact.Standing) error {
	refused, err := m.publish(ctx, records, standings)
	if err != nil {
		return err
	}
	return cmp.Or(m.mark(ctx, records, standings), refused)
}

// publish gives quarantined runs their Documents. One that DataHub refuses does
// not hold up the others.
func (m *Marker) publish(ctx context.Context, records []*ledger.Record, standings map[string]*impact.Standing) (refused, err error) {
	if m.Publish == nil {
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
	for _, result := range m.Client.Publish(ctx, runs, *m.Publish) {
		switch result.State {
		case datahub.FailedForNow:
			return nil, result.Err
		case datahub.FailedForGood:
			refused = retry.Permanent(fmt.Errorf("%s: %w", result.URN, result.Err))
		case datahub.Published, datahub.Unchanged:
		}
	}
	return refused, nil
}

func (m *Marker) mark(ctx context.Context, records []*ledger.Record, standings map[string]*impact.Standing) error {
	urns, byURN := make([]string, len(records)), map[string]*impact.Standing{}
	for i, record := range records {
		urns[i] = datahub.DocumentURN(record.ID)
		byURN[urns[i]] = standings[record.ID]
	}
	return Converge(ctx, m.Client, "documentInfo", urns, func(urn string, info Object) bool {
		properties := map[string]string{}
		info.Get("customProperties", &properties)
		standing := byURN[urn]
		if len(info) == 0 || !standing.Quarantined && properties[propertyPrefix+"quarantined"] == "" {
			return false
		}
		if properties == nil {
			properties = map[string]string{}
		}
		for name, value := range propertiesOf(standing) {
			properties[propertyPrefix+name] = value
			if value == "" {
				delete(properties, propertyPrefix+name)
			}
		}
		return info.Set("customProperties", properties)
	})
}

// propertiesOf names the worst finding that quarantines the run, if one does.
func propertiesOf(s *impact.Standing) map[string]string {
	var f impact.Finding
	if i := slices.IndexFunc(s.Findings, func(f impact.Finding) bool { return f.Quarantined }); i >= 0 && s.Quarantined {
		f = s.Findings[i]
	}
	return map[string]string{
		"state": string(s.State), "quarantined": fmt.Sprint(s.Quarantined), "reason": string(f.Reason), "campaign": f.Campaign,
		"changed_asset": f.Asset, "change": string(f.Change), "changed_field": f.Field,
	}
}
