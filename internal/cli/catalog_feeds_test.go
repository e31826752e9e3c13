package cli_test

import (
	"database/sql"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var settings catalog.Settings

func artifact(elem ...string) string {
	return testenv.Path(append([]string{"testdata", "catalogs", "dbt"}, elem...)...)
}

func inShop(name string) string { return settings.Dataset("postgres", "shop", name) }

func write(t testing.TB, folder, name, text string) string {
	file := filepath.Join(folder, name)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func text(file string) string { return string(rt.Must(os.ReadFile(file))) }

func execute(t testing.TB, driver, database, script string) {
	db := rt.Must(sql.Open(driver, database))
	defer db.Close()
	_, err := db.Exec(script)
	require.NoError(t, err)
}

// lines describes each change as "table kind field".
func lines(sets []feed.StoredSet) (all []string) {
	for _, set := range sets {
		for _, c := range set.Changes {
			key, _ := urn.ParseDataset(c.Asset)
			line := fmt.Sprintln(key.Name, c.Kind, c.Field, map[bool]string{true: "ended"}[c.Ended], map[bool]string{true: "widening"}[c.Widening])
			all = append(all, strings.Join(strings.Fields(line), " "))
		}
	}
	return all
}

// dump returns all that the feeds' tables hold.
func dump(t testing.TB, store *feed.Store) (all string) {
	var body []byte
	for _, table := range []string{"change_sets", "change_tracks", "lineage_versions", "catalog_entries", "run_events"} {
		require.NoError(t, store.Ledger.Read(t.Context()).Each(`SELECT body FROM `+table, nil, func() error { all += string(body); return nil }, &body))
	}
	return all
}

func TestAFollowedDatabase(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		l, file := dbtest.Ledger(t, testenv.HomeDir(t), database), filepath.Join(t.TempDir(), "shop.db")
		store, seen := &feed.Store{Ledger: l}, int64(0)
		// Each reading is that of a new process.
		read := func(values ...string) error {
			time.Sleep(2 * time.Millisecond)
			store.Catalog = catalog.Unread(os.ErrNotExist)
			return (&sources.Follower{Store: store, Values: values, Log: slog.New(slog.DiscardHandler)}).Step(t.Context())
		}
		news := func() []string {
			sets := rt.Must(feed.Sets(t.Context(), l, seen, 100))
			seen += int64(len(sets))
			return lines(sets)
		}
		after := func(script string, want ...string) {
			t.Helper()
			execute(t, "sqlite", file, script)
			require.NoError(t, read(file))
			require.Equal(t, want, news(), script)
		}
		const rates = `CREATE TABLE rates (rate INT, note TEXT);`
		after(rates + `CREATE TABLE prices (sku TEXT, price INT); CREATE VIEW mart AS SELECT sku, price + 0 AS price FROM prices WHERE sku <> 'secret'`)
		after(`DROP VIEW mart; CREATE VIEW mart AS select sku, price+0 as price /* the same */ from prices where sku <> 'secret'`)
		after(`DROP VIEW mart; CREATE VIEW mart AS SELECT sku, price + 1 AS price FROM prices WHERE sku <> 'secret'`, "mart definition-changed price")
		after(`DROP TABLE rates`, "rates asset-removed")
		after(`SELECT 1`)
		after(rates, "rates asset-removed ended")
		after(`DROP TABLE rates; CREATE TABLE rates (rate BIGINT, note INT)`, "rates field-retyped note", "rates field-retyped rate widening")
		after(`DROP TABLE rates`, "rates asset-removed")
		after(rates)

		good := text(file)
		execute(t, "sqlite", file, `DROP VIEW mart; DROP TABLE prices; DROP TABLE rates`)
		require.ErrorIs(t, read(file), sources.ErrEmpty)
		require.Contains(t, rt.Must(feed.StateOf(t.Context(), l, feed.Catalog)).Failure, "it is empty")
		write(t, filepath.Dir(file), "shop.db", good)
		after(`ALTER TABLE rates DROP COLUMN note`, "rates field-removed note")
		require.Empty(t, rt.Must(feed.StateOf(t.Context(), l, feed.Catalog)).Failure)

		require.NoError(t, read(artifact("1.12")))
		require.Empty(t, news(), "other sources are no deletion")
		require.NotContains(t, dump(t, store), "secret")
	})
}

func diff(t *testing.T, old, next []string) []string {
	t.Helper()
	d := feed.Compare(rt.Must(sources.ReadOld(t.Context(), settings, old...)), rt.Must(sources.ReadNew(t.Context(), settings, next...)), time.Now(), false)
	return lines(rt.Must((&feed.Store{Ledger: dbtest.Ledger(t, testenv.HomeDir(t), "")}).Apply(t.Context(), feed.Diff, d)))
}

func TestWhatASourceDoesNotTellHasNotChanged(t *testing.T) {
	t.Parallel()
	target, events := artifact("1.12"), artifact("openlineage.jsonl")
	alone := write(t, t.TempDir(), "manifest.json", text(artifact("1.12", "manifest.json")))
	require.Empty(t, diff(t, []string{target}, []string{alone}), "with no catalog.json the columns are not known")
	rotated := write(t, t.TempDir(), "events", strings.Join(strings.Split(text(events), "\n")[:2], "\n"))
	require.Empty(t, diff(t, []string{events}, []string{rotated}))

	edited := write(t, t.TempDir(), "manifest.json", strings.ReplaceAll(text(alone), "select sku, price from", "select sku, price * 2 as price from"))
	require.Equal(t, []string{"shop.analytics.mart_prices definition-changed price"}, diff(t, []string{alone, events}, []string{edited, events}))
}

func TestATableThatOnlyFilesStillDescribeIsGone(t *testing.T) {
	t.Parallel()
	folder, table := t.TempDir(), settings.Dataset("sqlite", "rates")
	described := write(t, folder, "c.json", fmt.Sprintf(`{"entityUrn":%q,"aspectName":"status","aspect":{"json":{"removed":false}}}`, table))
	old, next := filepath.Join(folder, "old.db"), filepath.Join(folder, "new.db")
	execute(t, "sqlite", old, `CREATE TABLE prices (a INT); CREATE TABLE rates (a INT)`)
	execute(t, "sqlite", next, `CREATE TABLE prices (a INT)`)
	require.Equal(t, []string{"rates asset-removed"}, diff(t, []string{old, described}, []string{next, described}))
}

func TestDbtResultsOpenAWindowAtTheLastPass(t *testing.T) {
	t.Parallel()
	store := &feed.Store{Ledger: dbtest.Ledger(t, testenv.HomeDir(t), "")}
	apply := func(name string) []feed.StoredSet {
		return rt.Must(store.Apply(t.Context(), feed.File, rt.Must(sources.Pipelines{}.DbtResults(artifact("1.12", name)))))
	}
	require.Empty(t, apply("run_results.json"))
	progress := rt.Must(feed.ProgressOf(t.Context(), store.Ledger))
	require.Equal(t, feed.Progress{Lineage: 7, Rebuilds: 1}, progress)
	sets := apply("run_results-failed.json")
	require.ElementsMatch(t, []string{"shop.analytics.mart_prices assertion-failed price", "shop.raw.prices assertion-failed price"}, lines(sets))
	for _, set := range sets {
		require.WithinRange(t, set.Changes[0].Since, set.OccurredAt().Add(-2*time.Minute), set.OccurredAt().Add(-time.Second))
	}
	require.Empty(t, apply("run_results.json"))
	require.Empty(t, apply("run_results-failed.json"))
	require.Equal(t, progress, rt.Must(feed.ProgressOf(t.Context(), store.Ledger)))
	require.Equal(t, []string{"shop.raw.orders freshness-incident"}, lines(apply("sources.json")))

	after := func(table string, at time.Time) feed.Build {
		return rt.Must(feed.RebuildAfter(t.Context(), store.Ledger, inShop(table), at))
	}
	built := after("analytics.MART_PRICES", time.Time{})
	require.True(t, built.Found)
	require.Equal(t, feed.Build{Reported: true}, after("analytics.mart_prices", built.Started.Add(time.Millisecond)))
	require.Equal(t, feed.Build{}, after("raw.prices", time.Time{}))
}

func push(t *testing.T, store *feed.Store, bodies ...string) (sets []feed.StoredSet) {
	for _, body := range bodies {
		events := rt.Must(sources.Pipelines{}.ReadEvents(strings.NewReader(body), 100))
		sets = append(sets, rt.Must(store.Apply(t.Context(), feed.Lineage, rt.Must(store.JoinRuns(t.Context(), events))))...)
	}
	return sets
}

func TestEventsGiveTheSameAloneAndTogether(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		all := strings.TrimSpace(text(artifact("openlineage.jsonl")))
		singly, together := &feed.Store{Ledger: dbtest.Ledger(t, testenv.HomeDir(t), database)}, &feed.Store{Ledger: dbtest.Ledger(t, testenv.HomeDir(t), "")}
		got, want := push(t, singly, strings.Split(all, "\n")...), push(t, together, all)
		bodies := func(sets []feed.StoredSet) (all []string) {
			for _, set := range sets {
				all = append(all, string(set.Bytes()))
			}
			return all
		}
		require.Len(t, want, 2)
		require.ElementsMatch(t, bodies(want), bodies(got))
		require.Equal(t, "09:42:31", got[0].Changes[0].Since.Format(time.TimeOnly), "the pass can be as old as its command")
		require.Empty(t, push(t, singly, all))

		spread := feed.History(singly.Ledger, nil).At(time.Now()).Spread(t.Context(), inShop("raw.prices"), []string{"price"}, 10, 100)
		require.Equal(t, catalog.Effect{Columns: []string{"revenue"}}, spread.Effects[inShop("analytics.revenue")])
		require.NotRegexp(t, `(?i)where active|in euros|example\.com`, dump(t, singly))

		// A build tests a source before it builds on it, so the mart counts as built after the pass.
		for _, check := range rt.Must(sources.Pipelines{}.ReadEvents(strings.NewReader(all), 100)).(sources.Events).Results(settings).Checks {
			if check.Passed && check.Asset == inShop("raw.prices") {
				require.True(t, rt.Must(feed.RebuildAfter(t.Context(), singly.Ledger, inShop("analytics.mart_prices"), check.At)).Found)
			}
		}
	})
}

func TestEventsOfJobsAddUp(t *testing.T) {
	t.Parallel()
	store := &feed.Store{Ledger: dbtest.Ledger(t, testenv.HomeDir(t), "")}
	event := func(kind, run string, hour int, rest string) string {
		return fmt.Sprintf(`{"eventType":%q,"eventTime":"2026-01-01T%02d:00:00Z","run":{"runId":%q},"job":{"name":%[3]q},%s}`, kind, hour, run, rest)
	}
	reads := func(table string) string {
		return `"inputs":[{"namespace":"postgres://h","name":"shop.` + table + `"}]`
	}
	writes := func(columnType string) string {
		return `"outputs":[{"namespace":"postgres://h","name":"shop.mart","facets":{"lifecycleStateChange":{"lifecycleStateChange":"OVERWRITE"},
			"schema":{"fields":[{"name":"a","type":"` + columnType + `"}]}}}]`
	}
	first := event("COMPLETE", "1", 2, writes("int"))
	require.Empty(t, push(t, store, first, event("START", "1", 1, reads("prices"))))
	require.Equal(t, 1, rt.Must(feed.RebuildAfter(t.Context(), store.Ledger, inShop("mart"), time.Time{})).Started.Hour())
	sets := push(t, store, event("START", "2", 3, reads("rates")), event("COMPLETE", "2", 4, writes("text")), first)
	require.Equal(t, []string{"shop.mart field-retyped a"}, lines(sets))
	require.Equal(t, []string{inShop("prices"), inShop("rates")}, rt.Must(feed.History(store.Ledger, nil).At(time.Now()).Upstream(t.Context(), inShop("mart"))))

	for body, cause := range map[string]string{
		strings.Replace(first, "2026", "2999", 1):         "in the future",
		strings.Replace(first, "shop.mart", `a\u0000`, 1): "control character",
		`{"entityUrn":"a"}`:                               "not an OpenLineage event",
	} {
		_, err := sources.Pipelines{}.ReadEvents(strings.NewReader(body), 100)
		require.ErrorContains(t, err, cause)
	}
}

func TestServeFollowsItsSourcesAndTakesEvents(t *testing.T) {
	t.Parallel()
	h, file := clitest.New(t, ""), filepath.Join(t.TempDir(), "shop.db")
	s := servetest.StartIn(t, h, "--catalog", file, "--catalog-interval", "50ms")
	says := func(want string, args ...string) {
		t.Helper()
		servetest.Eventually(t, want, func() bool { return strings.Contains(h.OK(t, args...), want) })
	}
	says("no such file", "changes", "feeds")
	execute(t, "sqlite", file+".new", `CREATE TABLE prices (sku TEXT, price INT)`)
	require.NoError(t, os.Rename(file+".new", file))
	says("  -\n", "changes", "feeds")
	s.Stop(t)
	execute(t, "sqlite", file, `ALTER TABLE prices DROP COLUMN price`)
	s = s.Restart(t)
	says("field-removed price", "changes", "list")

	post := func(scope, body string) int {
		token := strings.TrimSpace(h.OK(t, "token", "create", fmt.Sprint(scope, len(body)), "--scope", scope))
		return servetest.Do(t, http.MethodPost, s.API+"/api/v1/lineage", []byte(body), "Authorization", "Bearer "+token).Status
	}
	events := text(artifact("openlineage.jsonl"))
	require.Equal(t, []int{403, 400, 400, 200}, []int{post("read", events), post("changes", ""), post("changes", "{}"), post("changes", events)})
	says("assertion-failed price", "changes", "list")
}

func TestServeTakesSpansWhileADatabaseIsDown(t *testing.T) {
	t.Parallel()
	listener := rt.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	h, url := clitest.New(t, ""), "postgres://reader:hunter2@"+listener.Addr().String()+"/shop"
	write(t, h.Dir, "config.yaml", "catalog: {wait: 0s}")
	s := servetest.StartIn(t, h, "--catalog", url)
	s.Send(t, []byte(trace(1, time.Now(), "select price from analytics.mart_prices")))
	s.Receipts(t, 1)
	servetest.Eventually(t, "the feed to fail", func() bool { return strings.Contains(h.OK(t, "changes", "feeds"), "cannot load the catalog") })
	s.Stop(t)
	said := slices.Concat([]string{s.Logs(), h.Run("changes", "apply", url).Stderr, h.Run("changes", "diff", url, url).Stderr})
	for _, file := range rt.Must(filepath.Glob(filepath.Join(h.Dir, "ledger.db*"))) {
		said = append(said, text(file))
	}
	require.False(t, strings.Contains(strings.Join(said, ""), "hunter2"))
}

// trace is that of an agent's run with one query, whose ref is run-N.
func trace(n int, at time.Time, query string) string {
	span := func(id int, name string, attributes ...string) string {
		var list []string
		for pair := range slices.Chunk(attributes, 2) {
			list = append(list, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, pair[0], pair[1]))
		}
		parent := map[bool]string{true: fmt.Sprintf("%016x", id-1)}[id > 1]
		return fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","parentSpanId":%q,"name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%s]}`,
			n, id, parent, name, at.UnixNano()+int64(id)*1e5, at.UnixNano()+int64(10-id)*1e5, strings.Join(list, ","))
	}
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join([]string{
		span(1, "invoke_agent pricing", "gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "pricing", "dbom.ref", fmt.Sprint("run-", n)),
		span(2, "execute_tool look_up", "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "look_up"),
		span(3, "query", "db.system.name", "postgresql", "db.namespace", "shop", "db.query.text", query),
	}, ",") + `]}]}]}`
}
