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

// MarkRuns brings the Documents of runs into line with their standings, and then the
// rolling Documents of their assets and the incidents of their agents.
func (m *Marker) MarkRuns(ctx context.Context, records []*ledger.Record, standings map[string]*impact.Standing) error {
	if m.Summaries != nil {
		unlock, err := m.Summaries.Ledger.Lock(ctx, LockName)
		if err != nil {
			return err
		}
		defer unlock()
		// Some may have been pruned while the lock was another's.
		records, err = m.Summaries.reread(ctx, records)
		if err != nil {
			return err
		}
	}
	runs, err := wholeRuns(records)
	if err != nil {
		return err
	}
	published, refused, err := m.publish(ctx, runs, standings)
	if err != nil {
		return err
	}
	if err := m.mark(ctx, records, standings); err != nil {
		return err
	}
	return cmp.Or(m.summarize(ctx, runs, published, standings), refused)
}

// wholeRuns leaves out the pruned ones, whose Documents were removed on purpose.
func wholeRuns(records []*ledger.Record) (runs []*receipt.Receipt, err error) {
	for _, record := range records {
		run, err := record.Parse()
		if err != nil {
			return nil, err
		}
		if run.Shown() == run.Header().Size {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// publish gives quarantined runs their Documents. One that DataHub refuses does
// not hold up the others.
func (m *Marker) publish(ctx context.Context, runs []*receipt.Receipt, standings map[string]*impact.Standing) (published []*receipt.Receipt, refused, err error) {
	if m.Publish == nil {
		return nil, nil, nil
	}
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *receipt.Receipt) bool { return !standings[run.ID()].Quarantined })
	for i, result := range m.Client.Publish(ctx, runs, *m.Publish) {
		switch result.State {
		case datahub.FailedForNow:
			return nil, nil, result.Err
		case datahub.FailedForGood:
			refused = retry.Permanent(fmt.Errorf("%s: %w", result.URN, result.Err))
		case datahub.Published, datahub.Unchanged:
			published = append(published, runs[i])
		}
	}
	return published, refused, nil
}

// summarize fails only while DataHub is down. What else goes wrong is left to publication's jobs,
// so that a privilege which is lacking for agents holds up no quarantine.
func (m *Marker) summarize(ctx context.Context, runs, published []*receipt.Receipt, standings map[string]*impact.Standing) error {
	if m.Summaries == nil {
		return nil
	}
	// An incident needs its agent to be there.
	for _, result := range m.Client.RegisterAgents(ctx, published) {
		if datahub.IsOutage(result.Err) && datahub.Unavailable(result.Err) {
			return result.Err
		}
	}
	queued, err := m.Summaries.record(ctx, published, runs, standings)
	if err != nil {
		return err
	}
	if _, err := m.Summaries.Do(ctx, queued); datahub.Unavailable(err) {
		return err
	}
	return nil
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
