package compiler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A trial is the spans below an agent, and the reason that a recall must give their run.
type trial struct {
	name, reason string
	spans        []span
}

func gives(name, reason string, spans ...span) trial { return trial{name, reason, spans} }

func tryRecall(t *testing.T, recall statement.Recall, since time.Time, trials ...trial) {
	t.Helper()
	subject := materiality.NewSubject(materiality.Terms{
		Rules: materiality.Version, Recall: &recall, Changes: []materiality.Cause{{Change: change.Change{Kind: materiality.Recalled, Since: since}}},
	})
	for _, each := range trials {
		doc := compileWith(compiler.Settings{}, nil, append(each.spans, answered)...)
		found := subject.Assess(usage.Read(must(receipt.Seal(doc, issuer))))
		assert.Equal(t, each.reason, string(found.Reason), "%s: %s", each.name, outline(doc))
	}
}

func recallOf(document string) statement.Recall {
	recall := statement.Recall{Document: key.Document(document)}
	recall.SimilarDocuments, recall.NamesakeDocuments = usage.SoughtKeys(key, document)
	return recall
}

func retrieving(id uint64, metadata string) span {
	return plain(id, 1, 1, 9).with("gen_ai.operation.name", "retrieval", "gen_ai.data_source.id", "kb",
		"gen_ai.retrieval.documents", `[{"id":"7f3a","metadata":`+metadata+`}]`)
}

func TestADocumentIsFoundInAnySpelling(t *testing.T) {
	const used, similar, namesake, other = "used-document", "similar-document", "namesake-document", "not-used"
	for recalled, sources := range map[string]map[string]string{
		"policies/Refund Policy.pdf": {
			"policies/Refund Policy.pdf": used, "./policies/refund_policy.PDF": similar, `C:\kb\Policies\Refund Policy.pdf`: similar,
			"file:///srv/policies/Refund%20Policy.pdf#page=3": similar, "https://kb.example/policies/refund-policy.pdf?sig=a%2Fb&v=2": similar,
			"s3://kb/policies/RefundPolicy.docx.txt": similar, "refund-policy_chunk_3": similar, "Refund Policy.pdf:12": similar,
			"https://kb.example/policies/refund-policy/index.html": similar, "/tmp/x81/Refund Policy.pdf": namesake,
			"policies/Refund Policy 2.pdf": other, "policies/Shipping.pdf": other, "refund-policy/faq.pdf": other,
		},
		"Re\u0301sume\u0301 #2.md":              {"/home/r%C3%A9sum%C3%A9%20%232.md": similar, "résumé #3.md": other},
		"https://docs.example/d/1AbC/edit#h.x":  {"http://docs.example/d/1AbC/view": namesake, "https://docs.example/d/2XyZ/edit": other},
		"https://wiki.example/view.action?id=7": {"https://wiki.example/view.action?x=1&id=7": similar, "https://wiki.example/view.action?id=8": other},
	} {
		for source, reason := range sources {
			tryRecall(t, recallOf(recalled), time.Time{}, gives(source, reason, retrieving(2, fmt.Sprintf(`{"source":%q}`, source))))
		}
	}
	tryRecall(t, recallOf("refund-policy.pdf"), time.Time{},
		gives("by its title", similar, retrieving(2, `{"source":"drive","title":"Refund policy"}`)),
		gives("beside another search", used, retrieving(2, `{"source":"faq.pdf"}`), retrieving(3, `{"source":"refund-policy.pdf"}`).in("other")))
}

func TestTextFromATableMayBeTheDocument(t *testing.T) {
	const unknown, other = "documents-unknown", "not-used"
	prose := strings.Repeat("Goods may be sent back within thirty days, and the price is then paid back in full. ", 2)
	fetch := tool(2, 1, 1, 9, "fetch", `{"id":7}`)
	querying := func(reason, sql string) trial { return gives(sql, reason, fetch, database(3, 2, 2, 3, sql)) }
	answering := func(reason, result string) trial {
		return gives(result, reason, fetch.with("gen_ai.tool.call.result", result), database(3, 2, 2, 3, "SELECT v FROM store WHERE k = $1"))
	}
	mongo := plain(3, 2, 2, 3).with("db.system.name", "mongodb", "db.operation.name", "find")
	tryRecall(t, recallOf("refund-policy"), time.Time{},
		querying(unknown, "SELECT * FROM documents WHERE id = $1"), querying(unknown, "SELECT v FROM kb.entries WHERE k = 'refund-policy'"),
		querying(unknown, "SELECT body FROM store WHERE id = $1"), querying(unknown, `SELECT s."pageContent" FROM store s`),
		querying(other, ordersSQL), querying(other, "SELECT content_type FROM page_views"), querying(other, "INSERT INTO documents (body) VALUES ($1)"),
		answering(unknown, `{"v":"`+prose+`"}`), answering(unknown, strings.Repeat("商品は三十日以内に返品できます。", 4)),
		answering(other, strings.Repeat(`{"name": "Okapi Freight and Sons", "note": "paid in full"}, `, 20)),
		answering(other, strings.Repeat("17 okapi freight paid\n", 20)),
		gives("in the arguments", unknown, tool(2, 1, 1, 9, "run_sql", `{"q":"SELECT text FROM store WHERE id = 1"}`)),
		gives("stated", unknown, fetch.with("dbom.dependency.table", "store", "dbom.dependency.columns", "body")),
		gives("a collection", unknown, fetch, mongo.with("db.collection.name", "articles")),
		gives("a search of a collection", unknown, fetch, mongo.with("db.collection.name", "store", "db.query.text", `[{"$vectorSearch":{}}]`)),
		gives("a Document of the catalog", unknown, tool(2, 1, 1, 9, "get", `{"urn":"urn:li:document:refund-policy"}`)),
		gives("below a retrieval that lists it", other, retrieving(2, `{"source":"faq"}`), database(3, 2, 2, 3, "SELECT body FROM documents")),
		gives("prose from a retrieval", other, fetch.with("gen_ai.tool.call.result", prose), database(3, 2, 2, 3, ordersSQL),
			retrieving(4, `{"source":"faq"}`).edited(func(s ptrace.Span) { s.SetParentSpanID(spanID(2)) })))
}

func TestAModelClientWithNoInstrumentation(t *testing.T) {
	const unseen, other = "model-unseen", "not-used"
	const openAI, anthropic, gateway = "https://api.openai.com/v1/chat/completions", "https://api.anthropic.com/v1/messages", "http://llm.internal/v1/chat/completions"
	post := func(id, parent uint64, from, to int, url string) span {
		return httpCall(id, parent, from, to, url).with("http.request.method", "POST")
	}
	recorded, helper := model(2, 1, 10, 30, "gpt-4o"), tool(3, 1, 40, 60, "summarize", "{}")
	tryRecall(t, statement.Recall{Model: "claude-sonnet-4"}, time.Time{},
		gives("afterwards", unseen, recorded, post(3, 1, 40, 50, anthropic)),
		gives("within a tool", unseen, recorded, helper, post(4, 3, 41, 50, anthropic)),
		gives("meanwhile", unseen, recorded, post(3, 1, 12, 20, anthropic)),
		gives("meanwhile through a gateway", unseen, recorded, post(3, 2, 11, 29, gateway), post(4, 1, 15, 25, gateway)),
		gives("by its host", unseen, recorded, client(plain(3, 1, 40, 50).with("server.address", "bedrock-runtime.us-east-1.amazonaws.com"))),
		gives("by RPC", unseen, recorded, client(plain(3, 1, 40, 50).with("rpc.system", "aws-api", "rpc.service", "Bedrock Runtime"))),
		gives("named by a span", unseen, recorded, plain(3, 1, 40, 50).with("gen_ai.request.model", "claude-sonnet-4")),
		gives("a sub-agent with no call", unseen, recorded, agent(3, 1, 40, 60, "reviewer")),
		gives("only a tool's call", unseen, helper, model(4, 3, 41, 50, "gpt-4o")),
		gives("left to a router", unseen, model(2, 1, 10, 30, "openrouter/auto")),
		gives("its own request", other, recorded, post(3, 2, 11, 29, openAI)),
		gives("its own, beside it and retried", other, recorded, post(3, 1, 11, 15, openAI), post(4, 1, 20, 35, openAI)),
		gives("two at once", other, recorded, model(3, 1, 12, 30, "gpt-4o"), post(4, 1, 11, 29, openAI), post(5, 1, 14, 29, openAI)),
		gives("another service", other, recorded, helper, post(4, 3, 41, 50, "https://api.stripe.com/v1/refunds")),
		gives("the provider's other work", other, recorded, post(3, 1, 40, 50, "https://api.openai.com/v1/traces/ingest")),
		gives("a search's embedding", other, recorded, retrieving(3, "{}"), post(4, 3, 2, 3, "https://api.openai.com/v1/embeddings")))
	tryRecall(t, statement.Recall{Model: "text-embedding-3-small"}, time.Time{},
		gives("a search", unseen, recorded, retrieving(3, "{}")), gives("no search", other, recorded),
		gives("a search with another", other, recorded, retrieving(3, "{}"), model(4, 3, 2, 3, "voyage-3").with("gen_ai.operation.name", "embeddings")))
	tryRecall(t, statement.Recall{Prompt: "refunds"}, time.Time{},
		gives("its prompt", "prompt-unnamed", recorded.with("gen_ai.prompt.name", "triage"), post(3, 1, 40, 50, anthropic)))
}

func TestAPromptCountsUntilItsLastCall(t *testing.T) {
	fetched := plain(2, 1, 1, 2).with("dbom.prompt.name", "refunds")
	tryRecall(t, statement.Recall{Prompt: "refunds"}, time.UnixMilli(1_800_000_000_020),
		gives("used within the window", "used-prompt", fetched, model(3, 1, 30, 40, "m")),
		gives("used before it", "before-window", fetched, model(3, 1, 3, 4, "m"), model(4, 1, 30, 40, "m").with("dbom.prompt.name", "tone")))
}

func TestAnAgentThatOnlyItsCallsName(t *testing.T) {
	tryRecall(t, statement.Recall{Agent: "billing"}, time.Time{},
		gives("named", "was-agent", model(2, 1, 1, 2, "m").with("gen_ai.agent.name", "billing")),
		gives("its own name", "not-used", model(2, 1, 1, 2, "m").with("gen_ai.agent.name", "a")))
}

func TestATransferIsNotAlwaysAHandoff(t *testing.T) {
	transfer, goesOn := asking(2, 1, 2, "transfer_to_account", `{"amount":5}`), model(4, 1, 8, 9, "m")
	tryRecall(t, statement.Recall{Tool: "transfer_to_account"}, time.Time{}, gives("with no span", "used-tool", transfer, goesOn))
	spanned := tool(3, 1, 3, 4, "transfer_to_account", "{}")
	assert.Contains(t, only(t, answered, transfer, spanned, goesOn).Header.Gaps, "opaque-tool")
	assert.Empty(t, only(t, answered, transfer, spanned, goesOn.with("gen_ai.system_instructions", "You handle accounts.")).Header.Gaps)
}

func TestOneQueryDoesNotAccountForOtherReads(t *testing.T) {
	unnamed := plain(4, 2, 4, 5).with("db.system.name", "postgresql")
	connecting := unnamed
	connecting.name = "pg-pool.connect"
	for want, others := range map[string][]span{
		"opaque-query": {unnamed},
		"opaque-tool":  {client(plain(4, 2, 4, 5).with("faas.invoked_name", "prices")), client(plain(4, 2, 4, 5).with("net.peer.name", "prices"))},
		"":             {connecting},
	} {
		for _, other := range others {
			doc := only(t, answered, tool(2, 1, 1, 9, "t", "{}"), database(3, 2, 2, 3, ordersSQL), other)
			assert.Equal(t, want, strings.Join(doc.Header.Gaps, " "), other.attrs)
		}
	}
}

func TestLinksThatMessagesDoNotShow(t *testing.T) {
	const trace = "0123456789abcdef0123456789abcdef"
	flat := model(2, 1, 1, 2, "m").with("llm.input_messages.0.message.role", "user")
	following := func(id string) span { return flat.with("dbom.follows", id) }
	for _, each := range []struct {
		span     span
		via, key string
	}{
		{flat.with("gen_ai.input.messages", `{"input":"Why?","previous_response_id":"resp_1"}`), "history", key.Call("resp_1")},
		{flat.with("llm.invocation_parameters", `{"conversation":{"id":"conv_1"}}`), "conversation", key.Conversation("conv_1")},
		{model(2, 1, 1, 2, "m").with("gen_ai.input.messages", `{"conversation":"conv_1","input":[]}`), "conversation", key.Conversation("conv_1")},
		{flat.with("conversation.id", "c"), "conversation", key.Conversation("c")},
		{following("00-" + trace + "-0123456789abcdef-01"), "follows", trace},
		{following("01234567-89ab-cdef-0123-456789abcdef"), "follows", trace},
		{following("order-17"), "follows", strings.Repeat("0", 32)},
	} {
		assert.True(t, slices.Contains(links(only(t, answered, each.span))[each.via], each.key), each.span.attrs)
	}
}
