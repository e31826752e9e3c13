package impact

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A campaign that cannot be sealed waits, so that the others go on. Its terms are kept, and
// runs are judged by them as they are asked about.

// refusalPause is how long a worker leaves a campaign that its keys have refused to sign.
const refusalPause = time.Minute

// A WaitingCampaign is one whose first or next part could not be sealed.
type WaitingCampaign struct {
	// Campaign has only the terms, and no counts.
	Campaign
	// Cause is the last error.
	Cause string

	terms *campaign
	due   time.Time
}

type waitingBody struct {
	Terms  *campaign       `json:"terms"`
	Reason dbom.Commitment `json:"reason,omitzero"`
}

// Waiting returns the campaigns that could not be sealed.
func Waiting(ctx context.Context, l *ledger.Ledger) (waiting []WaitingCampaign, err error) {
	var id, cause string
	var due int64
	var data []byte
	err = l.Read(ctx).Each(`SELECT id, due, cause, body FROM waiting_campaigns ORDER BY due, id`, nil, func() error {
		var body waitingBody
		if json.Unmarshal(data, &body) != nil || body.Terms == nil || len(body.Terms.Changes) == 0 {
			return fmt.Errorf("the row of %s in waiting_campaigns is damaged; delete it, and state its cause with counterfoil recall", id)
		}
		c := body.Terms
		c.seq, c.reason = noSeq, body.Reason
		waiting = append(waiting, WaitingCampaign{Campaign: c.Campaign, Cause: cause, terms: c, due: time.UnixMicro(due)})
		return nil
	}, &id, &due, &cause, &data)
	for _, w := range waiting {
		useKey(l, w.terms)
	}
	return waiting, err
}

// noSeq is the number of a campaign that has no stored finding.
const noSeq = -1

// withoutFindings returns the campaign's terms, and nothing that its passes have found.
func (c *campaign) withoutFindings() *campaign {
	terms := &campaign{Sources: c.Sources, Reach: c.Reach, Renewed: c.Renewed}
	terms.ID, terms.ChangeSet, terms.Rules = c.ID, c.ChangeSet, c.Rules
	terms.ClosedBy, terms.RebuiltAt = c.ClosedBy, c.RebuiltAt
	terms.Summary = Summary{Asset: c.Asset, Changes: c.Changes, Recall: c.Recall, Since: c.Since, Downstream: c.Downstream, Gaps: c.Gaps, Quarantine: c.Quarantine}
	return terms
}

// cannotSign reports whether an error is one of the keys, and not of the ledger.
func cannotSign(err error) bool {
	return retry.IsPermanent(err) || errors.Is(err, keyring.ErrUnavailable)
}

// postpone takes the result of a pass, and makes its campaign wait if it could not be sealed.
// A refusal is then no error, unless a person is waiting to hear of it.
func (p *pass) postpone(ctx context.Context, failure error) error {
	refused := retry.IsPermanent(failure)
	// After an outage the pass is made again, and until then its set or its runs count as not assessed.
	repeated := !refused && (!p.restate || p.work.Cursor != "")
	if !cannotSign(failure) || repeated || p.closing {
		return failure
	}
	c, due := p.c, time.Now()
	if refused {
		due = due.Add(refusalPause)
	}
	body, err := json.Marshal(waitingBody{c.withoutFindings(), c.reason})
	if err != nil {
		return err
	}
	err = p.Ledger.Write(ctx, func(tx db.Session) error {
		err := tx.Exec(`INSERT INTO waiting_campaigns (id, due, cause, body) VALUES (?, ?, ?, ?)
			ON CONFLICT (id) DO UPDATE SET due = excluded.due, cause = excluded.cause, body = excluded.body`, c.ID, due.UnixMicro(), db.Text(failure.Error()), body)
		if err != nil {
			return err
		}
		return jobs.Commit(tx, jobs.Work{Cursor: p.work.Cursor, Seq: p.work.Seq})
	})
	if err != nil {
		return err
	}
	if !refused {
		return failure
	}
	p.log().Error("a campaign cannot be sealed, and waits", "campaign", c.ID, "error", failure)
	p.refusal = failure
	return p.forgetFindings(ctx)
}

// forgetFindings puts the campaign back as it is stored, for a caller that goes on with it.
func (p *pass) forgetFindings(ctx context.Context) error {
	stored, err := loadOne(ctx, p.Ledger, campaignFilter{Digest: hashid.Digits(p.c.ID)})
	if stored != nil {
		*p.c = *stored
	}
	return err
}

// sealWaiting tries again the campaigns that are due, and in a drain all.
func (e *Engine) sealWaiting(ctx context.Context) error {
	waiting, err := Waiting(ctx, e.Ledger)
	if err != nil {
		return err
	}
	for _, w := range waiting {
		if e.touched == nil && w.due.After(time.Now()) {
			continue
		}
		c, err := e.takeUp(ctx, w.terms)
		if err != nil {
			return err
		}
		if _, err := e.sealWhole(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// sealWhole takes a campaign to the end of the log, so that it waits no more, or else says why it still does.
func (e *Engine) sealWhole(ctx context.Context, c *campaign) (refusal, err error) {
	p := &pass{Engine: e, c: c, work: jobs.Work{Pending: c.lineageJobs()}}
	if err := p.runAll(ctx); err != nil || p.refusal != nil {
		return p.refusal, err
	}
	return nil, e.Ledger.Write(ctx, func(tx db.Session) error { return tx.Exec(`DELETE FROM waiting_campaigns WHERE id = ?`, c.ID) })
}

// takeUp returns the campaign for terms that have waited, with all that has been learnt meanwhile.
func (e *Engine) takeUp(ctx context.Context, terms *campaign) (*campaign, error) {
	c, err := loadOne(ctx, e.Ledger, campaignFilter{Digest: hashid.Digits(terms.ID)})
	if err != nil {
		return nil, err
	}
	if c == nil {
		c = terms
		if c.seq, err = nextSeq(ctx, e.Ledger); err != nil {
			return nil, err
		}
	}
	renewed := map[int]time.Time{}
	maps.Copy(renewed, c.Renewed)
	for i, at := range terms.Renewed {
		renewed[i] = later(renewed[i], at)
	}
	c.Renewed = renewed
	if _, err := c.learnEnds(ctx, e.Ledger); err != nil {
		return nil, err
	}
	if !c.travels() {
		return c, nil
	}
	// If the catalog fails now, the lineage that was kept is the best there is.
	if _, err := c.walkAgain(ctx, e.tracer()); err != nil || !c.described() && terms.described() {
		c.Sources, c.Reach, c.Gaps, c.Downstream = terms.Sources, terms.Reach, slices.Clone(terms.Gaps), terms.Downstream
		c.LineageSealed, c.subject = false, nil
	}
	return c, ctx.Err()
}
