package keyring_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// A campaignHome has a key that signs at most what AWS KMS does.
type campaignHome struct {
	*remoteHome
	t      *testing.T
	engine *impact.Engine
	runs   int
}

func newCampaignHome(t *testing.T, database string) *campaignHome {
	h := newHomeIn(t, keyring.SchemeAWS, database)
	e := &impact.Engine{Ledger: h.ledger, Keyring: rt.Must(h.Config.NewKeyring()), Settings: h.Config.Impact}
	e.Settings.SourceTables = []string{"*"}
	return &campaignHome{remoteHome: h, t: t, engine: e}
}

// reader seals a run that read every column of an asset.
func (h *campaignHome) reader(asset string) *usage.Run {
	h.runs++
	doc := datahubtest.Run("pricing", h.runs, asset)
	doc.Items[0].Via = "db-span"
	entry := rt.Must(h.keys.Seal(h.t.Context(), doc))
	rt.Must(h.ledger.Append(h.t.Context(), h.keys, entry))
	return usage.Read(entry.Receipt())
}

func (h *campaignHome) drain(changes ...change.Change) {
	for _, each := range changes {
		rt.Must(feed.AddSets(h.t.Context(), h.ledger, "test", rt.Must(change.NewSet(each))))
	}
	_, err := h.engine.Drain(h.t.Context())
	require.NoError(h.t, err)
}

func (h *campaignHome) expect(run *usage.Run, state string, quarantined bool) {
	h.t.Helper()
	answer := rt.Must(status.Look(h.t.Context(), h.ledger, nil, status.Query{ID: run.ID}))
	require.Equal(h.t, []any{state, quarantined}, []any{string(answer.State), answer.Quarantined}, "%+v", answer.Findings)
}

func (h *campaignHome) expectWaiting(n int) {
	h.t.Helper()
	require.Len(h.t, rt.Must(impact.Waiting(h.t.Context(), h.ledger)), n)
	rebuilder := &impact.Rebuilder{Ledger: h.ledger, Authority: func() (impact.Authority, error) { return impact.AuthorityOf(h.keys), nil }}
	require.NoError(h.t, rebuilder.Check(h.t.Context(), func(detail string) { h.t.Error(detail) }))
}

type noDrafts struct{}

func (noDrafts) Giving(context.Context, []usage.Topic) ([]*usage.Run, error) { return nil, nil }
func (noDrafts) All(context.Context) ([]*usage.Run, error)                   { return nil, nil }

// holds reports whether the gate would find that a run like this one goes into quarantine.
func (h *campaignHome) holds(run *usage.Run) bool {
	forecaster := h.engine.NewForecaster()
	if !rt.Must(forecaster.CatchUp(h.t.Context())) {
		return false
	}
	concerns := rt.Must(forecaster.Forecast(h.t.Context(), []*usage.Run{run}, nil, noDrafts{}))
	return len(concerns) > 0 && concerns[0].Quarantined
}

func TestACampaignThatCannotBeSignedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := newCampaignHome(t, database)
		orders, customers, events := h.reader(datahubtest.Orders), h.reader(datahubtest.Customers), h.reader(datahubtest.OrderEvents)
		h.drain(change.Change{Asset: datahubtest.Orders, Kind: change.FieldRemoved, Field: strings.Repeat("x", 4000), OccurredAt: time.Now()})
		require.True(t, h.holds(orders))
		require.False(t, h.holds(events))
		h.drain(change.Change{Asset: datahubtest.Customers, Kind: change.AssetRemoved, OccurredAt: time.Now()})
		h.expect(orders, "at-risk", false)
		h.expect(customers, "stale", true)
		h.expect(events, "unaffected", false)
		h.expectWaiting(1)
	})
}

func TestACampaignWaitsUntilItsNextPartIsSigned(t *testing.T) {
	t.Parallel()
	h := newCampaignHome(t, "")
	first := h.reader(datahubtest.Orders)
	failed := change.Change{Asset: datahubtest.Orders, Kind: change.AssertionFailed, Cause: "urn:li:assertion:a", OccurredAt: time.Unix(1e9, 0)}
	h.drain(failed)
	late := h.reader(datahubtest.Orders)
	h.service.before = func(location string) error {
		if strings.HasSuffix(location, "issuer") {
			return retry.Permanent(errors.New("it is too long"))
		}
		return nil
	}
	failed.Ended, failed.OccurredAt = true, time.Now()
	h.drain(failed)
	h.expect(first, "stale", true)
	h.expect(late, "stale", false)
	require.Len(t, rt.Must(impact.Waiting(t.Context(), h.ledger)), 1)

	h.service.before = nil
	h.drain()
	h.expect(late, "stale", true)
	h.expectWaiting(0)
	campaign := rt.Must(impact.Campaigns(t.Context(), h.ledger, impact.Selection{}))[0]
	require.Equal(t, []any{2, false}, []any{campaign.Counts.Stale, campaign.Lasts()})
}

func TestARecallOutlastsAnOutageOfTheKeys(t *testing.T) {
	t.Parallel()
	h := newCampaignHome(t, "")
	orders, customers := h.reader(datahubtest.Orders), h.reader(datahubtest.Customers)
	h.service.before = func(string) error { return errors.New("it is down") }
	for _, asset := range []string{datahubtest.Orders, datahubtest.Customers} {
		_, _, err := h.engine.Recall(t.Context(), impact.RecallRequest{Asset: asset, Reason: "bad load"})
		require.ErrorContains(t, err, "the recall is kept")
	}
	h.expect(orders, "stale", false)
	require.True(t, h.holds(customers))

	h.service.before = nil
	h.drain()
	h.expect(orders, "stale", true)
	h.expect(customers, "stale", true)
	h.expectWaiting(0)
	part := rt.Must(h.ledger.Find(t.Context(), rt.Must(impact.Campaigns(t.Context(), h.ledger, impact.Selection{}))[0].Receipt))
	require.Contains(t, string(rt.Must(part.Parse()).Bytes()), `"type":"reason"`)
}
