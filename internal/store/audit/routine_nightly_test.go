//go:build integration && nightly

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

func TestTheRoutineFindsEveryEditOfTheLogWithinThePeriod(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		c, ids := filled(t, database, 37)
		c.next(t) // Most edits are now just behind the round.
		restore := c.backup(t, append(logTables, "audit_progress")...)
		for name, e := range logEdits() {
			t.Run(name, func(t *testing.T) {
				defer restore()
				e.edit(t, c.Home, ids)
				require.NotEmpty(t, c.finds(t))
				require.Positive(t, c.problems(t))
			})
		}
		require.Empty(t, c.finds(t))
	})
}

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
