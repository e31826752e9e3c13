package proxy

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
		var proxies []*Proxy
		for range 4 {
			proxies = append(proxies, &Proxy{Gate: &gate.Gate{Ledger: dbtest.Ledger(t, dir, database)}})
		}
		for i := range 24 {
			callers.Go(func() {
				recent, err := proxies[i%len(proxies)].countCall(t.Context(), "crawler", limit)
				if assert.NoError(t, err) && recent < limit {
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
			require.NoError(t, proxies[0].Gate.Ledger.Write(t.Context(), func(tx db.Session) error {
				recent, err := countInLedger(tx, "crawler", limit, time.Now().Add(step.after))
				require.Equal(t, step.want, recent, "after %v", step.after)
				return err
			}))
		}
	})
}
