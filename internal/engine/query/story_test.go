package query_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// A story is a ledger with every captured trace and every kind of receipt.
type story struct {
	*world
	// ids are all the receipts. stale is in campaign, which also has lineage.
	ids             []string
	stale, campaign string
	folders         []corpus.Folder
}

func newStory(t *testing.T) *story {
	s := &story{world: newWorld(t, ""), folders: corpus.Captured(t)}
	compile := []string{"compile"}
	for _, folder := range s.folders {
		compile = append(compile, folder.Bodies...)
	}
	s.OK(t, compile...)
	early := s.Add(t, s.run("fraud", 1, events, "rebate"), s.run("fraud", 2, events, "rebate"), s.run("refunds", 1, orders, "id"))
	s.stale, s.campaign = early[0], s.retype(events, "rebate").ID
	s.resolve(early[1], "--accept", corpus.Canary)
	s.Fails(t, 1, "REVIEW", "gate", "call", "update_description", "--args", fmt.Sprintf(`{"entity_urn":%q,"description":%q}`, orders, corpus.Canary))
	s.ids = s.IDs(t, "list")
	return s
}

func (s *story) requireRawFree(t *testing.T, answer string) {
	t.Helper()
	for _, folder := range s.folders {
		require.Empty(t, folder.Leak([]byte(answer)))
	}
}

// dump returns every row of the ledger.
func (s *story) dump(t *testing.T) (rows []string) {
	db := s.SQL(t)
	read := func(query string, visit func([]any)) {
		result := rt.Must(db.Query(query))
		defer result.Close()
		for values := make([]any, len(rt.Must(result.Columns()))); result.Next(); visit(values) {
			pointers := make([]any, len(values))
			for i := range values {
				pointers[i] = &values[i]
			}
			require.NoError(t, result.Scan(pointers...))
		}
		require.NoError(t, result.Err())
	}
	// A token's last use is noted, whatever it is used for.
	read(`SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'tokens'`, func(table []any) {
		read(fmt.Sprintf(`SELECT * FROM %q`, table[0]), func(row []any) { rows = append(rows, fmt.Sprintf("%s %q", table[0], row)) })
	})
	slices.Sort(rows)
	return rows
}
