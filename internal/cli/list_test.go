package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

func TestFindingReceipts(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h := clitest.New(t, database)
		keyed := corpus.Split(corpus.Named(t, "vercel-ai5-basic").Requests(t)...)
		corpus.Span(keyed[0]).Attributes().PutStr("dbom.ref", "order-17")
		trace := corpus.Span(keyed[0]).TraceID().String()
		basic := h.IDs(t, "compile", writeFile(t, "keyed.json", line(keyed...)))[0]
		nested := h.IDs(t, "compile", corpus.Named(t, "vercel-ai7-subagent-split").Dir)[0]
		hidden := h.IDs(t, "compile", corpus.Named(t, "langgraph-openinference-hidden").Dir)[0]

		for flags, want := range map[string][]string{
			"":                      {hidden, nested, basic},
			"--agent catalog_agent": {nested},
			"--table ORDERS":        {nested, basic},
			"--table rders":         nil,
			"--asset urn:li:dataset:(urn:li:dataPlatform:kafka,checkout.order_events,PROD)": {nested, basic},
			"--table commerce.orders --agent catalog_agent --kind run":                      {nested},
			"--gap opaque-tool":                    {hidden},
			"--kind campaign":                      nil,
			"--ref order-17":                       {basic},
			"--trace " + strings.ToUpper(trace):    {basic},
			"--from 2020-01-01 --until 2100-01-01": {hidden, nested, basic},
			"--until 2020-01-01":                   nil,
			"--limit 2":                            {hidden, nested},
			"--limit 2 --before " + nested[12:22]:  {basic},
			"--before " + basic:                    nil,
		} {
			if got := h.IDs(t, append([]string{"list"}, strings.Fields(flags)...)...); !slices.Equal(got, want) {
				t.Errorf("list %s: got %v, want %v", flags, got, want)
			}
		}
		if result := h.Run("list", "-n", "2"); !strings.Contains(result.Stderr, "--before "+nested[12:24]) || strings.Count(result.Stdout, "\n") != 3 {
			t.Errorf("got %+v", result)
		}

		for _, query := range [][]string{{"--ref", "order-17"}, {"--trace", "00-" + trace + "-00f067aa0ba902b7-01"}, {basic[12:18]}} {
			if said := h.OK(t, append([]string{"status"}, query...)...); !strings.Contains(said, basic) {
				t.Errorf("status %v: %s", query, said)
			}
		}
		h.Fails(t, 2, "not-found", "status", "--ref", "order-18")
		h.Fails(t, 2, "32 hex digits", "status", "--trace", "abc")
		h.Fails(t, 2, "exactly one", "status")
		h.Fails(t, 2, "no such receipt", "show", strings.Repeat("0", 20))
		h.Fails(t, 2, "not a receipt's id", "show", "latest")
		if stored := h.OK(t, "show", "--json", basic); strings.Contains(stored, "order-17") || !strings.HasPrefix(stored, `{"header":`) {
			t.Errorf("got %s", stored)
		}
	})
}
