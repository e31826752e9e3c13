package proxy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func TestPendingChangesAreAssessedBeforeAnApprovedCallRuns(t *testing.T) {
	w := parallelWorld(t)
	id, l := w.approved(risky), dbtest.Ledger(t, w.Dir, w.Database)
	set := rt.Must(change.NewSet(change.Change{Asset: dataset("other"), Kind: change.AssetRemoved, OccurredAt: time.Now()}))
	rt.Must(feed.AddSets(t.Context(), l, "test", set))
	pending := func() any {
		n, _, err := impact.Pending(t.Context(), l)
		require.NoError(t, err)
		return n
	}
	require.EqualValues(t, 1, pending())

	w.agent().call(risky)
	require.Equal(t, "finished", w.plan(id).Get("state").Str)
	require.Zero(t, pending())
}
