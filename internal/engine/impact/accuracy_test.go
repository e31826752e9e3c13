//go:build integration

package impact_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

type column struct{ Table, Name string }

// A truth is what PostgreSQL says that a query uses. A table has an empty name.
type truth struct {
	query string
	uses  []column
}

func (q truth) reads(table string) bool {
	return slices.ContainsFunc(q.uses, func(c column) bool { return c.Table == table })
}

func (q truth) hasWildcard() bool {
	return strings.Contains(q.query, "SELECT *") || strings.Contains(q.query, ".*") || strings.HasPrefix(q.query, "TABLE ")
}

// askPostgreSQL makes a view of each query, and reads what the view depends on.
func askPostgreSQL(t *testing.T) (schema []column, truths []truth) {
	conn := rt.Must(pgx.Connect(t.Context(), dbtest.Postgres(t)))
	defer conn.Close(t.Context())
	corpus := func(name string) string {
		return string(rt.Must(os.ReadFile(testenv.Path("internal", "sql", "sqlscan", "testdata", name))))
	}
	run := func(sql string) { rt.Must(conn.PgConn().Exec(t.Context(), sql).ReadAll()) }
	columns := func(sql string) []column {
		return rt.Must(pgx.CollectRows(rt.Must(conn.Query(t.Context(), sql)), pgx.RowToStructByPos[column]))
	}
	run("SET synchronous_commit = off;" + corpus("schema.sql"))
	schema = columns(`SELECT table_name::text, column_name::text FROM information_schema.columns WHERE table_schema = 'public'`)
	for query := range strings.Lines(corpus("queries.sql")) {
		query = strings.TrimSpace(query)
		if query == "" || strings.HasPrefix(query, "--") {
			continue
		}
		run("DROP VIEW IF EXISTS probe; CREATE VIEW probe AS SELECT 1 FROM (" + query + "\n) AS q")
		truths = append(truths, truth{query, columns(`SELECT t.relname::text, coalesce(attname::text, '') FROM pg_depend
			JOIN pg_class t ON t.oid = refobjid AND t.relkind = 'r' LEFT JOIN pg_attribute ON attrelid = t.oid AND attnum = refobjsubid
			WHERE classid = 'pg_rewrite'::regclass AND objid IN (SELECT oid FROM pg_rewrite WHERE ev_class = to_regclass('probe'))`)})
	}
	return schema, truths
}

// addRun adds an agent that makes one query. Its name is the query's number.
func addRun(traces ptrace.Traces, n int, query string, started time.Time) {
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	var trace pcommon.TraceID
	binary.BigEndian.PutUint64(trace[:], uint64(traces.ResourceSpans().Len()))
	for i, attributes := range []map[string]any{
		{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": fmt.Sprint(n)},
		{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "run_sql"},
		{"db.system.name": "postgresql", "db.namespace": "shop", "db.query.text": query},
	} {
		span := spans.AppendEmpty()
		span.SetTraceID(trace)
		span.SetSpanID(pcommon.SpanID{byte(i + 1)})
		span.SetParentSpanID(pcommon.SpanID{byte(i)})
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(started))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(started.Add(time.Second)))
		_ = span.Attributes().FromRaw(attributes)
	}
}

func dataset(schema, table string) string {
	return urn.Dataset{Platform: "postgres", Name: "shop." + schema + "." + table, Environment: "PROD"}.String()
}

// catalogOf has each table, and a namesake in another schema.
func catalogOf(schema []column, withColumns bool) []byte {
	fields := map[string][]any{}
	for _, c := range schema {
		fields[c.Table] = append(fields[c.Table], map[string]any{"fieldPath": c.Name, "nativeDataType": "text"})
	}
	var rows []any
	for table := range fields {
		name, value := "datasetProperties", map[string]any{"name": table}
		if withColumns {
			name, value = "schemaMetadata", map[string]any{"fields": fields[table]}
		}
		for _, place := range []string{"public", "archive"} {
			rows = append(rows, map[string]any{
				"entityType": "dataset", "entityUrn": dataset(place, table), "changeType": "UPSERT", "aspectName": name, "aspect": map[string]any{"json": value},
			})
		}
	}
	return rt.Must(json.Marshal(rows))
}

type ratio struct{ hits, of int }

func (r *ratio) add(hit bool) {
	r.of++
	if hit {
		r.hits++
	}
}

func (r ratio) String() string { return fmt.Sprintf("%d/%d", r.hits, r.of) }

// A score counts (run, changed column) pairs. All but missed and stale are clean
// pairs that were cleared.
type score struct{ missed, stale, unused, later, namesake ratio }

func (s *score) add(q truth, c column, place string, f impact.Finding) {
	cleared, used := f.State == materiality.Unaffected, slices.Contains(q.uses, c)
	switch before := f.Started.Before(noon); {
	case place == "archive":
		if used && before {
			s.namesake.add(cleared)
		}
	case used && before:
		s.missed.add(cleared)
		s.stale.add(f.State == materiality.Stale)
	case used:
		s.later.add(cleared)
	case before && q.reads(c.Table) && !q.hasWildcard():
		s.unused.add(cleared)
	}
}

// Each query runs before and after noon, and at noon each column is retyped in turn.
func TestAccuracyAgainstPostgreSQL(t *testing.T) {
	schema, truths := askPostgreSQL(t)
	traces := ptrace.NewTraces()
	for n, q := range truths {
		addRun(traces, n, q.query, noon.Add(-time.Hour))
		addRun(traces, n, q.query, noon.Add(time.Hour))
	}
	for _, variant := range []string{"full", "without columns", "without resolution", "without snapshots"} {
		w := newWorld(t, "", "catalog: {schema: public}")
		w.DataHub = ""
		spans, catalog := filepath.Join(w.Dir, "spans.pb"), filepath.Join(w.Dir, "catalog.json")
		check(t, os.WriteFile(spans, rt.Must(new(ptrace.ProtoMarshaler).MarshalTraces(traces)), 0o600))
		check(t, os.WriteFile(catalog, catalogOf(schema, variant != "without columns"), 0o600))
		if variant == "without resolution" {
			w.OK(t, "compile", spans)
		} else {
			w.OK(t, "compile", spans, "--catalog", catalog)
		}
		var s score
		for _, c := range schema {
			for _, place := range []string{"public", "archive"} {
				supposed, states := retyped(dataset(place, c.Table), c.Name), map[string]impact.Finding{}
				if variant == "without snapshots" {
					supposed.OccurredAt = time.Time{}
				}
				rt.Must(impact.WhatIf(t.Context(), w.ledger, nil, impact.Settings{}, impact.Question{Changes: []change.Change{supposed}}, func(f impact.Finding) error {
					states[fmt.Sprint(f.Agent, f.Started.Before(noon))] = f
					return nil
				}))
				for n, q := range truths {
					for _, started := range []time.Time{noon.Add(-time.Hour), noon.Add(time.Hour)} {
						// What the index does not find counts as called unaffected.
						f, listed := states[fmt.Sprint(fmt.Sprint(n), started.Before(noon))]
						if !listed {
							f.State, f.Started = materiality.Unaffected, started
						}
						s.add(q, c, place, f)
					}
				}
			}
		}
		t.Logf("%-18s  affected called unaffected %v, stale %v; cleared: unused column %v, run after the change %v, namesake table %v",
			variant, s.missed, s.stale, s.unused, s.later, s.namesake)
		if s.missed.hits > 0 || s.missed.of < len(truths) || variant == "full" && s.unused.hits*10 < s.unused.of*9 {
			t.Errorf("%s misses an affected run, or clears under 90%% of unused columns", variant)
		}
	}
}

// A run can be compiled after the catalog has lost a column that it used.
func TestNoLateRunIsClearedOfADroppedColumn(t *testing.T) {
	schema, truths := askPostgreSQL(t)
	comp := rt.Must(compiler.New(newWorld(t, "").keys.Commitment, compiler.Settings{}))
	for _, q := range truths {
		traces := ptrace.NewTraces()
		addRun(traces, 0, q.query, noon.Add(-time.Hour))
		facts, _ := comp.Reduce(traces)
		for _, dropped := range q.uses {
			if dropped.Name == "" {
				continue
			}
			doc := rt.Must(comp.Compile(compiler.Group(facts)[0], func(ref compiler.Reference) (compiler.Asset, error) {
				asset := compiler.Asset{URN: dataset("public", ref.Table), Schema: "after"}
				for _, c := range schema {
					if c.Table == ref.Table && c != dropped {
						asset.Columns = append(asset.Columns, c.Name)
					}
				}
				return asset, nil
			}))
			removal := change.Change{Asset: dataset("public", dropped.Table), Kind: change.FieldRemoved, Field: dropped.Name, OccurredAt: noon, Before: "before"}
			subject := materiality.NewSubject(materiality.Terms{Rules: materiality.Version, Asset: removal.Asset, Changes: []materiality.Cause{{Change: removal}}})
			if f := subject.Assess(usage.Read(rt.Must(receipt.Seal(doc, rt.Issuer)))); !f.State.Affected() {
				t.Errorf("%s is %s after dropping %v", q.query, f.State, dropped)
			}
		}
	}
}
