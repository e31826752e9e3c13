package gate_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

func TestARateLimitHoldsAmongRivalsAndForOnePeriod(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		const limit = 5
		dir := t.TempDir()
		var admitted atomic.Int32
		var callers sync.WaitGroup
		var gates []*gate.Gate
		for range 4 {
			gates = append(gates, &gate.Gate{Ledger: dbtest.Ledger(t, dir, database), Rates: &gate.Rates{Limit: limit}})
		}
		for i := range 24 {
			callers.Go(func() {
				call := gate.Call{Actor: "crawler"}
				if assert.NoError(t, gates[i%len(gates)].CountCall(t.Context(), &call)) && call.RecentCalls < limit {
					admitted.Add(1)
				}
			})
		}
		callers.Wait()
		require.EqualValues(t, limit, admitted.Load())

		for _, step := range []struct {
			passing time.Duration
			want    int
		}{{time.Second, limit}, {time.Minute, 0}, {0, 1}, {-time.Hour, 0}} {
			require.NoError(t, gates[0].Ledger.Write(t.Context(), func(tx db.Session) error {
				return tx.Exec(`UPDATE recent_calls SET at = at - ?`, step.passing.Microseconds())
			}))
			call := gate.Call{Actor: "crawler"}
			require.NoError(t, gates[0].CountCall(t.Context(), &call))
			require.Equal(t, step.want, call.RecentCalls, "after %v", step.passing)
		}
	})
}
