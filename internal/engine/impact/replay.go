package impact

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// This file derives a campaign from its receipts. It is the inverse of
// [campaign.document], and reads no table but the log and its index.

// storedID leaves a campaign's id as it is, and gives one in any other form an id that
// can be stored, so that its findings still count.
func storedID(id string) string {
	digest, ok := strings.CutPrefix(id, idPrefix)
	if ok && hashid.Whole(digest) {
		return id
	}
	return campaignID(1, id)
}

func readPart(r *receipt.Receipt) statement.Campaign {
	stated := statement.ReadCampaign(r.Header())
	stated.ID = storedID(stated.ID)
	return stated
}

// A loggedPart is where a campaign's part stands in the log, and who signed it.
type loggedPart struct {
	seq          int64
	id, previous string
	holder       linkage.Holder
}

// loggedParts returns the campaigns' ids, the oldest first, and the parts of each.
func loggedParts(ctx context.Context, l *ledger.Ledger, a Authority) (ids []string, parts map[string][]loggedPart, err error) {
	parts = map[string][]loggedPart{}
	for record, err := range l.Records(ctx, ledger.Filter{Kind: dbom.KindCampaign}) {
		if err != nil {
			return nil, nil, err
		}
		r, err := record.Parse()
		if err != nil {
			return nil, nil, err
		}
		stated := readPart(r)
		if parts[stated.ID] == nil {
			ids = append(ids, stated.ID)
		}
		parts[stated.ID] = append(parts[stated.ID], loggedPart{record.Seq, record.ID, stated.Previous, linkage.HolderOf(a.Policy, r)})
	}
	return ids, parts, nil
}

// entitled returns the ids of the parts that may revise a campaign: those of whoever
// opened it or of this home, and those that such a part builds on.
func (a Authority) entitled(parts []loggedPart) map[string]bool {
	entitled := map[string]bool{}
	for _, part := range slices.Backward(parts) {
		if entitled[part.id] || part.holder == parts[0].holder || part.holder.MayRevise(parts[0].holder, a.Own) {
			entitled[part.id], entitled[part.previous] = true, true
		}
	}
	return entitled
}

// A replay is a campaign as its parts state it.
type replay struct {
	campaign
	// findings are by the position of their run.
	findings map[int64]storedFinding

	ledger    *ledger.Ledger
	authority Authority
}

func newReplay(l *ledger.Ledger, a Authority) *replay {
	r := &replay{findings: map[int64]storedFinding{}, ledger: l, authority: a}
	r.Sources = map[string]string{}
	return r
}

// replayParts returns nil if the parts say neither what changed nor what it affected.
func replayParts(ctx context.Context, l *ledger.Ledger, a Authority, parts []loggedPart) (*replay, error) {
	r := newReplay(l, a)
	var seqs ledger.PositionSet
	for _, part := range parts {
		seqs.Add(part.seq)
	}
	entitled := a.entitled(parts)
	for record, err := range l.RecordsAt(ctx, &seqs) {
		if err != nil {
			return nil, err
		}
		part, err := record.Parse()
		if err != nil {
			return nil, err
		}
		// Another ledger that saw the same change has parts of its own for the campaign.
		stated := readPart(part)
		revises := r.ID == "" || entitled[record.ID] && stated.Part >= r.Parts
		if revises {
			r.takeTerms(record.Seq, part, stated)
		}
		if err := r.takeFindings(ctx, part, stated, revises); err != nil {
			return nil, err
		}
	}
	if len(r.Changes) == 0 {
		return nil, nil
	}
	r.total()
	useKey(l, &r.campaign)
	return r, nil
}

func (r *replay) takeTerms(seq int64, part *receipt.Receipt, stated statement.Campaign) {
	r.ID, r.ChangeSet, r.Rules, r.Asset, r.Since = stated.ID, stated.ChangeSet, stated.Rules, stated.Asset, stated.Since
	r.Quarantine, r.Gaps, r.Counts, r.Unfinished = materiality.StatesOf(stated.Quarantine), part.Header().Gaps, stated.Counts, stated.Unfinished
	r.Receipt, r.LatestReceipt, r.Parts = cmp.Or(r.Receipt, part.ID()), part.ID(), stated.Part+1
	r.Recall, r.ClosedBy, r.RebuiltAt = stated.Recall, stated.ClosedBy, stated.RebuiltAt
	r.Counted = min(stated.LogSize, seq)
	if len(stated.Changes) > 0 {
		r.Changes, r.Renewed = materiality.CausesOf(stated.Changes), map[int]time.Time{}
	}
	for i, each := range stated.Changes {
		if !each.Renewed.IsZero() {
			r.Renewed[i] = each.Renewed
		}
	}
	if stated.Downstream != nil {
		r.Sources, r.Reach, r.LineageSealed = map[string]string{}, nil, true
		for _, item := range part.Items() {
			maps.Copy(r.Sources, statement.ReadLineage(item))
			r.Reach = cmp.Or(statement.ReadReach(item), r.Reach)
		}
	}
}

// takeFindings reads a part's findings about runs that the ledger has. Unless the part
// revises the campaign, it can only make a finding worse.
func (r *replay) takeFindings(ctx context.Context, part *receipt.Receipt, stated statement.Campaign, revises bool) error {
	var all []statement.Finding
	for _, item := range part.Items() {
		if f, ok := statement.ReadFinding(item); ok {
			all = append(all, f)
		}
	}
	for page := range slices.Chunk(all, pageSize) {
		ids := make([]string, len(page))
		for i, f := range page {
			ids[i] = f.Receipt
		}
		records, err := r.ledger.Get(ctx, ids...)
		if err != nil {
			return err
		}
		replaced, err := r.ledger.ReplacedBy(ctx, ids...)
		if err != nil {
			return err
		}
		for _, sealed := range page {
			record := records[sealed.Receipt]
			if record == nil || sealed.State == string(materiality.Superseded) && replaced[record.ID] == nil {
				continue
			}
			f, err := r.finding(ctx, record, sealed, materiality.StatesOf(stated.Quarantine))
			if err != nil {
				return err
			}
			f.SealedIn, f.part = part.ID(), stated.Part
			before, known := r.findings[record.Seq]
			r.keepAcceptance(&f, &before)
			if revises || !known || f.result().Worsens(before.result()) {
				r.findings[record.Seq] = f
			}
			// A bundle can hold later parts without the first, which states the changes.
			if len(r.Changes) == 0 && f.Change != "" {
				r.Changes = []materiality.Cause{{Change: change.Change{Asset: r.Asset, Kind: f.Change, Field: f.Field, OccurredAt: part.Header().Started}}}
			}
		}
	}
	return nil
}

func (r *replay) finding(ctx context.Context, record *ledger.Record, sealed statement.Finding, quarantine []materiality.State) (storedFinding, error) {
	run, err := record.Parse()
	if err != nil {
		return storedFinding{}, err
	}
	f := storedFinding{run: record.Seq, Finding: Finding{
		Receipt: record.ID, Asset: r.Asset, Agent: run.Header().Agent, Campaign: r.ID,
		Started:      cmp.Or(sealed.StartedBy, r.findings[record.Seq].Started, run.Header().Started),
		Finding:      materiality.FindingOf(sealed),
		Irreversible: sealed.Irreversible,
	}}
	f.Quarantined = f.Quarantines(quarantine)
	if sealed.AcceptedIn == "" {
		return f, nil
	}
	releases, err := r.releases(ctx, sealed.AcceptedIn, cmp.Or(sealed.ReleasedBy, record.ID), sealed.ReleasedBy != "")
	if releases {
		f.Quarantined, f.AcceptedIn, f.ReleasedBy = false, sealed.AcceptedIn, sealed.ReleasedBy
	}
	return f, err
}

// releases reports whether an outcome accepts a run in this campaign. For those that rest
// on the run, it is enough that the outcome supersedes it with the same answer.
func (r *replay) releases(ctx context.Context, outcomeID, run string, forFollowers bool) (bool, error) {
	outcomes, err := r.ledger.Get(ctx, outcomeID)
	if err != nil || outcomes[outcomeID] == nil {
		return false, err
	}
	outcome, err := outcomes[outcomeID].Parse()
	if err != nil {
		return false, err
	}
	stated := statement.ReadOutcome(outcome.Header())
	if forFollowers && stated.Answer == linkage.AnswerSame && slices.Contains(stated.Supersedes, run) {
		return r.authority.mayReplace(ctx, r.ledger, outcome)
	}
	accepted, campaigns, err := r.authority.accepts(ctx, r.ledger, outcome)
	return accepted == run && slices.Contains(campaigns, r.ID), err
}

// total counts the findings that stand, and adds their paths to the lineage. Parts
// from before campaigns stated their lineage show no more of it than that.
func (r *replay) total() {
	stated := r.Counts
	r.Counts = statement.Counts{MoreUnknown: stated.MoreUnknown}
	sources := map[string]string{}
	for _, f := range r.sortedFindings() {
		r.tally(&f.Finding, 1)
		for i := 1; i < len(f.Path); i++ {
			sources[f.Path[i]] = f.Path[i-1]
		}
	}
	r.addSources(sources)
	r.Opaque = max(stated.Unknown-r.Counts.Unknown, 0)
	r.Counts.Unknown += r.Opaque
	r.Counts.Unaffected = stated.Unaffected
}

func (r *replay) sortedFindings() []storedFinding {
	return slices.SortedFunc(maps.Values(r.findings), func(a, b storedFinding) int { return cmp.Compare(a.run, b.run) })
}
