//go:build integration

package server_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func TestReplicasBehindPgBouncer(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, dbtest.PgBouncer(t, dbtest.Postgres(t)))
	replicas := []*servetest.Server{servetest.StartIn(t, home), servetest.StartIn(t, home)}
	var bodies [][]byte
	for i := range 40 {
		bodies = append(bodies, newBody())
		replicas[i%2].Send(t, bodies[i])
	}
	for _, s := range replicas {
		wantAnswer(t, s.Get(t, "/readyz"), http.StatusOK, "ok")
		require.NotContains(t, s.Logs(), `"level":"ERROR"`)
	}
	sealed := replicas[0].Receipts(t, len(bodies))
	sameIDs(t, sealed, compiled(t, home, bodies...))
	home.OK(t, "doctor")
}
