package impact

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Tables are those that a [Rebuilder] looks after. Of the cursors, only the engine's are.
var Tables = []string{"void_links", "campaigns", "campaign_scopes", "campaign_index", "findings", "cause_ends", "cursors"}

// A Rebuilder compares the tables that give runs their standing with the log, and puts
// them right. It seals nothing. It sends the engine over the log again instead, and
// until that is done [Standings] assesses runs on the spot.
type Rebuilder struct {
	Ledger    *ledger.Ledger
	Authority func() (Authority, error)
	// HasCatalog and HasMarker say which jobs an engine of this home can do.
	HasCatalog, HasMarker bool
}

// Check calls differs for each difference, and changes nothing.
func (r *Rebuilder) Check(ctx context.Context, differs func(detail string)) error {
	suspect := false
	if err := r.compare(ctx, func(string) { suspect = true }); err != nil || !suspect {
		return err
	}
	// An engine may have been at work. Only now is it worth making it wait.
	return r.compareLocked(ctx, differs)
}

// Repair rewrites what differs.
func (r *Rebuilder) Repair(ctx context.Context) error { return r.compareLocked(ctx, nil) }

func (r *Rebuilder) compareLocked(ctx context.Context, differs func(string)) error {
	unlock, err := r.Ledger.Lock(ctx, assessLock)
	if err != nil {
		return err
	}
	defer unlock()
	return untilSettled(func() error { return r.compare(ctx, differs) })
}

// A comparison is one walk over the tables.
type comparison struct {
	*Rebuilder
	authority Authority
	// differs is nil if differences are to be repaired.
	differs func(string)

	// These are what the log's campaigns account for.
	changeSets map[string]bool
	// causes holds, by asset, campaigns that have only their changes.
	causes map[string][]*campaign
}

func (r *Rebuilder) newComparison(authority Authority, differs func(string)) *comparison {
	return &comparison{Rebuilder: r, authority: authority, differs: differs, changeSets: map[string]bool{}, causes: map[string][]*campaign{}}
}

func (r *Rebuilder) compare(ctx context.Context, differs func(string)) error {
	authority, err := r.Authority()
	if err != nil {
		return err
	}
	x := r.newComparison(authority, differs)
	for _, step := range []func(context.Context) error{x.links, x.logCursors, x.campaigns, x.strayFindings, x.changes} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// found reports a difference, or repairs it.
func (x *comparison) found(ctx context.Context, detail string, repair func(db.Session) error) error {
	if x.differs != nil {
		x.differs(detail)
		return nil
	}
	return x.Ledger.Write(ctx, func(tx db.Session) error {
		if err := repair(tx); err != nil {
			return err
		}
		for _, cursor := range []string{logCursor, lineageCursor, originCursor, rebuildCursor} {
			if err := rewind(cursor, 0)(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

func rewind(cursor string, seq int64) func(db.Session) error {
	return func(tx db.Session) error { return jobs.Commit(tx, jobs.Work{Cursor: cursor, Seq: seq}) }
}

func (x *comparison) links(ctx context.Context) error {
	return x.linksIn(ctx, math.MinInt64, math.MaxInt64)
}

// linksIn finds the receipts in a stretch of the log that replace others with no right to, and the reverse.
func (x *comparison) linksIn(ctx context.Context, from, before int64) error {
	void, err := x.Ledger.VoidLinks(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(void, func(seq int64, _ bool) bool { return seq < from || seq >= before })
	for record, err := range x.Ledger.Replacing(ctx, max(from, 0), before) {
		if err != nil {
			return err
		}
		r, err := record.Parse()
		if err != nil {
			return err
		}
		may, err := x.authority.mayReplace(ctx, x.Ledger, r)
		if err != nil {
			return err
		}
		wasVoid := void[record.Seq]
		delete(void, record.Seq)
		if may != wasVoid {
			continue
		}
		detail := record.ID + " replaces a run, and has no right to"
		if may {
			detail = record.ID + " replaces a run, and that has not taken effect"
		}
		if err := x.found(ctx, detail, func(tx db.Session) error { return ledger.SetVoid(tx, record.Seq, !may) }); err != nil {
			return err
		}
	}
	for seq := range void {
		detail := fmt.Sprintf("the receipt at position %d is listed as void, and replaces nothing", seq)
		if err := x.found(ctx, detail, func(tx db.Session) error { return ledger.SetVoid(tx, seq, false) }); err != nil {
			return err
		}
	}
	return nil
}

func (x *comparison) logCursors(ctx context.Context) error {
	for _, name := range []string{logCursor, partCursor} {
		seq, err := jobs.Cursor(ctx, x.Ledger, name)
		if err != nil {
			return err
		}
		size, err := x.Ledger.Size(ctx)
		if err != nil {
			return err
		}
		if seq <= size {
			continue
		}
		if err := x.found(ctx, fmt.Sprintf("the cursor %q is beyond the end of the log", name), rewind(name, 0)); err != nil {
			return err
		}
	}
	return nil
}

// A rowKey identifies a campaign's row as it was read.
type rowKey struct{ seq, revision int64 }

// listRows returns, by campaign id, the rows that meet a condition.
func listRows(ctx context.Context, l *ledger.Ledger, where string, args ...any) (map[string]rowKey, error) {
	rows := map[string]rowKey{}
	var key rowKey
	var digest []byte
	return rows, l.Read(ctx).Each(`SELECT id, seq, revision FROM campaigns WHERE `+where, args, func() error {
		rows[fmt.Sprintf("%s%x", idPrefix, digest)] = key
		return nil
	}, &digest, &key.seq, &key.revision)
}

func (x *comparison) campaigns(ctx context.Context) error {
	return x.campaignsAmong(ctx, func(string) bool { return true })
}

func (x *comparison) campaignsAmong(ctx context.Context, wanted func(id string) bool) error {
	// The rows are listed before the log is read, so that a repair fails on any that is newer.
	rows, err := listRows(ctx, x.Ledger, `1 = 1`)
	if err != nil {
		return err
	}
	ids, parts, err := loggedParts(ctx, x.Ledger, x.authority)
	if err != nil {
		return err
	}
	maps.DeleteFunc(rows, func(id string, _ rowKey) bool { return !wanted(id) })
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return !wanted(id) }) {
		want, err := replayParts(ctx, x.Ledger, x.authority, parts[id])
		if err != nil {
			return err
		}
		if want == nil {
			continue
		}
		key, stored := rows[id]
		delete(rows, id)
		if !stored {
			if key.seq, err = nextSeq(ctx, x.Ledger); err != nil {
				return err
			}
		}
		want.seq, want.revision = key.seq, key.revision
		if err := x.campaign(ctx, want, stored); err != nil {
			return err
		}
	}
	for id, key := range rows {
		err := x.found(ctx, id+" has a row, and no receipt in the log", func(tx db.Session) error {
			return tx.Exec(`DELETE FROM campaigns WHERE seq = ?`, key.seq)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// accountFor notes the changes that a campaign has acted on.
func (x *comparison) accountFor(c *campaign) {
	x.changeSets[c.ChangeSet] = true
	x.causes[c.Asset] = append(x.causes[c.Asset], &campaign{Campaign: Campaign{Summary: Summary{Changes: c.Changes}}})
}

func (x *comparison) campaign(ctx context.Context, want *replay, stored bool) error {
	x.accountFor(&want.campaign)
	var row campaignRow
	if stored {
		if err := row.read(ctx, x.Ledger, want.seq); err != nil {
			return err
		}
	}
	x.addUnstated(want, row.campaign)
	difference := "is in the log, and has no row"
	if stored {
		var err error
		if difference, err = want.differenceFrom(ctx, &row); err != nil || difference == "" {
			return err
		}
	}
	return x.found(ctx, want.ID+" "+difference, func(tx db.Session) error {
		// A row with no revision is in the way of a new one.
		if err := tx.Exec(`DELETE FROM campaigns WHERE seq = ? AND revision = 0`, want.seq); err != nil {
			return err
		}
		if err := tx.Exec(`DELETE FROM findings WHERE campaign = ?`, want.seq); err != nil {
			return err
		}
		if err := want.write(tx, want.sortedFindings()); err != nil {
			return err
		}
		return jobs.Commit(tx, jobs.Work{Pending: x.jobsFor(want)})
	})
}

// addUnstated completes a campaign with what its receipts do not say, from the row that
// it has, if any.
func (x *comparison) addUnstated(want *replay, have *campaign) {
	// Whoever sealed the parts has told the webhook.
	want.Announced = want.Quarantined > 0 || have != nil && have.Announced
	want.Told = want.Quarantined
	switch {
	case want.LineageSealed:
	case have != nil:
		paths := want.Sources
		want.Sources, want.Gaps, want.Renewed = map[string]string{}, have.Gaps, have.Renewed
		want.addSources(have.Sources)
		want.addSources(paths)
	case want.travels() && x.HasCatalog:
		want.Gaps = []string{GapLineageUnavailable}
	case len(want.Sources) > 0:
		want.Gaps = []string{GapLineageIncomplete}
	}
}

// jobsFor returns the work that may have been lost with a campaign's rows.
func (x *comparison) jobsFor(c *replay) (pending []jobs.Job) {
	add := func(kind string, part int64) {
		pending = append(pending, jobs.Job{Kind: kind, Name: jobName(c.seq, part), Due: time.Now()})
	}
	if x.HasCatalog && slices.Contains(c.Gaps, GapLineageUnavailable) {
		add(jobLineage, 0)
	}
	if !x.HasMarker || len(c.Quarantine) == 0 || len(c.findings) == 0 {
		return pending
	}
	if c.Asset != "" {
		add(jobIncident, 0)
	}
	parts := map[int64]bool{}
	for _, f := range c.findings {
		parts[f.part] = true
	}
	for part := range parts {
		add(jobQuarantine, part)
	}
	return pending
}

// strayFindings steps from one campaign's number to the next, and so reads few of the findings.
func (x *comparison) strayFindings(ctx context.Context) error {
	for seq := int64(math.MinInt64); ; seq++ {
		var rows int64
		more, err := x.Ledger.Read(ctx).Row(`SELECT f.campaign, (SELECT count(*) FROM campaigns c WHERE c.seq = f.campaign)
			FROM findings f WHERE f.campaign >= ? ORDER BY f.campaign LIMIT 1`, []any{seq}, &seq, &rows)
		if !more || err != nil {
			return err
		}
		if rows == 0 {
			remove := func(tx db.Session) error {
				return tx.Exec(`DELETE FROM findings WHERE campaign = ? AND campaign NOT IN (SELECT seq FROM campaigns)`, seq)
			}
			err = x.found(ctx, fmt.Sprintf("findings belong to no campaign, and have the number %d", seq), remove)
		}
		if err != nil || seq == math.MaxInt64 {
			return err
		}
	}
}

// changes checks that the cursor has passed no set without its campaign, and that the
// ends of causes are those that the sets state.
func (x *comparison) changes(ctx context.Context) error {
	cursor, err := jobs.Cursor(ctx, x.Ledger, changeCursor)
	if err != nil {
		return err
	}
	stored, err := storedEnds(ctx, x.Ledger)
	if err != nil {
		return err
	}
	waiting, err := Waiting(ctx, x.Ledger)
	if err != nil {
		return err
	}
	for _, w := range waiting {
		x.changeSets[w.ChangeSet] = true
	}
	// taken is the position of the first set that has not been acted on.
	backed, taken := map[causeEnd]bool{}, int64(0)
	for from := int64(0); ; {
		sets, err := feed.Sets(ctx, x.Ledger, from, pageSize)
		if err != nil {
			return err
		}
		if len(sets) == 0 {
			break
		}
		for _, set := range sets {
			for _, each := range set.Changes {
				if each.Ended {
					backed[endOf(each, each.OccurredAt)] = true
				}
			}
			if taken == from && x.accountsFor(set, stored) {
				taken = set.Seq + 1
			}
			from = set.Seq + 1
		}
	}
	if cursor > taken {
		if err := x.found(ctx, fmt.Sprintf("the set of changes at position %d counts as assessed, and was not", taken), rewind(changeCursor, taken)); err != nil {
			return err
		}
	}
	return x.causeEnds(ctx, stored, backed)
}

// accountsFor reports whether all in a set has been acted on.
func (x *comparison) accountsFor(set feed.StoredSet, ends map[causeEnd]bool) bool {
	opened := map[change.Change]bool{}
	for _, piece := range append(split(set.Set), set.Set) {
		if x.changeSets[piece.ID()] {
			for _, each := range piece.Changes {
				opened[withoutTypes(each)] = true
			}
		}
	}
	return !slices.ContainsFunc(set.Changes, func(each change.Change) bool {
		if each.Ended {
			return !ends[endOf(each, each.OccurredAt)]
		}
		return materiality.Matters(each) && !opened[withoutTypes(each)] && !slices.ContainsFunc(x.causes[each.Asset], func(c *campaign) bool { return c.covering(each) >= 0 })
	})
}

func (x *comparison) causeEnds(ctx context.Context, stored, backed map[causeEnd]bool) error {
	for end := range stored {
		if backed[end] {
			continue
		}
		detail := "no set of changes has the end of a cause at " + time.UnixMicro(end.at).UTC().Format(time.RFC3339)
		err := x.found(ctx, detail, func(tx db.Session) error {
			return tx.Exec(`DELETE FROM cause_ends WHERE cause = ? AND at = ?`, []byte(end.key), end.at)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func storedEnds(ctx context.Context, l *ledger.Ledger) (map[causeEnd]bool, error) {
	ends := map[causeEnd]bool{}
	var key []byte
	var at int64
	return ends, l.Read(ctx).Each(`SELECT cause, at FROM cause_ends`, nil, func() error { ends[causeEnd{string(key), at}] = true; return nil }, &key, &at)
}
