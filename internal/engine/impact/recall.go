package impact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// DryRun assesses a recall as [WhatIf] does a change, and stores nothing.
func DryRun(ctx context.Context, l *ledger.Ledger, source *catalog.Catalog, settings Settings, r RecallRequest, all bool, yield func(Finding) error) (*Summary, error) {
	c, err := r.campaign(ctx, l, settings)
	if err != nil {
		return nil, err
	}
	return Question{All: all}.answer(ctx, l, newTracer(l, source, settings), c, yield)
}

// Recall opens a campaign and seals its findings, or returns the one that the same recall
// has opened before. It delivers nothing, and may be called while the engine runs.
func (e *Engine) Recall(ctx context.Context, r RecallRequest) (found *Campaign, opened bool, err error) {
	stated, err := r.campaign(ctx, e.Ledger, e.Settings)
	if err != nil {
		return nil, false, err
	}
	if err := stated.identify(); err != nil {
		return nil, false, err
	}
	if err := e.checkRoom(stated); err != nil {
		return nil, false, err
	}
	if r.Reason != "" {
		digest := sha256.Sum256([]byte(r.Reason))
		stated.reason = dbom.Commit(stated.key.Nonce([16]byte{}, [8]byte{}, digest, dbom.LabelText), digest, dbom.EncodingText)
	}
	err = e.locked(ctx, func() error {
		// In an outage of the keys it goes on, so that the recall is kept.
		if err := e.assess(ctx, true); err != nil && !cannotSign(err) {
			return err
		}
		if known, err := loadOne(ctx, e.Ledger, campaignFilter{Digest: hashid.Digits(stated.ID)}); known != nil || err != nil {
			return err
		}
		c := *stated
		if c.seq, err = nextSeq(ctx, e.Ledger); err != nil {
			return err
		}
		e.walkFirst(ctx, &c)
		refusal, err := e.sealWhole(ctx, &c)
		err = cmp.Or(err, refusal)
		if cannotSign(err) {
			return fmt.Errorf("%w; the recall is kept and counts for status and the gate, and counterfoil campaigns --drain tries again", err)
		}
		opened = err == nil
		return err
	})
	if err != nil {
		return nil, false, err
	}
	found, err = Find(ctx, e.Ledger, stated.ID)
	return found, opened, err
}

// Close ends a campaign's window at a time, or now if that is zero. If the window has ended
// already, it states when the tables downstream were rebuilt that report no builds.
func (e *Engine) Close(ctx context.Context, id string, until time.Time, by string) (*Campaign, error) {
	if err := cmp.Or(checkTime(until), checkNames(by)); err != nil {
		return nil, err
	}
	err := e.locked(ctx, func() error {
		if err := e.assess(ctx, true); err != nil {
			return err
		}
		c, err := find(ctx, e.Ledger, id)
		if err != nil {
			return err
		}
		if news, err := c.close(until.UTC()); !news {
			return err
		}
		c.ClosedBy, c.subject = cmp.Or(by, "unnamed"), nil
		return (&pass{Engine: e, c: c, closing: true}).runAll(ctx)
	})
	if err != nil {
		return nil, err
	}
	return Find(ctx, e.Ledger, id)
}

// Lasts reports whether the cause still flags new runs.
func (s *Summary) Lasts() bool {
	return slices.ContainsFunc(s.Changes, func(each materiality.Cause) bool { return each.Lasts() && each.Until.IsZero() })
}

// close reports whether it changed the campaign.
func (c *campaign) close(stated time.Time) (bool, error) {
	until := cmp.Or(stated, time.Now().UTC().Truncate(time.Millisecond))
	if !c.rules().FollowsLinks() || slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return each.Lasts() && !each.Fault() }) ||
		!slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return each.Fault() }) {
		return false, badInput("%s has no window to close: only a recall or a failed check has, under the present rules; settle its runs with counterfoil recover", c.ID)
	}
	if c.Lasts() {
		return true, c.endFaults(until)
	}
	mended := c.mendedAt()
	switch {
	case stated.IsZero() && c.ClosedBy != "", stated.Equal(mended) && c.ClosedBy != "", !stated.IsZero() && stated.Equal(c.RebuiltAt):
		return false, nil
	case !c.RebuiltAt.IsZero():
		return false, badInput("%s is closed, and its tables are stated to have been rebuilt at %s; to flag more runs, open another recall", c.ID, formatTime(c.RebuiltAt))
	case c.Reach == nil && (stated.IsZero() || stated.Equal(mended)):
		return false, nil
	case c.Reach == nil || until.Before(mended):
		return false, badInput("the window of %s ended at %s, and that cannot be changed; to flag more runs, open another recall", c.ID, formatTime(mended))
	}
	c.RebuiltAt = until
	return true, nil
}

func (c *campaign) endFaults(until time.Time) error {
	for i := range c.Changes {
		each := &c.Changes[i]
		if !each.Fault() || !each.Until.IsZero() {
			continue
		}
		// A check is known to have failed for as long as it was reported to.
		earliest := c.lastReported(i)
		if each.Kind == materiality.Recalled {
			earliest = each.Since
		}
		if !until.After(earliest) {
			return badInput("the window would end at %s, and the cause held at %s", formatTime(until), formatTime(earliest))
		}
		each.Until = until
	}
	return nil
}

func (s *Summary) describeRecall(quote func(string) string) string {
	var fields []string
	for _, each := range s.Changes {
		if each.Field != "" {
			fields = append(fields, quote(each.Field))
		}
	}
	text := "recall"
	switch r := s.Recall; {
	case fields != nil:
		text += " of " + strings.Join(fields, ", ")
	case r.Model != "":
		text += " of the model " + quote(r.Model)
	case r.Prompt != "":
		text += " of the prompt " + quote(r.Prompt)
	case r.Tool != "":
		text += " of the tool " + quote(r.Tool)
	case r.Agent != "":
		text += " of the agent " + quote(r.Agent)
	case r.Instructions != nil:
		text += " of the system instructions of " + quote(hashid.Short(r.Receipt))
	case r.Run != "":
		text += " of the decision " + quote(hashid.Short(r.Receipt))
	case r.Document != "":
		text += " of a document"
	case r.Ref != "":
		text += " of a ref"
	}
	return text + " (" + DescribeWindow(s.Changes[0].Since, s.Changes[0].Until) + ")"
}

// DescribeWindow gives a window in UTC. Either time may be zero.
func DescribeWindow(from, until time.Time) string {
	text := "with no start"
	if !from.IsZero() {
		text = "from " + formatTime(from)
	}
	if until.IsZero() {
		return text + ", still open"
	}
	return text + ", until " + formatTime(until)
}
