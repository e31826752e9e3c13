package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// shop compiles the refunds, of which three rest on the prices of 6 and 7 January.
func (w *world) shop() {
	w.write("config.yaml", useCatalog(testenv.Path("examples", "refunds", "catalog.json")))
	w.OK(w.t, "compile", testenv.Path("examples", "refunds", "traces"))
}

// pendingSpan is a request with one span, whose parent has not come.
func pendingSpan(trace string) []byte {
	return fmt.Appendf(nil, `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":%q,"spanId":"eee19b7ec3c1b174","parentSpanId":"eee19b7ec3c1b175","name":"chat",`+
		`"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}}]}]}]}]}`, trace)
}

func TestAnIncidentFromSearchToSettlement(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.shop()
	operator := w.serve("--otlp-http", "127.0.0.1:0", "--quiet-period", "1h")
	paid := w.IDs(t, "list", "--ref", "order-1003", "--tool", "pay_refund")[0]
	servetest.Eventually(t, "the catalog has been looked at", func() bool { return !strings.Contains(operator.get(pageOf(paid)).Body, "no change feed has reported") })
	want(t, operator.get(pageOf(paid)), http.StatusOK, "This decision stands: no recall touches it", "Conversation and hand-offs", "same conversation", "Written by pay_refund")

	for text, says := range map[string]string{
		"order-1003": "Have this ref", "ORDER-1003": "Have this ref", "1004": "Have this in their label", "PAYOUT": "payout_agent", "pric": "shop.main.prices.price",
		"prices.price": "Column", "pay ref": "pay_refund", paid[12:22]: "Have an id that starts with this", "zebra": "Nothing matches",
	} {
		want(t, operator.get("/search?q="+url.QueryEscape(text)), http.StatusOK, says)
	}
	const trace = "5b8efff798038103d269b633813fc60c"
	w.server.Send(t, pendingSpan(trace))
	want(t, operator.get("/search?q="+trace), http.StatusOK, "Spans without a receiptPending")

	const preview = "/recall?preview=1&kind=asset&name=prices&field=price&start=2026-01-06T00:00&end="
	want(t, operator.get(preview+"2026-01-05T00:00"), http.StatusBadRequest, "not after its start", "When was it wrong?")
	want(t, operator.get(preview+"2026-01-08T00:00"), http.StatusOK, "Put 6 decisions in quarantine", "Tue 6 Jan 2026 to Wed 7 Jan 2026", "Decisions that rest on those", "hand-off")
	require.Zero(t, w.Count(t, "campaigns"))
	recall := []string{"kind", "asset", "name", "prices", "field", "price", "start", "2026-01-06T00:00", "end", "2026-01-08T00:00", "reason", "Ten times too high."}
	campaign := operator.post("/recall", recall...).Header.Get("Location")
	require.Equal(t, campaign, operator.post("/recall", recall...).Header.Get("Location"))
	want(t, operator.get(campaign), http.StatusOK, "Recall of shop.main.prices Open", "0 of 6 settled", "by operator")
	want(t, operator.get("/search?q=main.prices"), http.StatusOK, "Recall of shop.main.prices")
	want(t, operator.get(pageOf(paid)), http.StatusOK, "This decision does not stand: it is at risk and in quarantine", "no plan is waiting")

	want(t, operator.get(campaign+"?q=1003&effect=irreversible"), http.StatusOK, "Propose to accept 1 decision")
	id := "campaign:sha256:" + strings.TrimPrefix(campaign, "/campaigns/")
	plan := operator.post("/plans", "target", id, "q", "1003", "effect", "irreversible", "count", "1", "accept", "The customer kept it.").Header.Get("Location")
	want(t, operator.get(pageOf(paid)), http.StatusOK, "of operator would settle it (needs approval)")
	pat := operator.invite("pat", "approver")
	want(t, pat.post(plan+"/approve"), http.StatusSeeOther)
	pat.apply("plan:sha256:" + strings.TrimPrefix(plan, "/plans/"))
	w.Run("campaigns", "--drain")
	want(t, operator.get(pageOf(paid)), http.StatusOK, "This decision stands: it was found at risk", "as operator asked and pat approved")
	want(t, operator.get("/receipts?standing=accepted"), http.StatusOK, "1 receipt", "pay_refund", "1003")
	want(t, operator.get(campaign), http.StatusOK, "1 of 6 settled")

	policy := w.write("given.json", operator.get("/trust/trust.json").Body)
	w.OK(t, "verify", "--trust", policy, "--complete", w.write("all.jsonl", operator.get("/bundle.jsonl").Body))
	for _, path := range []string{pageOf(paid) + "/bundle.jsonl", campaign + "/bundle.jsonl", "/receipts/bundle.jsonl?q=order-1003"} {
		assert.Contains(t, w.OK(t, "--json", "verify", "--trust", policy, w.write("some.jsonl", operator.get(path).Body)), paid, path)
	}
	want(t, operator.get("/receipts/bundle.jsonl?q=zebra"), http.StatusNotFound)

	// What is erased leaves the search and the lists, though both had it in memory.
	w.OK(t, "prune", paid)
	assert.Equal(t, 2, operator.counts("/receipts?label=1003")["listed"])
	assert.Zero(t, operator.counts(campaign + "?q=1003&effect=irreversible")["listed"])
}

func TestAShortNumberIsNotTakenForAnID(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	ids := w.Fill(t, 80)
	i := slices.IndexFunc(ids, func(id string) bool { return strings.Trim(id[12:16], "0123456789") == "" })
	operator := w.serve()
	want(t, operator.get("/search?q="+ids[i][12:16]), http.StatusOK, "Nothing matches")
	want(t, operator.get(pageOf(ids[i])), http.StatusOK, "renewals No findings", "stands as far as is known")
	want(t, operator.get("/search?q="+ids[i][:16]), http.StatusOK, "Have an id that starts with this")
}

var rowLink = regexp.MustCompile(`class="lead" href="/receipts/(\w+)`)

// walk follows the links to the next or the previous page, and returns the rows of each and the last address.
func (p person) walk(path, relation string) (pages [][]string, last string) {
	for {
		body := p.get(path).Body
		var rows []string
		for _, match := range rowLink.FindAllStringSubmatch(body, -1) {
			rows = append(rows, "dbom:sha256:"+match[1])
		}
		pages = append(pages, rows)
		next := regexp.MustCompile(`rel="` + relation + `" href="([^"#]*)`).FindStringSubmatch(body)
		if next == nil {
			return pages, path
		}
		path = html.UnescapeString(next[1])
	}
}

func TestListsSortPageBothWaysAndExport(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	docs := make([]*dbom.Document, 230)
	for i := range docs {
		docs[i] = w.run("=pricing", datahubtest.Orders)
	}
	docs[0].Header.Started, docs[0].Header.Ended = time.Now().Add(-3*time.Hour), time.Now()
	ids := w.Add(t, docs...)
	operator := w.serve()
	forwards, last := operator.walk("/receipts?sort=oldest", "next")
	assert.Equal(t, append(ids[1:], ids[0]), slices.Concat(forwards...))
	want(t, operator.get(last), http.StatusOK, "201 to 230 of 230")
	backwards, _ := operator.walk(last, "prev")
	slices.Reverse(backwards)
	assert.Equal(t, forwards, backwards)
	assert.Equal(t, 1, operator.counts("/receipts?range=24h")["listed"])
	assert.Equal(t, 0, operator.counts("/receipts?range=1h")["listed"])
	sheet := operator.sheet("/receipts.csv?q=PRIC")
	require.Len(t, sheet, 230)
	assert.Equal(t, []string{ids[0], "run", "", "'=pricing"}, sheet[0][:4])
	assert.Equal(t, []string{"agent", "'=pricing", "", "230"}, operator.sheet("/inventory.csv")[0][:4])
}

func TestCampaignsSayWhatChangedAndWhereTheyAre(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("config.yaml", "impact:\n  shadow: true\n")
	var docs []*dbom.Document
	for range 40 {
		docs = append(docs, w.run("pricing", datahubtest.Orders))
	}
	run := w.Add(t, docs...)[0]
	campaign := w.change(change.Change{Asset: datahubtest.Orders, Kind: change.FieldRetyped, Field: "total", OccurredAt: ledgertest.Noon, OldType: "numeric(12,2)", NewType: "numeric(12,0)"})
	operator := w.serve()
	want(t, operator.get(pageOf(campaign)), http.StatusOK, "commerce.orders Shadow", "total, from numeric(12,2) to numeric(12,0)")
	want(t, operator.get(pageOf(run)), http.StatusOK, "does not stand: it is stale", "does not put it in quarantine")
	part := operator.get(pageOf(w.IDs(t, "list", "--kind", "campaign")[0]))
	want(t, part, http.StatusOK, "40 findings Stale", "33 more items")
	assert.Equal(t, "Shadow", operator.sheet("/campaigns.csv")[0][4])

	recall := operator.post("/recall", "kind", "agent", "name", "pricing").Header.Get("Location")
	want(t, operator.get(recall), http.StatusOK, "The window is still open")
	for range 2 {
		want(t, operator.post(recall+"/close"), http.StatusSeeOther)
	}
	want(t, operator.get(recall), http.StatusOK, "Closed byoperator")
}

func TestAnAmbiguousNameOffersItsAssets(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	twin := strings.Replace(datahubtest.Orders, "postgres", "snowflake", 1)
	w.Add(t, w.run("pricing", datahubtest.Orders), w.run("reports", twin), w.run("reports", twin))
	operator := w.serve()
	asked := operator.get("/what-if?asset=orders&change=asset-removed")
	want(t, asked, http.StatusOK, "Which do you mean?", "snowflake PROD")
	choice := regexp.MustCompile(`class="lead" href="([^"]*snowflake[^"]*)`).FindStringSubmatch(asked.Body)
	assert.Equal(t, 2, operator.counts(html.UnescapeString(choice[1]))["stale"])
}

func TestErrorsKeepTheForm(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	run, _ := w.stale()
	operator := w.serve()
	list := operator.get("/receipts?q=pricing&from=2026-03-02&to=2026-02-01")
	want(t, list, http.StatusBadRequest, "swap its dates")
	assert.Contains(t, list.Body, `name="q" value="pricing"`)
	want(t, operator.post("/plans", "target", run, "link", "00000000"), http.StatusNotFound, "There is nothing here", "The successor00000000", "Send it again")
	want(t, person{w, ""}.post("/plans", "target", run, "accept", "A long reason."), http.StatusUnauthorized, "A long reason.", "Sign in in another tab")

	w.Exec(t, `UPDATE findings SET body = ?`, []byte("damaged"))
	failed := operator.get(pageOf(run))
	want(t, failed, http.StatusServiceUnavailable, "counterfoil doctor")
	reference := regexp.MustCompile(`the reference (\w+)`).FindStringSubmatch(failed.Body)[1]
	servetest.Eventually(t, "the log has the reference", func() bool { return strings.Contains(w.server.Logs(), reference) })
	w.server = w.server.Restart(t)
	want(t, person{w, w.server.Session(t)}.get("/inventory"), http.StatusOK, "Counting has stopped")
}
