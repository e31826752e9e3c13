//go:build integration

package sqlscan_test

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/otlp"
)

// runOf returns an agent's run with a database span for each statement.
func runOf(statements ...string) ptrace.Traces {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	add := func(start, end int) ptrace.Span {
		s := spans.AppendEmpty()
		s.SetTraceID(pcommon.TraceID{1})
		s.SetSpanID(pcommon.SpanID{byte(spans.Len())})
		s.SetStartTimestamp(pcommon.Timestamp(start))
		s.SetEndTimestamp(pcommon.Timestamp(end))
		return s
	}
	add(1, 9).Attributes().PutStr("gen_ai.operation.name", "invoke_agent")
	for i, statement := range statements {
		s := add(2+i, 3+i)
		s.SetParentSpanID(pcommon.SpanID{1})
		s.Attributes().PutStr("db.system.name", "postgresql")
		s.Attributes().PutStr("db.query.text", statement)
	}
	return traces
}

func urnOf(table string) string {
	return "urn:li:dataset:(urn:li:dataPlatform:postgres," + table + ",PROD)"
}

func catalogOf(schema sqlscan.JudgedSchema) otlp.Catalog {
	return func(ref otlp.Reference) (asset otlp.Asset, _ error) {
		for _, table := range schema.FunctionReads[strings.ToLower(ref.Function)] {
			asset.Reads = append(asset.Reads, urnOf(table))
		}
		for _, name := range []string{ref.Table, schema.Name + "." + ref.Table} {
			if columns := schema.Columns[strings.ToLower(name)]; columns != nil {
				digest := sha256.Sum256([]byte(strings.Join(columns, ",")))
				return otlp.Asset{URN: urnOf(strings.ToLower(name)), Columns: columns, Schema: hex.EncodeToString(digest[:])}, nil
			}
		}
		return asset, nil
	}
}

// clears reports whether a document shows that "schema.table.column" was not used.
// A table with no URN may be any that its name ends.
func clears(doc *dbom.Document, key *dbom.CommitmentKey, name string) bool {
	dot := strings.LastIndexByte(name, '.')
	table, column := name[:dot], name[dot+1:]
	return usage.HidingGaps(doc.Header.Gaps) == nil && !slices.ContainsFunc(doc.Items, func(item dbom.Item) bool {
		named := item.URN == urnOf(table) || item.URN == "" && strings.HasSuffix("."+table, "."+strings.ToLower(item.Table))
		byColumns := item.ColumnCoverage == "complete" && !slices.Contains(item.Columns, column)
		byKeys := item.KeyCoverage == "complete" && !slices.Contains(item.Keys, key.Column(column))
		return named && !byColumns && !byKeys
	})
}

func TestGeneratedQueries(t *testing.T) {
	schema, queries := sqlscan.GenerateJudged(t, 10_000)
	key, err := dbom.NewCommitmentKey(make([]byte, 32))
	require.NoError(t, err)
	compiler, err := otlp.NewCompiler(key, otlp.Settings{})
	require.NoError(t, err)
	for name, catalog := range map[string]otlp.Catalog{"a catalog": catalogOf(schema), "no catalog": nil} {
		var used, unused, cleared, calling int
		for i, q := range queries {
			statements := []string{q.Setting + q.Text}
			if q.Setting != "" && i%2 == 0 {
				statements = []string{q.Setting, q.Text}
			}
			facts, _ := compiler.Reduce(runOf(statements...))
			doc, err := compiler.Compile(otlp.Group(facts)[0], catalog)
			require.NoError(t, err)
			for column := range q.Used {
				require.False(t, clears(doc, key, column), "with %s, %s is cleared in %q", name, column, statements)
			}
			for column := range q.Unused {
				if clears(doc, key, column) {
					cleared++
				}
			}
			used, unused = used+len(q.Used), unused+len(q.Unused)
			calling += min(len(sqlscan.Scan(q.Text, sqlscan.Options{System: "postgresql"}).Functions), 1)
		}
		share := 100 * float64(cleared) / float64(unused)
		t.Logf("%s: %d queries with a user's function; none of %d used columns and %.1f%% of %d unused ones are cleared", name, calling, used, share, unused)
		require.True(t, used > 2*len(queries) && calling > len(queries)/100, "the queries show too little")
		require.GreaterOrEqual(t, share, 95.0, name)
	}
}
