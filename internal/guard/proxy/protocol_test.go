package proxy_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestChaperoneBugLastReplyIsLostAtEndOfInput(t *testing.T) {
	w := parallelWorld(t)
	w.server = puppet(t, func(p *peer) {
		line, _ := p.ReadString('\n')
		p.answer(gjson.Parse(line), twins(personal))
		_, _ = io.Copy(io.Discard, p)
		p.say(`{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"goodbye"}}`)
	})
	a := w.agent()
	a.say(read("customers").with(1))
	a.leave()
	requireScrubbed(t, a.next().Raw)
	require.Equal(t, "goodbye", a.next().Get("params.data").Str)
}

func TestChaperoneBugBackslashesInTheCommandAreEaten(t *testing.T) {
	w, seen := newWorld(t, ""), make(chan started, 1)
	t.Setenv("COUNTERFOIL_TEST_SECRET", "ours")
	t.Setenv("SHOP_REGION", "north")
	words := []string{`C:\Program Files\uv\uvx.exe`, `"a b" $HOME`, "--json", ""}
	w.server = append(puppet(t, func(p *peer) { seen <- p.started }), words...)
	w.agent()
	got := await(t, seen)
	require.Equal(t, words, got.Args)
	require.True(t, slices.Contains(got.Env, "SHOP_REGION=north"))
	require.False(t, slices.Contains(got.Env, "COUNTERFOIL_TEST_SECRET=ours"))
}

func TestPitfall1CallsWithNoHandshakeAreJudgedInBothEras(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent()
	for _, call := range []use{describe("support_tickets", "x"), describe("support_tickets", "x") + "," + stateless} {
		require.Equal(t, "deny", a.call(call).Get(verdictPath+".verdict").Str)
	}
	for _, method := range []string{"server/discover", "initialize"} {
		request := `{ "id":1, "method":"` + method + `", "jsonrpc":"2.0", "params":{"protocolVersion":"1999-01-01"} }`
		require.True(t, a.ask(request).Get("result").Exists())
		require.Equal(t, request, w.got(method)[0].Raw)
	}
	require.Empty(t, w.got("tools/call"))
}

func TestPitfall2BatchesAndCallsWithNoIdNeverReachTheServer(t *testing.T) {
	w := parallelWorld(t)
	a, call := w.agent(), describe("order_items", "x")
	require.EqualValues(t, -32600, a.ask("["+call.with(1)+"]").Get("error.code").Int())
	a.say(`{"jsonrpc":"2.0","method":"tools/call","params":{` + string(call) + `}}`)
	a.ping()
	// Python would read what lies between the carriage returns as a message.
	a.ask(`{"jsonrpc":"2.0","id":2,"method":"ping","params":` + "\r" + call.with(3) + "\r}")
	require.NotContains(t, w.got("ping")[1].Raw, "\r")
	require.Empty(t, w.got("tools/call"))
	require.Empty(t, w.got(""))
}

func TestPitfall3TheToolThatIsJudgedIsTheOneThatRuns(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent()
	for _, call := range []use{read("order_items") + `,"name":"remove_tags"`, read("order_items") + `,"NAME":"remove_tags"`} {
		response := a.call(call)
		require.EqualValues(t, -32600, response.Get("error.code").Int())
		require.EqualValues(t, a.calls, response.Get("id").Int())
	}
	a.ping()
	require.Empty(t, w.got("tools/call"))
}

func TestPitfall4BytesAreKeptAndSchemasHold(t *testing.T) {
	w := parallelWorld(t)
	a, odd := w.agent(), `{ "content":[], "x":[1.10, 12345678901234567890123, "\u00e9"] }`
	for i, table := range []string{"order_items", "customers"} {
		if table == "customers" {
			odd = `{ "content":[], "structuredContent":{"total":12345678901234567890123, "urn":"` + strings.Replace(dataset(table), "u", `\u0075`, 1) + `"} }`
		}
		w.replies(odd)
		request := (read(table) + `, "future" : 1e2`).with(`"a"`)
		require.Equal(t, `{"jsonrpc":"2.0","id":"a","result":`+odd+`}`, a.ask(request).Raw)
		require.Equal(t, request, w.got("tools/call")[i].Raw)
	}
	for schema, fits := range map[string]bool{`{"type":"integer"}`: true, `{"type":"integer","minimum":1}`: false} {
		w.on("tools/list", func(p *peer, m gjson.Result) {
			p.answer(m, `{"tools":[{"name":"get_entities","outputSchema":{"properties":{"phone":`+schema+`}}}]}`)
		})
		a.ask(`{"jsonrpc":"2.0","id":"l","method":"tools/list"}`)
		w.replies(twins(`{"phone":5550100}`))
		result := a.call(read("customers")).Get("result")
		require.Equal(t, `{"phone":0}`, result.Get("content.0.text").Str)
		require.Equal(t, fits, result.Get("structuredContent").Raw == `{"phone":0}`)
		require.Equal(t, !fits, result.Get("isError").Bool())
		require.NotContains(t, result.Raw, "5550100")
	}
}

func TestPitfall5RefusalsAreToolErrors(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent()
	for call, resultType := range map[use]string{describe("support_tickets", "x"): "", describe("support_tickets", "x") + "," + stateless: "complete"} {
		response := a.call(call)
		require.True(t, response.Get("result.isError").Bool())
		require.False(t, response.Get("result.structuredContent").Exists())
		require.Equal(t, resultType, response.Get("result.resultType").Str)
		require.Regexp(t, `(?s)denied.*labels: .*PII.*pii-mutation-deny.*Next: `, response.Get("result.content.0.text").Str)
		require.Equal(t, "critical", response.Get(verdictPath+".severity").Str)
		require.Equal(t, "deny", w.header(response.Get(verdictPath+".receipt").Str).Get("verdict").Str)
	}
}

func TestPitfall6IdsAreKeptApartByTypeAndDirection(t *testing.T) {
	w := parallelWorld(t)
	a, reached := w.agent(), w.withholds()
	a.say(read("customers").with(1))
	server := reached()
	a.say(read("order_items").with(`"1"`))
	reached()
	refused := a.ask(read("order_items").with("1.0"))
	require.EqualValues(t, -32600, refused.Get("error.code").Int())
	require.Equal(t, "null", refused.Get("id").Raw)

	// The server's own request 1, and the answer to it, leave the client's 1 in flight.
	server.say(`{"jsonrpc":"2.0","id":1,"method":"roots/list"}`)
	require.Equal(t, "roots/list", a.next().Get("method").Str)
	a.say(`{"jsonrpc":"2.0","id":1,"result":{"roots":[]}}`)
	a.say(`{"jsonrpc":"2.0","id":1,"result":{"roots":["unasked"]}}`)
	a.say(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
	a.ping()
	require.Len(t, w.got(""), 1)
	require.Len(t, w.got("notifications/roots/list_changed"), 1)

	for i := range 50 {
		server.say(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":{"count":%d,"loyalty_code":"K-7731"}}}`, i)
	}
	for i := range 50 {
		note := a.next()
		require.EqualValues(t, i, note.Get("params.data.count").Int())
		requireScrubbed(t, note.Raw)
	}
	for _, id := range []string{`"1"`, `1`} {
		server.say(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, twins(personal))
		response := a.next()
		require.Equal(t, id, response.Get("id").Raw)
		requireScrubbed(t, response.Raw)
	}
	server.say(`{"jsonrpc":"2.0","id":1,"result":%s}`, twins(personal))
	a.ping()
}

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

func TestPitfall7ACallCanBeCancelledWhileItIsJudged(t *testing.T) {
	w := parallelWorld(t)
	asked, release := make(chan bool, 100), make(chan struct{})
	free := sync.OnceFunc(func() { close(release) })
	defer free()
	a := w.agent()
	w.hub.Fail(datahubtest.Fault{Match: func(datahubtest.Request) bool { asked <- true; <-release; return false }})
	a.say(describe("order_items", "x").with(1))
	await(t, asked)
	a.say(cancellation(1))
	a.ping()
	free()
	servetest.Eventually(t, "its verdict is recorded", func() bool { return len(w.IDs(t, "list", "--kind", "verdict")) == 1 })
	require.EqualValues(t, 2, a.ask(describe("order_items", "y").with(2)).Get("id").Int())
	a.leave()
	require.Empty(t, a.next().Raw)
	require.Len(t, w.got("tools/call"), 1)
}

func TestPitfall7LateRepliesAndTasksAreStillScrubbed(t *testing.T) {
	w := parallelWorld(t)
	a, reached := w.agent(), w.withholds()
	a.say(read("customers").with(1))
	server := reached()
	a.say(cancellation(1))
	require.EqualValues(t, -32600, a.ask(read("order_items").with(1)).Get("error.code").Int())
	server.say(`{"jsonrpc":"2.0","id":1,"result":%s}`, twins(personal))
	requireScrubbed(t, a.next().Raw)
	a.ping()
	require.Len(t, w.got("notifications/cancelled"), 1)

	w.replies(`{"task":{"taskId":"t1","status":"working"}}`)
	a.ask(read("customers").with(2))
	w.on("tasks/result", func(p *peer, m gjson.Result) { p.answer(m, twins(personal)) })
	requireScrubbed(t, a.ask(`{"jsonrpc":"2.0","id":3,"method":"tasks/result","params":{"taskId":"t1"}}`).Raw)
}

func TestPitfall8EveryPageIsReadBeforeAHintCounts(t *testing.T) {
	w := parallelWorld(t)
	const first = `{"tools":[{"name":"twice","annotations":{"readOnlyHint":true}}],"nextCursor":"","cacheScope":"public"}`
	peers := make(chan *peer, 100)
	lists := func(hint bool) {
		w.on("tools/list", func(p *peer, m gjson.Result) {
			peers <- p
			if m.Get("params.cursor").Raw == `""` {
				p.answer(m, fmt.Sprintf(`{"tools":[{"name":"twice"},{"name":"peek","annotations":{"readOnlyHint":%t}},`+
					`{"name":"remove_tags","annotations":{"readOnlyHint":true}}]}`, hint))
			} else {
				p.answer(m, first)
			}
		})
	}
	lists(true)
	a := w.agent("--trusted")
	require.Equal(t, first, a.ask(`{"jsonrpc":"2.0","id":"l","method":"tools/list"}`).Get("result").Raw)
	require.Equal(t, "gold", a.call(`"name":"peek"`).Get("result.structuredContent.rows.0.segment").Str)
	a.hold(`"name":"twice"`)
	a.hold(`"name":"remove_tags"`)

	lists(false)
	await(t, peers).say(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	require.Equal(t, "notifications/tools/list_changed", a.next().Get("method").Str)
	a.hold(`"name":"peek"`)

	// The hint of a server that is not trusted never counts.
	lists(true)
	untrusted := w.agent()
	untrusted.ask(`{"jsonrpc":"2.0","id":"l","method":"tools/list","params":{"cursor":""}}`)
	untrusted.hold(`"name":"peek"`)
}

func TestPitfall9LargeFramesNoiseAndADeadServer(t *testing.T) {
	testenv.Long(t)
	w := parallelWorld(t)
	a, large := w.agent(), strings.Repeat("x", 100<<10)
	w.on("tools/call", func(p *peer, m gjson.Result) {
		p.say("Starting up, says a library on standard output")
		p.answer(m, twins(m.Get("params.arguments").Raw))
	})
	require.Equal(t, large, a.call(describe("order_items", large)).Get("result.structuredContent.description").Str)
	overlong := strings.Repeat(" ", wire.MaxFrame) + "{}"
	require.Contains(t, a.ask(overlong).Get("error.message").Str, "32 MiB")
	w.replies(overlong)
	require.Contains(t, a.call(read("customers")).Get("error.message").Str, "32 MiB")
	a.ping()

	w.on("tools/call", func(p *peer, _ gjson.Result) { p.Close() })
	require.Regexp(t, "server ended.*unknown", a.call(describe("order_items", "x")).Get("error.message").Str)
	require.Equal(t, 2, a.status())
}

func TestPitfall10MetaIsContextAndNotIdentity(t *testing.T) {
	w := parallelWorld(t)
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	call := describe("order_items", "x") + `,"_meta":{"traceparent":"00-` + trace + "-" + span + `-01","tracestate":"a=b","baggage":"c=d","progressToken":5,` +
		`"io.modelcontextprotocol/clientInfo":{"name":"admin"}}`
	a, reached := w.agent("--actor", "catalog-bot"), w.withholds()
	a.say(call.with(1))
	reached()
	require.Equal(t, call.with(1), w.got("tools/call")[0].Raw)
	// The server has the call and has not answered, and the receipt is there.
	header := w.header(w.IDs(t, "list", "--trace", trace)[0])
	require.Equal(t, []string{span, "catalog-bot", "allow"}, []string{header.Get("span_id").Str, header.Get("actor").Str, header.Get("verdict").Str})
}

func TestNoCallIsMadeWithoutItsReceipt(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent()
	a.ping()
	_, err := w.SQL(t).Exec(`CREATE TRIGGER full BEFORE INSERT ON receipts BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	require.NoError(t, err)
	require.Contains(t, a.call(read("order_items")).Get("error.message").Str, "cannot record")
	servetest.Eventually(t, "the log says why", func() bool { return strings.Contains(a.log.String(), "disk full") })
	require.Empty(t, w.got("tools/call"))
}
