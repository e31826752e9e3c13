package sqlscan

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func readLines(t testing.TB, name string) []string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "--") {
			lines = append(lines, line)
		}
	}
	return lines
}

func tableNames(q Query) []string {
	var names []string
	for _, t := range q.Tables {
		names = append(names, t.Name)
	}
	return names
}

func TestTruncationInventsNoTable(t *testing.T) {
	for _, text := range readLines(t, "queries.sql") {
		if strings.HasPrefix(text, "WITH RECURSIVE a ") {
			continue // names a CTE before defining it
		}
		whole := tableNames(Scan(text, Options{System: "postgresql"}))
		for n := range len(text) {
			for _, known := range []bool{true, false} {
				for _, table := range Scan(text[:n], Options{System: "postgresql", Cut: known}).Tables {
					if !slices.Contains(whole, table.Name) && (known || !table.AtEnd) {
						t.Errorf("%q gives the table %q", text[:n], table.Name)
					}
				}
			}
		}
	}
}
