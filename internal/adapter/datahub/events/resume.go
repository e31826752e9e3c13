package events

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Resume tells the feeds of conditions that the ledger knows only from receipts, as
// after a restore, so that they notice when one ends or starts again.
func Resume(ctx context.Context, l *ledger.Ledger, conditions []change.Condition) error {
	for _, c := range conditions {
		entity, aspect, source := trackOf(c)
		if entity == "" {
			continue
		}
		err := feed.Update(ctx, l, feed.Reconcile, func(tx *feed.Tx) error {
			stored, err := tx.Tracks([]string{entity})
			if err != nil {
				return err
			}
			track, err := feed.ParseTrack(entity, stored[entity][aspect])
			if err != nil || !track.Assume(c, source) {
				return err
			}
			// The track is right if the campaign has yet to hear of an end.
			if ended, err := tx.HasEnded(c.Change); err != nil || ended && c.Until.IsZero() {
				return err
			}
			body, err := json.Marshal(track)
			if err != nil {
				return err
			}
			return tx.Remember(feed.Tracks{entity: {aspect: body}})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// trackOf names the aspect in which a condition shows, if that can be told. A
// field's URN cannot, but its events hold the value before them and need no track.
func trackOf(c change.Condition) (entity, aspect string, source change.Source) {
	switch {
	case urn.Type(c.Cause) == "assertion":
		return c.Cause, mcl.AssertionAspect, change.Sampled
	case urn.Type(c.Cause) == "incident":
		return c.Cause, mcl.IncidentAspect, change.Read
	case c.Field == "" && c.Cause == change.CauseDeprecation:
		return c.Asset, "deprecation", change.Read
	case c.Field == "" && (c.Cause == change.CauseSoftDelete || c.Cause == change.CauseStage):
		return c.Asset, "status", change.Read
	case c.Cause == change.CauseUnpublished:
		return c.Asset, "documentInfo", change.Read
	}
	return "", "", ""
}
