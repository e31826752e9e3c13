//go:build integration

package publish_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func datasetOf(table string) string {
	return "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.public." + table + ",PROD)"
}

// columnsBy groups the (table, column) rows of a query to the site's PostgreSQL,
// after a statement that is rolled back.
func (s *site) columnsBy(statement, query string) map[string][]string {
	db := s.SQL(s.t)
	defer db.Close()
	tx := receipttest.Must(db.Begin())
	defer func() { must(s.t, tx.Rollback()) }()
	receipttest.Must(tx.Exec(statement))
	found := map[string][]string{}
	for rows := receipttest.Must(tx.Query(query)); rows.Next(); {
		var table, column string
		must(s.t, rows.Scan(&table, &column))
		found[table] = append(found[table], column)
	}
	return found
}

// TestColumnsInReceiptsAgreeWithPostgreSQL goes all the way from spans, through a
// live catalog of PostgreSQL's own schemas, to signed receipts.
func TestColumnsInReceiptsAgreeWithPostgreSQL(t *testing.T) {
	t.Parallel()
	read := func(name string) string {
		return string(receipttest.Must(os.ReadFile(testenv.Path("internal", "sql", "sqlscan", "testdata", name))))
	}
	oracle := newSite(t, dbtest.Postgres(t))
	receipttest.Must(oracle.SQL(t).Exec(read("schema.sql")))
	s := newSite(t, "")
	s.write("config.yaml", "catalog: {database: shop, schema: public}")
	for table, names := range oracle.columnsBy(`SELECT 1`, `SELECT table_name::text, column_name::text FROM information_schema.columns WHERE table_schema = 'public'`) {
		var fields []map[string]any
		for _, name := range names {
			fields = append(fields, map[string]any{"fieldPath": name, "nativeDataType": "text", "type": json.RawMessage(`{"type":{"com.linkedin.schema.StringType":{}}}`)})
		}
		s.server.Put(datasetOf(table), "schemaMetadata", fmt.Sprintf(`{"schemaName":"s","platform":"urn:li:dataPlatform:postgres","version":0,"hash":"",
			"platformSchema":{"com.linkedin.schema.OtherSchema":{"rawSchema":""}},"fields":%s}`, receipttest.Must(json.Marshal(fields))))
	}
	queries := slices.DeleteFunc(strings.Split(read("queries.sql"), "\n"), func(q string) bool { return q == "" || strings.HasPrefix(q, "--") })
	var spans []byte
	for n, query := range queries {
		spans = append(spans, request(n, query)...)
	}
	s.write("spans.pb", string(spans))
	// Receipts come in order of trace id, and so of query.
	receipts := strings.Split(strings.TrimSpace(s.OK(t, "compile", "--no-ledger", filepath.Join(s.Dir, "spans.pb"))), "\n")
	if len(receipts) != len(queries) || len(queries) < 100 {
		t.Fatalf("%d receipts for %d queries", len(receipts), len(queries))
	}
	tables, complete := 0, 0
	for n, query := range queries {
		r := receipttest.Must(receipt.Parse([]byte(receipts[n])))
		for table, used := range oracle.columnsBy("CREATE VIEW probe AS SELECT 1 FROM ("+query+"\n) AS q", `SELECT c.relname::text, coalesce(a.attname::text, '')
			FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
			JOIN pg_class c ON c.oid = d.refobjid AND c.oid <> r.ev_class
			LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.refobjsubid WHERE r.ev_class = to_regclass('probe')`) {
			found := false
			for _, item := range r.Items() {
				if item.URN != datasetOf(table) {
					continue
				}
				found = true
				if item.ColumnCoverage == "complete" {
					complete++
					if slices.ContainsFunc(used, func(column string) bool { return column != "" && !slices.Contains(item.Columns, column) }) {
						t.Errorf("%s: %s is complete with %q, and PostgreSQL has %q", query, table, item.Columns, used)
					}
				}
			}
			tables++
			if !found {
				t.Errorf("%s: no dataset for %s in %q", query, table, columns(r))
			}
		}
	}
	t.Logf("%d queries, %d of %d tables complete", len(queries), complete, tables)
	if 4*complete < 3*tables {
		t.Error("too few tables are complete")
	}
}
