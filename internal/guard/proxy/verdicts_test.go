package proxy_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// outage is not tried again at once, so tests need not wait.
var outage = datahubtest.Fault{Status: http.StatusUnauthorized}

func TestAnUnlistedToolIsNotTakenForARead(t *testing.T) {
	w := parallelWorld(t)
	w.agent().hold(use(`"name":"delete_entity","arguments":{"urn":"` + dataset("order_items") + `"}`))
	require.Empty(t, w.got("tools/call"))
}

func TestOperandsAreNotTakenForTargets(t *testing.T) {
	w := parallelWorld(t)
	response := w.agent().call(use(`"name":"add_tags","arguments":{"tag_urns":["urn:li:tag:New"],"entity_urns":["` + dataset("stg_customers") + `"]}`))
	require.Equal(t, twins(done), response.Get("result").Raw)
}

func TestRedactionCoversCallsThatNameNoAsset(t *testing.T) {
	w := parallelWorld(t)
	a, found := w.agent(), `{"of":"`+dataset("customers")+`","found":`+personal+`}`
	require.NotContains(t, a.call(`"name":"search"`).Raw, "ann@example.com")
	w.replies(twins(found))
	requireScrubbed(t, a.call(`"name":"search"`).Raw)
	// A harmless asset's lineage can lead to a sensitive one.
	requireScrubbed(t, a.call(read("order_items")).Raw)
	w.on("resources/read", func(p *peer, m gjson.Result) {
		p.answer(m, `{"contents":[{"uri":"x:1","text":`+quote(found)+`}],"cacheScope":"public"}`)
	})
	response := a.ask(`{"jsonrpc":"2.0","id":"r","method":"resources/read","params":{"uri":"x:1"}}`)
	requireScrubbed(t, response.Raw)
	require.Equal(t, "private", response.Get("result.cacheScope").Str)
}

func TestRedactionFollowsTheCatalogsColumnLabels(t *testing.T) {
	w := parallelWorld(t)
	a, row := w.agent(), `{"door_code":"4711","carrier":"post"}`
	w.replies(twins(row))
	require.Equal(t, `{"door_code":"[REDACTED:PII]","carrier":"[REDACTED:PII]"}`, a.call(read("deliveries")).Get("result.structuredContent").Raw)
	require.Equal(t, twins(row), a.call(read("order_items")).Get("result").Raw)

	// A pack can let a field through, unless it is a sensitive column or the rule cannot be decided.
	a = w.agent("--pack", ledgertest.File(t, `
pack: logistics
kind: call
rules:
  - {id: show-carriers, when: "asset.name == 'shop.deliveries'", verdict: allow, keep: [carrier, door_code]}
  - {id: broken, when: "call.arguments.absent == 1", verdict: allow, keep: [carrier]}`))
	require.Equal(t, `{"door_code":"[REDACTED:PII]","carrier":"post"}`, a.call(read("deliveries")).Get("result.structuredContent").Raw)
	w.replies(twins(`{"of":"` + dataset("customers") + `","carrier":"post"}`))
	require.NotContains(t, a.call(read("deliveries")).Raw, `post"`)
}

func TestNoSpellingOfAColumnTurnsADenialIntoAReview(t *testing.T) {
	a := parallelWorld(t).agent()
	one, two := `["`+dataset("deliveries")+`"]`, quote(`['`+dataset("order_items")+`', '`+dataset("deliveries")+`']`)
	untag := func(urns, columns string) string {
		return a.call(use(`"name":"remove_tags","arguments":{"tag_urns":["urn:li:tag:PII"],"entity_urns":` + urns + `,"column_paths":` + columns + `}`)).Get(verdictPath + ".verdict").Str
	}
	for _, columns := range []string{`["door_code"]`, `["door_code "]`, `["\tDoor_Code\u00a0\u001f"]`, `"['door_code']"`} {
		require.Equal(t, "deny", untag(one, columns), columns)
	}
	require.Equal(t, "deny", untag(two, `["id","door_code"]`))
	require.Equal(t, "review", untag(one, `["carrier "]`))
}

func TestBeforeAnyServerAPackAndTheRecallsDecide(t *testing.T) {
	w := parallelWorld(t)
	w.DataHub = ""
	home := ledgertest.Open(t, w.Home)
	run := home.NextRun(12)
	earlier := home.Add(t, run)[0]
	pack := ledgertest.File(t, `
pack: payments
kind: call
tools: {peek: {effect: read}, add_owners: {effect: write}}
rules: [{id: large, when: "request.operation == 'add_owners' && call.arguments.amount > 500", verdict: review, approvers: 2}]`)
	a := w.agent("--pack", pack)
	pay := func(amount int, trace string) use {
		return use(fmt.Sprintf(`"name":"add_owners","arguments":{"amount":%d},"_meta":{"traceparent":"00-%s-00f067aa0ba902b7-01"}`, amount, trace))
	}
	recalled, other := run.Header.TraceID, strings.Repeat("7", 32)
	require.Equal(t, twins(personal), a.call(`"name":"peek"`).Get("result").Raw)
	require.Equal(t, twins(done), a.call(pay(40, recalled)).Get("result").Raw)
	require.EqualValues(t, 2, w.plan(a.hold(pay(600, other))).Get("approvers").Int())
	a.hold(`"name":"unlisted"`)

	require.Equal(t, 1, w.Run("recall", "--decision", earlier).Status)
	require.Equal(t, twins(done), a.call(pay(40, other)).Get("result").Raw)
	id := a.hold(pay(40, recalled))
	require.Equal(t, id, a.hold(pay(40, other)), "another trace is no way around the hold")
	require.Contains(t, w.OK(t, "plans", id), "it is the decision that was recalled")
	w.decide("approve", id)
	require.Contains(t, a.call(pay(40, other)).Raw, "was approved as")
	require.Len(t, w.got("tools/call"), 4)
}

func TestFailedLookupsAreUnknownAndNotCached(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent()
	require.Equal(t, twins(done), a.call(describe("order_items", "before")).Get("result").Raw)
	w.hub.Fail(outage)
	for _, call := range []use{describe("order_items", "during"), `"name":"create_glossary_term"`, `"name":"delete_entity"`} {
		require.Equal(t, "deny", a.call(call).Get(verdictPath+".verdict").Str)
	}
	require.Len(t, w.got("tools/call"), 1)
	// Only the catalog knows that loyalty_code is sensitive.
	requireScrubbed(t, a.call(read("customers")).Raw)
	w.replies(twins(`{"of":"` + dataset("customers") + `","found":` + personal + `}`))
	requireScrubbed(t, a.call(`"name":"search"`).Raw)

	w.hub.Heal()
	servetest.Eventually(t, "the failure is forgotten", func() bool { return !strings.Contains(a.call(read("customers")).Raw, "could not learn") })
	require.False(t, a.call(describe("order_items", "after")).Get("result.isError").Bool())
	a.leave()
	require.Equal(t, []string{"Tier2"}, w.tags("order_items"))
}

func TestEachAgentHasItsOwnRateLimit(t *testing.T) {
	w := parallelWorld(t)
	w.configure("proxy: {rate_limits: {crawler: 3}}")
	url := w.listen(append([]string{"--rate-limit", "1", "--"}, w.server...)...)
	for name, limit := range map[string]int{"crawler": 3, "editor": 1} {
		token := w.token(name, "gate")
		for i := range limit + 2 {
			rules := gjson.Get(post(t, url, read("order_items").with(1), "Authorization", token).Body, verdictPath+".rules").Raw
			require.Equal(t, i >= limit, rules == `["rate-limit-deny"]`, "%s, call %d", name, i)
		}
	}
	require.Len(t, w.got("tools/call"), 4)
}

func TestProxiesShareARateLimitAndKeepItOverARestart(t *testing.T) {
	w := parallelWorld(t)
	start := func(flags ...string) string { return w.listen(slices.Concat(flags, []string{"--"}, w.server)...) }
	denied := func(url string) bool {
		return gjson.Get(post(t, url, read("order_items").with(1)).Body, verdictPath+".rules").Raw == `["rate-limit-deny"]`
	}
	require.False(t, denied(start()), "calls under no limit do not count")
	first, second := start("--rate-limit", "2"), start("--rate-limit", "2")
	require.Equal(t, []bool{false, false, true, true}, []bool{denied(first), denied(second), denied(first), denied(second)})
	require.True(t, denied(start("--rate-limit", "2")))
}

func TestShadowModeOnlyRecords(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent("--shadow")
	require.Equal(t, twins(personal), a.call(read("customers")).Get("result").Raw)
	require.Equal(t, twins(done), a.call(describe("fct_orders", "x")).Get("result").Raw)
	require.Equal(t, twins(done), a.call(describe("support_tickets", "x")).Get("result").Raw)
	a.leave()
	var verdicts []string
	for _, id := range w.IDs(t, "list") {
		header := w.header(id)
		require.True(t, header.Get("shadow").Bool())
		verdicts = append(verdicts, header.Get("verdict").Str)
	}
	require.ElementsMatch(t, []string{"redact", "review", "deny"}, verdicts)
	require.Empty(t, w.OK(t, "plans"))
	require.Zero(t, w.hub.Counts().Writes)
}

func TestChaperoneBugTaggingARefusedURNCreatesIt(t *testing.T) {
	w := parallelWorld(t)
	before, a := w.hub.URNs(""), w.agent()
	require.Equal(t, "deny", a.call(describe("dim_customer", "x")).Get(verdictPath+".verdict").Str)
	a.call(read("dim_customer"))
	// An asset can also go between the verdict and the tag.
	w.hub.Fail(datahubtest.Fault{Match: datahubtest.Writes, Status: outage.Status})
	a.call(describe("support_tickets", "x"))
	a.leave()
	w.hub.Remove(dataset("support_tickets"))
	w.hub.Heal()
	w.drain()
	require.Equal(t, slices.DeleteFunc(before, func(s string) bool { return s == dataset("support_tickets") }), w.hub.URNs(""))
}

// drain runs a proxy until nothing is pending for DataHub.
func (w *world) drain() {
	a, db := w.agent(), w.SQL(w)
	servetest.Eventually(w, "no job is left", func() bool {
		var left int
		require.NoError(w, db.QueryRow(`SELECT count(*) FROM jobs WHERE kind = 'call-write-back'`).Scan(&left))
		return left == 0
	})
	a.leave()
}

func TestWriteBackKeepsTagsAndAddsProposalsAndOwners(t *testing.T) {
	w := parallelWorld(t)
	w.configure("proxy: {owners: ['urn:li:corpGroup:crm']}")
	w.hub.Set(datahubtest.Switches{Agents: true})
	w.hub.Fail(datahubtest.Fault{Match: datahubtest.Writes, Status: outage.Status})
	a := w.agent("--actor", "catalog-bot")
	a.call(read("customers"))
	a.call(describe("order_items", "x"))
	a.call(describe("support_tickets", "x"))
	id := a.hold(describe("fct_orders", "x"))
	a.leave()
	require.Empty(t, w.hub.URNs("aiAgent"))

	w.hub.Heal()
	w.drain()
	require.ElementsMatch(t, []string{"PII", "counterfoil-denied"}, w.tags("support_tickets"))
	require.ElementsMatch(t, []string{"Tier1", "counterfoil-held"}, w.tags("fct_orders"))
	require.ElementsMatch(t, []string{"PII", "Tier1"}, w.tags("customers"))
	aspect := func(entity, name string) string {
		value, _ := w.hub.Aspect(entity, name)
		return fmt.Sprint(value)
	}
	const bot = "urn:li:aiAgent:counterfoil.catalog-bot"
	require.Contains(t, aspect(dataset("fct_orders"), "globalTags"), id)
	require.Contains(t, aspect(bot, "ownership"), "urn:li:corpGroup:crm")
	for table, touched := range map[string]bool{"customers": true, "order_items": true, "support_tickets": false, "fct_orders": false} {
		require.Equal(t, touched, strings.Contains(aspect(bot, "upstreamLineage"), dataset(table)), table)
	}
	// Our own tag leaves the plan as it was.
	require.Equal(t, id, w.agent("--actor", "catalog-bot").hold(describe("fct_orders", "x")))
}

func TestGateCallNeedsOnlyACatalogFile(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, "")
	judge := func(call use, flags ...string) clitest.Result {
		params := gjson.Parse("{" + string(call) + "}")
		return home.Run(append([]string{"gate", "call", params.Get("name").Str, "--args", params.Get("arguments").Raw, "--catalog", shopCatalog()}, flags...)...)
	}
	for call, want := range map[use]string{
		describe("order_items", "x"): "allow 0", read("customers"): "redact 0", describe("fct_orders", "x"): "review 1", describe("dim_customer", "x"): "deny 1",
	} {
		result := judge(call, "--json")
		report := gjson.Parse(result.Stdout)
		require.Equal(t, want, fmt.Sprint(report.Get("verdict"), " ", result.Status), result.Stderr)
		require.True(t, report.Get("rules").IsArray())
		require.Equal(t, "null", report.Get("score").Raw)
		home.OK(t, "show", report.Get("receipt").Str)
	}
	shadowed := judge(describe("support_tickets", "x"), "--shadow")
	require.Zero(t, shadowed.Status)
	require.Regexp(t, `(?s)^DENY.*owners: none.*Next: `, shadowed.Stdout)
	home.Fails(t, 2, "one JSON object", "gate", "call", "search", "--args", "{urn", "--catalog", shopCatalog())
	home.Fails(t, 1, "no catalog is configured", "gate", "call", "create_glossary_term")
}

func TestMistakesAreExplained(t *testing.T) {
	w := parallelWorld(t)
	const upstream = "--upstream=http://127.0.0.1:1/mcp"
	for saying, args := range map[string][]string{
		"either the server's command": {},
		"cannot find the MCP server":  {"--", "uvx mcp-server-datahub"},
		"needs a URL":                 {"--upstream", "localhost:8000"},
		"must not hold credentials":   {"--upstream", "http://a:b@127.0.0.1:1"},
		"cannot read the MCP server":  {upstream, "--upstream-token-file", filepath.Join(w.Dir, "none")},
		"cannot be negative":          {upstream, "--rate-limit", "-1"},
		"cannot name an actor":        {upstream, "--actor", ""},
		"token create":                {upstream, "--listen", "127.0.0.1:0", "--require-token"},
		"cannot listen":               {upstream, "--listen", "8471"},
		"--catalog FILE":              {upstream, "--datahub", "none"},
	} {
		w.Fails(t, 2, saying, append([]string{"proxy"}, args...)...)
	}
	w.configure("proxy: {owners: [crm]}")
	w.Fails(t, 2, "urn:li:corpuser:NAME", "proxy", upstream)
}
