package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestRestatingTheReceiptsOfARelease(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := restore(t, testenv.Path("testdata", "released", "v1"), database)
		compile := []string{"compile"}
		for _, folder := range corpus.Captured(t) {
			compile = append(compile, folder.Bodies...)
		}
		runs := func() []status.Summary {
			return clitest.Lines[status.Summary](t, h.OK(t, "list", "--kind", "run", "--json"))
		}
		released, given := runs(), h.IDs(t, compile...)
		h.OK(t, "prune", released[1].ID)
		require.Contains(t, given, released[1].ID)
		before := runs()
		for _, run := range before {
			require.Empty(t, run.AmendedBy, "without the flag, a run that comes again adds nothing")
		}

		h.OK(t, append(compile, "--restate")...)
		restated, kept := 0, 0
		for _, old := range released {
			now := clitest.Lines[status.Answer](t, h.Run("status", "--json", old.ID).Stdout)[0]
			if now.State == "superseded" || strings.Contains(h.OK(t, "show", old.ID), "withheld") {
				require.Equal(t, old.ID, now.Receipt, "what was pruned or superseded stays so")
				kept++
				continue
			}
			require.NotEqual(t, old.ID, now.Receipt)
			require.EqualValues(t, 2, gjson.Get(h.OK(t, "show", "--json", now.Receipt), "header.profile").Int())
			restated++
		}
		require.Equal(t, []int{3, 3}, []int{restated, kept})
		require.Len(t, runs(), len(before)+restated, "receipts of today's rules are left alone")

		h.OK(t, append(compile, "--restate")...)
		require.Len(t, runs(), len(before)+restated, "restating twice adds nothing")
		require.Contains(t, h.Run("doctor").Stdout, "the ledger agrees with its signed log")
	})
}
