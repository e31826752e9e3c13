package events_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
)

func TestWindowsAndRebuildsInEvents(t *testing.T) {
	store := newStore(t)
	hour := func(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC) }
	send := func(entity, name, value string) []feed.StoredSet {
		const form = `{"entityUrn":%q,"changeType":"UPSERT","aspectName":%q,"aspect":{"value":%s},"created":{"time":%d}}`
		return apply(t, store, fmt.Appendf(nil, form, entity, name, value, hour(20).UnixMilli()))
	}
	ran := func(at int, result string) []feed.StoredSet {
		return send(assertion, "assertionRunEvent", run(hour(at), result))
	}
	require.Zero(t, ran(1, "FAILURE")[0].Changes[0].Since)
	ran(2, "SUCCESS")
	ran(4, "SUCCESS")
	ran(3, "SUCCESS")
	ran(5, "ERROR")
	failed := ran(6, "FAILURE")[0]
	require.Equal(t, hour(4), failed.Changes[0].Since)

	bare := failed.Changes[0]
	bare.Since = time.Time{}
	require.Equal(t, failed.ID(), change.Set{Changes: []change.Change{bare}}.ID(), "a detail is no part of the id")

	started := strings.Replace(incidentInfo("ACTIVE"), "{", fmt.Sprintf(`{"startedAt":%d,`, hour(7).UnixMilli()), 1)
	require.Equal(t, hour(7), send(incident, "incidentInfo", started)[0].Changes[0].Since)

	for at, kind := range []string{`"CREATE"`, `"INSERT"`, `"CREATE","partitionSpec":{"type":"PARTITION","partition":"1"}`, `"ALTER"`, `"CREATE"`} {
		send(orders, "operation", fmt.Sprintf(`{"operationType":%s,"lastUpdatedTimestamp":%d}`, kind, hour(at).UnixMilli()))
	}
	build, err := feed.RebuildAfter(t.Context(), store.Ledger, orders, hour(1))
	require.NoError(t, err)
	require.Equal(t, hour(4), build.At)
}

func TestLineageThatDataHubHasLostStillHoldsForEarlierRuns(t *testing.T) {
	const mart = "urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.mart,PROD)"
	server, store := datahubtest.New(t), newStore(t)
	buildFrom := func(parent string) time.Time {
		put(server, mart, "upstreamLineage", fmt.Sprintf(`{"upstreams":[{"dataset":%q,"type":"COPY"}]}`, parent))
		return time.Now()
	}
	buildFrom(orders)
	buildFrom(datahubtest.Customers)
	then := buildFrom(orders)
	buildFrom(datahubtest.Customers)
	apply(t, store, server.Events()...)
	history := feed.History(store.Ledger, metadata.Live(server.Client(), time.Minute))
	require.Equal(t, []string{mart}, history.At(then).Descendants(t.Context(), orders, 5, 10).Order)
	require.Empty(t, history.At(time.Now().Add(time.Second)).Descendants(t.Context(), orders, 5, 10).Order)
}

func TestAViewThatIsReplacedCountsOnce(t *testing.T) {
	h, server := clitest.New(t, ""), datahubtest.New(t)
	view := func(sql string) string {
		return fmt.Sprintf(`{"viewLanguage":"SQL","materialized":false,"viewLogic":%q}`, sql)
	}
	for _, sql := range []string{"select a from t", "SELECT a\nFROM t -- the same", "select a from t where b"} {
		put(server, orders, "viewProperties", view(sql))
	}
	store := storeIn(t, h)
	apply(t, store, server.Events()...)
	h.OK(t, "changes", "diff", catalogOf(t, orders, "viewProperties", view("select a from t")), catalogOf(t, orders, "viewProperties", view("select a from t where b")))
	wantSets(t, stored(t, store), "definition-changed")
}
