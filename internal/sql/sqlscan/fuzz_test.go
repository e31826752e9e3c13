package sqlscan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var systems = []string{"", "postgresql", "mysql", "mssql", "oracle", "sqlite", "snowflake", "bigquery", "spark",
	"duckdb", "clickhouse", "redshift", "trino"}

func FuzzScan(f *testing.F) {
	for _, c := range scanCases {
		f.Add(c.text, uint8(slices.Index(systems, c.system)), false)
	}
	for _, c := range slices.Concat(formCases, sessionCases) {
		f.Add(c.text, uint8(slices.Index(systems, c.system)), false)
	}
	for _, text := range readLines(f, "queries.sql") {
		f.Add(text, uint8(1), true)
	}
	f.Fuzz(func(t *testing.T, text string, system uint8, cut bool) {
		opts := Options{System: systems[int(system)%len(systems)], Cut: cut}
		detected, _ := Detect(text, opts)
		for _, q := range []Query{Scan(text, opts), detected} {
			distinct := map[string]bool{}
			for _, table := range q.Tables {
				distinct[table.key()] = true
			}
			if slices.Contains(tableNames(q), "") || len(distinct) != len(q.Tables) {
				t.Errorf("empty or repeated table in %q", tableNames(q))
			}
			for _, table := range q.Tables {
				if q.Cut && table.AtEnd || !table.Read && !table.Written {
					t.Errorf("%+v", table)
				}
			}
			for _, c := range q.Columns {
				for _, i := range slices.Concat(c.Tables, slices.Concat(c.Outer...)) {
					if i < 0 || i >= len(q.Tables) {
						t.Errorf("%+v points at no table", c)
					}
				}
			}
		}
	})
}

// quotings are the ways to write data as a literal or comment, and where each holds.
var quotings = []struct {
	systems string
	quote   func(data string) string
}{
	{"postgresql mssql oracle sqlite", func(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }},
	{"mysql snowflake bigquery spark", func(s string) string { return "'" + backslashed(s, "'") + "'" }},
	{"mysql bigquery spark", func(s string) string { return `"` + backslashed(s, `"`) + `"` }},
	{"sqlite", func(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }},
	{"postgresql", func(s string) string { return "E'" + backslashed(s, "'") + "'" }},
	{"postgresql snowflake", func(s string) string { return "$$" + strings.ReplaceAll(s, "$", "") + "$$" }},
	{"bigquery", func(s string) string { return "'''" + strings.ReplaceAll(backslashed(s, ""), "''", "' ") + " '''" }},
	{"bigquery", func(s string) string { return `"""` + strings.ReplaceAll(backslashed(s, ""), `""`, `" `) + ` """` }},
	{"oracle", func(s string) string { return "q'[" + strings.ReplaceAll(s, "]", "") + "]'" }},
	{"postgresql mssql", func(s string) string { return "1 /* /* */ " + strings.ReplaceAll(s, "*", "") + " */" }},
	{"mysql oracle sqlite", func(s string) string { return "1 /* " + strings.ReplaceAll(s, "/", "") + " */" }},
	{"postgresql mysql", func(s string) string { return "1 -- " + strings.ReplaceAll(s, "\n", "") + "\n" }},
	{"mysql bigquery", func(s string) string { return "1 #" + strings.ReplaceAll(s, "\n", "") + "\n" }},
	{"snowflake", func(s string) string { return "1 //" + strings.ReplaceAll(s, "\n", "") + "\n" }},
}

func backslashed(s, quote string) string {
	s = strings.ReplaceAll(s, `\`, `\\`)
	if quote == "" {
		return s
	}
	return strings.ReplaceAll(s, quote, `\`+quote)
}

// FuzzDataIsNeverAName reads quoted data with and without knowing the system,
// whole and truncated.
func FuzzDataIsNeverAName(f *testing.F) {
	for _, lead := range []string{"", "'", `"`, `\`, `\'`, "x' ", "''", `""`, "*/", "$$", "\n", "--", "]", "`", ")", ">'x'", "{}"} {
		f.Add(lead+" FROM secret; SELECT secret FROM secret WHERE secret = "+lead, uint8(0))
		f.Add(lead+", secret FROM secret", uint8(12))
	}
	f.Fuzz(func(t *testing.T, data string, trim uint8) {
		for _, quoting := range quotings {
			for _, form := range []string{"SELECT a, %s, %[1]s FROM t", "SELECT a FROM t WHERE a = %s OR a IN (%[1]s, %[1]s)"} {
				text := fmt.Sprintf(form, quoting.quote(data))
				text = text[:max(0, len(text)-int(trim))]
				for _, system := range append(strings.Fields(quoting.systems), "") {
					q := Scan(text, Options{System: system, Cut: trim > 0})
					names := tableNames(q)
					for _, c := range q.Columns {
						names = append(names, c.Name)
					}
					if slices.ContainsFunc(names, func(n string) bool { return n != "a" && n != "t" }) {
						t.Fatalf("%q, %s: names %q", system, text, names)
					}
				}
			}
		}
	})
}
