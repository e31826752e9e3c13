package gate

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

func TestARateLimitHoldsAmongRivalsAndForOnePeriod(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		const limit = 5
		dir := t.TempDir()
		var admitted atomic.Int32
		var callers sync.WaitGroup
		var gates []*Gate
		for range 4 {
			gates = append(gates, &Gate{Ledger: dbtest.Ledger(t, dir, database), Rates: &Rates{Limit: limit}})
		}
		for i := range 24 {
			callers.Go(func() {
				call := Call{Actor: "crawler"}
				if assert.NoError(t, gates[i%len(gates)].CountCall(t.Context(), &call)) && call.RecentCalls < limit {
					admitted.Add(1)
				}
			})
		}
		callers.Wait()
		require.EqualValues(t, limit, admitted.Load())

		for _, step := range []struct {
			after time.Duration
			want  int
		}{{time.Second, limit}, {ratePeriod, 0}, {ratePeriod, 1}, {-time.Hour, 0}} {
			require.NoError(t, gates[0].Ledger.Write(t.Context(), func(tx db.Session) error {
				recent, err := countInLedger(tx, "crawler", limit, time.Now().Add(step.after))
				require.Equal(t, step.want, recent, "after %v", step.after)
				return err
			}))
		}
	})
}
