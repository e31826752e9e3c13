package impact_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func hours(n float64) time.Time { return noon.Add(time.Duration(n * float64(time.Hour))) }

// quietWorld has no DataHub.
func quietWorld(t testing.TB, database string, settings ...string) *world {
	w := newWorld(t, database, settings...)
	w.DataHub = ""
	return w
}

// turn returns a run of one second with these items, salted as the compiler would.
func (w *world) turn(at float64, items ...dbom.Item) *dbom.Document {
	w.runs++
	doc := datahubtest.Run("pricing", w.runs)
	doc.Header.Started, doc.Header.Ended = hours(at), hours(at).Add(time.Second)
	doc.Items = append([]dbom.Item{{Type: dbom.TypeAgent, Name: "pricing", SpanID: doc.Header.SpanID}}, items...)
	trace, span := rt.Must(hex.DecodeString(doc.Header.TraceID)), rt.Must(hex.DecodeString(doc.Header.SpanID))
	for i := range doc.Items {
		check(w.t, w.keys.Commitment.Salt([16]byte(trace), [8]byte(span), &doc.Items[i]))
	}
	return doc
}

func tool(name string) dbom.Item { return dbom.Item{Type: dbom.TypeTool, Name: name} }

func link(via string, keys ...string) dbom.Item {
	return dbom.Item{Type: dbom.TypeLink, Via: via, Keys: keys}
}

func (w *world) recall(r impact.RecallRequest) *impact.Campaign {
	w.t.Helper()
	c, _, err := w.engine().Recall(w.t.Context(), r)
	check(w.t, err)
	return c
}

// dryRun returns the findings by receipt.
func (w *world) dryRun(r impact.RecallRequest, all bool) map[string]impact.Finding {
	w.t.Helper()
	found := map[string]impact.Finding{}
	e := w.engine()
	_, err := impact.DryRun(w.t.Context(), w.ledger, e.Catalog, e.Settings, r, all, func(f impact.Finding) error { found[f.Receipt] = f; return nil })
	check(w.t, err)
	return found
}

// expectRecall checks the runs' reasons in both kinds of dry run, and their states once it is sealed.
func (w *world) expectRecall(r impact.RecallRequest, want map[string]string) *impact.Campaign {
	w.t.Helper()
	all, listed := w.dryRun(r, true), w.dryRun(r, false)
	c := w.recall(r)
	for id, reason := range want {
		f := all[id]
		require.Equal(w.t, reason, string(f.Reason), "%+v", f)
		require.Equal(w.t, f.State, w.status(id).State, reason)
		if f.State == "unaffected" {
			f = impact.Finding{}
		}
		require.Equal(w.t, f, listed[id], reason)
	}
	w.expectAgreement()
	return c
}

func TestEachCause(t *testing.T) {
	type runs = map[string][]dbom.Item
	model := func(name, served, instructions string) []dbom.Item {
		return []dbom.Item{{Type: dbom.TypeModel, Name: name, ResponseModel: served, Instructions: instructions}}
	}
	prompt := func(name, version string) []dbom.Item {
		return []dbom.Item{{Type: dbom.TypePrompt, Name: name, Version: version}}
	}
	agent := func(version string) []dbom.Item {
		return []dbom.Item{{Type: dbom.TypeAgent, Name: "refunds", Version: version}}
	}
	for name, build := range map[string]func(*world) (impact.RecallRequest, runs){
		"model": func(*world) (impact.RecallRequest, runs) {
			return impact.RecallRequest{Model: "OpenAI/GPT-4o"}, runs{
				"used-model": model("alias", "azure:gpt-4o", ""), "not-used": model("gpt-4o-mini", "", ""), "hidden-call": model("", "", ""), "model-unseen": nil,
			}
		},
		"models": func(*world) (impact.RecallRequest, runs) {
			return impact.RecallRequest{Model: "gpt-4o*"}, runs{"used-model": model("gpt-4o-mini", "", ""), "not-used": model("gpt-4", "", "")}
		},
		"prompt": func(*world) (impact.RecallRequest, runs) {
			return impact.RecallRequest{Prompt: "refunds@7"}, runs{
				"used-prompt": prompt("refunds", "7"), "not-used": prompt("refunds", "8"), "version-unknown": prompt("refunds", ""), "prompt-unnamed": nil,
			}
		},
		"version of a prompt": func(*world) (impact.RecallRequest, runs) {
			return impact.RecallRequest{Prompt: "@7"}, runs{"used-prompt": prompt("", "7"), "not-used": prompt("", "8"), "prompt-unnamed": prompt("refunds", "")}
		},
		"instructions": func(w *world) (impact.RecallRequest, runs) {
			return impact.RecallRequest{PromptOf: w.add(w.turn(0, model("m", "", "aa")...))}, runs{
				"used-instructions": model("m", "", "aa"), "not-used": model("m", "", "bb"), "instructions-unknown": model("m", "", ""),
			}
		},
		"agent": func(*world) (impact.RecallRequest, runs) {
			return impact.RecallRequest{Agent: "refunds@2"}, runs{"was-agent": agent("2"), "not-used": agent("3"), "version-unknown": agent("")}
		},
		"document": func(w *world) (impact.RecallRequest, runs) {
			retrieval := func(id, coverage string) []dbom.Item {
				return []dbom.Item{{Type: dbom.TypeRetrieval, Keys: []string{w.keys.Commitment.Document(id)}, KeyCoverage: coverage}}
			}
			return impact.RecallRequest{Document: "policy"}, runs{
				"used-document": retrieval("policy", "partial"), "not-used": retrieval("faq", "complete"), "documents-unknown": retrieval("faq", "partial"),
			}
		},
		"column by its digest": func(w *world) (impact.RecallRequest, runs) {
			query := func(column string) []dbom.Item {
				return []dbom.Item{{Type: dbom.TypeDependency, Table: "orders", Keys: []string{w.keys.Commitment.Column(column)}, KeyCoverage: "complete"}}
			}
			return impact.RecallRequest{Asset: orders, Fields: []string{"Total.net"}}, runs{"name-match": query("total"), "field-unused": query("id")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := quietWorld(t, "")
			request, runs := build(w)
			want := map[string]string{}
			for reason, items := range runs {
				want[w.add(w.turn(1, items...))] = reason
			}
			early := w.turn(1, model("another", "", "")...)
			early.Header.Profile = 1
			if id := w.add(early); request.Prompt == "" && request.PromptOf == "" {
				want[id] = "early-profile"
			}
			w.expectRecall(request, want)
			w.OK(t, "doctor")
		})
	}
}

func TestDigestsOfAnotherKeyClearNothing(t *testing.T) {
	w, other := quietWorld(t, ""), quietWorld(t, "")
	other.runs = 100
	w.add(w.turn(1, dbom.Item{Type: dbom.TypeRetrieval, Keys: []string{w.keys.Commitment.Document("policy")}}))
	id := w.add(other.turn(1, dbom.Item{Type: dbom.TypeDependency, Table: "orders", Keys: []string{other.keys.Commitment.Column("total")}, KeyCoverage: "complete"}))
	require.EqualValues(t, "name-match", w.dryRun(impact.RecallRequest{Asset: orders, Fields: []string{"total"}}, true)[id].Reason)
	require.EqualValues(t, "other-key", w.dryRun(impact.RecallRequest{Document: "policy"}, true)[id].Reason)
}

func TestTheWindowIsComparedWithTheCall(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := quietWorld(t, database)
		calling := func(started, called float64) string {
			call := tool("quote")
			call.Started, call.Ended = hours(called), hours(called)
			doc := w.turn(started, call)
			doc.Header.Ended = hours(called + 1)
			return w.add(doc)
		}
		w.expectRecall(impact.RecallRequest{Tool: "quote", From: hours(10), Until: hours(12)}, map[string]string{
			calling(0, 11): "used-tool", calling(9, 9.5): "before-window", calling(10, 10): "used-tool", calling(11, 12): "cause-ended",
			w.add(opaque(w.turn(11))): "not-used",
		})
	})
}

func TestARecallIsACampaign(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := quietWorld(t, database, "  console_url: https://console.test/")
		recall := func(status int, text string, args ...string) {
			t.Helper()
			w.Fails(t, status, text, append([]string{"recall"}, args...)...)
		}
		refund := dbom.Item{Type: dbom.TypeTool, Name: "refund", Effect: "irreversible"}
		first, paid := w.add(w.turn(1, tool("quote"))), w.add(w.turn(2, tool("quote"), refund))
		recall(2, `"quote"`, "--tool", "qoute")
		recall(2, "one cause", "--tool", "quote", "--agent", "pricing")
		recall(2, "one cause", "--tool", "quote", "--tool", "refund")
		recall(2, "not after its start", "--tool", "quote", "--from", "2026-03-02", "--until", "2026-03-01")
		recall(2, "in the future", "--tool", "quote", "--until", "2999-01-01")
		recall(1, "from 2026-03-01T10:00:00Z", "--tool", "quote", "--from", "2026-03-01T12:00:00+02:00", "--dry-run")
		require.Empty(t, w.campaigns())

		recall(1, "2 in quarantine", "--tool", "quote", "--reason", "a canary", "--requester", "operator")
		recall(1, "stated before", "--tool", "quote")
		c := w.campaigns()[0]
		part := rt.Must(rt.Must(w.ledger.Find(t.Context(), c.Receipt)).Parse())
		require.Equal(t, &statement.Recall{Tool: "quote", OpenedBy: "operator"}, statement.ReadCampaign(part.Header()).Recall)
		require.Empty(t, part.NotUnderstood())
		require.Contains(t, string(part.Bytes()), `"type":"reason"`)
		require.NotContains(t, string(part.Bytes()), "canary")
		require.EqualValues(t, 3, rt.Must(w.ledger.Size(t.Context())))
		var order []string
		check(t, impact.Findings(t.Context(), w.ledger, c.ID, false, func(f impact.Finding) error {
			order = append(order, f.Receipt+strings.Join(f.Irreversible, ""))
			return nil
		}))
		require.Equal(t, []string{paid + "refund", first}, order)

		late := w.add(w.turn(5, tool("quote")))
		w.apply()
		w.expect(late, "stale", "")
		recall(1, "2 in quarantine", "--close", c.ID, "--until", "2026-03-01T16:00:00Z")
		recall(1, "2 in quarantine", "--close", c.ID)
		recall(2, "cannot be changed", "--close", c.ID, "--until", "2026-03-01T12:30:00Z")
		w.expect(late, "unaffected", "")
		_, messages, text := w.hook.received()
		require.Equal(t, 3, messages)
		for _, want := range []string{"campaign.opened", "campaign.grew", "campaign.closed", `"link":"https://console.test/campaigns/`} {
			require.Contains(t, text, want)
		}

		before := w.campaigns()
		rt.Must(w.SQL(t).Exec(`DELETE FROM campaigns`))
		w.OK(t, "doctor", "--repair")
		w.apply()
		require.EqualExportedValues(t, before, w.campaigns())
	})
}

func TestUnknownIsNotAnAllClear(t *testing.T) {
	w := quietWorld(t, "")
	w.add(w.turn(1, tool("quote")), w.turn(3, link(dbom.LinkEarlierTurns)))
	args := []string{"recall", "--tool", "quote", "--from", "2026-03-01T14:00:00Z", "--dry-run"}
	w.Fails(t, 2, "earlier-run-missing", args...)
	w.OK(t, append(args, "--allow-unknown")...)
}

func (w *world) rebuild(table string, at float64) {
	d := &feed.Delivery{Rebuilds: []catalog.Rebuild{{Asset: table, Started: hours(at), At: hours(at)}}}
	rt.Must((&feed.Store{Ledger: w.ledger}).Apply(w.t.Context(), feed.Push, d))
}

func TestTablesStayBadUntilTheyAreRebuilt(t *testing.T) {
	table := func(name string) string {
		return fmt.Sprintf("urn:li:dataset:(urn:li:dataPlatform:postgres,marts.%s,PROD)", name)
	}
	w := newWorld(t, "")
	for name, parent := range map[string]string{"view": orders, "built": orders, "silent": orders, "top": table("built")} {
		w.hub.Put(table(name), "upstreamLineage", `{"upstreams":[{"dataset":"`+parent+`","type":"TRANSFORMED"}]}`)
	}
	w.hub.Put(table("view"), "subTypes", `{"typeNames":["View"]}`)
	w.rebuild(table("built"), 1)
	w.rebuild(table("top"), 3)
	read := func(at float64, asset string) string { return w.add(w.run(at, asset)) }
	early, between, view, built, silent, top := read(-3, orders), read(-1, orders), read(3, table("view")), read(3, table("built")), read(3, table("silent")), read(5, table("top"))
	builtLater, silentLater, stranger := read(5, table("built")), read(7, table("silent")), read(1, table("stranger"))
	failure := failing(0, false)
	failure.Since = hours(-2)
	w.apply(failure)
	c := w.apply(failing(2, true))[0]
	expect := func(want map[string]string) {
		t.Helper()
		for id, reason := range want {
			got := []string{""}
			for _, f := range w.status(id).Findings {
				if f.State != "unaffected" {
					got = append(got, string(f.Reason))
				}
			}
			require.Equal(t, reason, slices.Max(got))
		}
	}
	expect(map[string]string{
		early: "", between: "used-asset-changed", view: "", built: "not-rebuilt", builtLater: "not-rebuilt", top: "not-rebuilt",
		silent: "rebuild-unknown", silentLater: "rebuild-unknown", stranger: "unknown-origin",
	})
	w.rebuild(table("built"), 4)
	w.apply()
	rt.Must(w.engine().Close(t.Context(), c.ID, hours(6), "operator"))
	expect(map[string]string{built: "not-rebuilt", builtLater: "", top: "not-rebuilt", silent: "not-rebuilt", silentLater: "", between: "used-asset-changed"})
	w.OK(t, "doctor")
}
