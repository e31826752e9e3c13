//go:build integration

package audit_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func TestTheRoutineFindsEveryEditOfADerivedTableWithinThePeriod(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.NewSite(t, database)
		for _, fill := range fillers {
			fill(t, h)
		}
		c := newCalendar(t, h.Home, rt.Must(h.App(t).Derived(t.Context()))...)
		require.Empty(t, c.finds(t))
		restore := c.backup(t, append(slices.Collect(maps.Keys(edits)), "audit_progress")...)
		for _, statement := range slices.Concat(slices.Collect(maps.Values(edits))...) {
			h.Exec(t, statement)
			require.NotEmpty(t, c.finds(t), statement)
			restore()
		}
	})
}
