package query

import (
	"context"
	"iter"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const summaryBatch = 256

// EachReceipt yields the receipts that match a filter, the newest first, and reports
// whether its Limit left any out. State, if set, keeps the runs that stand so, and
// before is the id to go on after.
func (s *Service) EachReceipt(ctx context.Context, f ledger.Filter, state materiality.State, before string, yield func(status.Summary) error) (more bool, err error) {
	if before != "" {
		record, err := s.Ledger.Find(ctx, before)
		if err != nil {
			return false, err
		}
		f.BeforeSeq = &record.Seq
	}
	limit, given := f.Limit, 0
	f.Newest, f.Limit = true, 0
	if limit > 0 && state == "" {
		f.Limit = limit + 1 // The extra one shows whether there is another page.
	}
	for batch, err := range batches(s.Ledger.Records(ctx, f)) {
		if err != nil {
			return false, err
		}
		summaries, err := s.summariesIn(ctx, batch, state)
		if err != nil {
			return false, err
		}
		for _, summary := range summaries {
			if limit > 0 && given == limit {
				return true, nil
			}
			if err := yield(summary); err != nil {
				return false, err
			}
			given++
		}
	}
	return false, nil
}

func batches(records iter.Seq2[*ledger.Record, error]) iter.Seq2[[]*ledger.Record, error] {
	return func(yield func([]*ledger.Record, error) bool) {
		var batch []*ledger.Record
		for record, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			batch = append(batch, record)
			if len(batch) < summaryBatch {
				continue
			}
			if !yield(batch, nil) {
				return
			}
			batch = nil
		}
		yield(batch, nil)
	}
}

// summariesIn describes records, or only the runs among them that are in a state.
func (s *Service) summariesIn(ctx context.Context, records []*ledger.Record, state materiality.State) ([]status.Summary, error) {
	if state != "" {
		standings, err := impact.Standings(ctx, s.Ledger, records)
		if err != nil {
			return nil, err
		}
		records = slices.DeleteFunc(records, func(r *ledger.Record) bool { return standings[r.ID] == nil || standings[r.ID].State != state })
	}
	summaries, err := status.Summarize(ctx, s.Ledger, records)
	if err != nil {
		return nil, err
	}
	for i := range summaries {
		summaries[i].State = state
	}
	return summaries, s.labelSummaries(ctx, summaries)
}

// EachCampaign yields the campaigns that match, the newest first, and reports
// whether the Limit left any out. It may be of any size, and zero is none.
func (s *Service) EachCampaign(ctx context.Context, q CampaignSearch, yield func(*impact.Campaign) error) (more bool, err error) {
	for wanted, given := q.Limit, 0; ; {
		q.Limit = MaxLimit
		if wanted > 0 {
			q.Limit = wanted - given
		}
		page, err := s.Campaigns(ctx, q)
		if err != nil {
			return false, err
		}
		for i := range page.Campaigns {
			if err := yield(&page.Campaigns[i]); err != nil {
				return false, err
			}
		}
		q.Cursor, given = page.Next, given+len(page.Campaigns)
		if !page.Truncated || given == wanted {
			return page.Truncated, nil
		}
	}
}

// EachFinding yields a campaign's findings as [impact.Findings] does, with their labels.
func (s *Service) EachFinding(ctx context.Context, c *impact.Campaign, all bool, yield func(impact.Finding) error) error {
	labelling := s.labelling(ctx, yield)
	if err := impact.Findings(ctx, s.Ledger, c.ID, all, labelling.add); err != nil {
		return err
	}
	return labelling.flush()
}

// EachWhatIf assesses a supposed change to the end. With all, it yields every run. The
// answer has no findings of its own.
func (s *Service) EachWhatIf(ctx context.Context, q WhatIfRequest, all bool, yield func(impact.Finding) error) (*WhatIf, error) {
	return s.EachSupposed(ctx, q, impact.Question{All: all}, yield)
}

// EachSupposed is EachWhatIf with the other terms of a question, whose changes it fills in.
func (s *Service) EachSupposed(ctx context.Context, q WhatIfRequest, question impact.Question, yield func(impact.Finding) error) (*WhatIf, error) {
	changes, err := s.Changes(ctx, q)
	if err != nil {
		return nil, err
	}
	question.Changes, question.Downstream = changes, q.Downstream
	labelling := s.labelling(ctx, yield)
	summary, err := impact.WhatIf(ctx, s.Ledger, s.Catalog, s.Settings, question, labelling.add)
	if err != nil {
		return nil, err
	}
	w := &WhatIf{Summary: *summary, Page: Page{ScanComplete: !summary.Counts.MoreUnknown}}
	if w.Warnings, err = s.warnings(ctx, changes); err != nil {
		return nil, err
	}
	return w, labelling.flush()
}

// EachDryRun is EachWhatIf for a recall that [Service.ResolveRecall] has returned.
func (s *Service) EachDryRun(ctx context.Context, r impact.RecallRequest, all bool, yield func(impact.Finding) error) (*WhatIf, error) {
	labelling := s.labelling(ctx, yield)
	summary, err := impact.DryRun(ctx, s.Ledger, s.Catalog, s.Settings, r, all, labelling.add)
	if err != nil {
		return nil, err
	}
	w := &WhatIf{Summary: *summary, Page: Page{ScanComplete: !summary.Counts.MoreUnknown}}
	if w.Warnings, err = s.unseenFields(ctx, r.Asset, r.Fields); err != nil {
		return nil, err
	}
	return w, labelling.flush()
}
