package demo

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const day = 24 * time.Hour

// lastTuesday returns the start of the latest Tuesday that is over.
func lastTuesday(now time.Time) time.Time {
	start := now.Truncate(day).Add(-day)
	for start.Weekday() != time.Tuesday {
		start = start.Add(-day)
	}
	return start
}

// A shop writes the spans of its agents, as an OpenTelemetry SDK would.
type shop struct {
	random *rand.Rand
	spans  ptrace.SpanSlice
	now    time.Time
	// order is the number of the one that is being handled.
	order int
}

// A tool runs one query, or shows nothing of what it reads.
type tool struct{ name, effect, sql string }

var (
	getPrice    = tool{"get_price", "read", "SELECT price FROM prices WHERE sku = ?"}
	findProduct = tool{"find_product", "read", "SELECT sku FROM prices WHERE sku LIKE ?"}
	getFee      = tool{"get_shipping_fee", "read", "SELECT fee FROM shipments WHERE order_id = ?"}
	payRefund   = tool{"pay_refund", "irreversible", "INSERT INTO refunds (order_id, amount) VALUES (?, ?)"}
	trackParcel = tool{"track_parcel", "read", ""}
)

// twoWeeks returns about 3,000 runs up to now, as an OTLP request in protobuf.
func twoWeeks(now time.Time) ([]byte, error) {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "shop")
	s := &shop{random: rand.New(rand.NewPCG(1, 2)), spans: resource.ScopeSpans().AppendEmpty().Spans(), now: now, order: 1100}
	for start := now.Truncate(day).Add(-13 * day); start.Before(now); start = start.Add(day) {
		orders := 150 + s.random.IntN(50)
		if start.Weekday() == time.Saturday || start.Weekday() == time.Sunday {
			orders = orders * 3 / 5
		}
		times := make([]time.Duration, orders)
		for i := range times {
			// The sum of two draws is busiest at midday.
			times[i] = time.Duration((s.random.Float64() + s.random.Float64()) / 2 * float64(day))
		}
		slices.Sort(times)
		for _, at := range times {
			s.order++
			s.handle(start.Add(at))
		}
	}
	return new(ptrace.ProtoMarshaler).MarshalTraces(traces)
}

// handle makes the runs for one order.
func (s *shop) handle(at time.Time) {
	chat := []string{"gen_ai.conversation.id", fmt.Sprint("chat-", s.order)}
	later := func(longest time.Duration) time.Time {
		at = at.Add(time.Minute + time.Duration(s.random.Int64N(int64(longest))))
		return at
	}
	amount := fmt.Sprintf("%d.%02d EUR", 5+s.random.IntN(140), s.random.IntN(100))
	switch n := s.random.IntN(100); {
	case n < 12:
		s.run(at, "support_agent", "refunded "+amount, chat, getPrice, payRefund)
	case n < 24:
		s.run(at, "support_agent", "offered "+amount, chat, getPrice)
		s.run(later(9*time.Minute), "support_agent", "asked for a photo", chat)
		s.run(later(20*time.Hour), "support_agent", "refunded "+amount, chat, payRefund)
	case n < 38:
		first := s.run(at, "support_agent", "approved "+amount, chat, getPrice)
		s.run(later(3*time.Hour), "payout_agent", "paid "+amount, []string{"dbom.follows", first}, payRefund)
	case n < 52:
		s.run(at, "support_agent", "refunded shipping", chat, getFee, payRefund)
	case n < 72:
		s.run(at, "quote_agent", "quoted "+amount, nil, getPrice, getFee)
	case n < 94:
		s.run(at, "quote_agent", "found a replacement", nil, findProduct)
	default:
		s.run(at, "delivery_agent", "traced the parcel", nil, trackParcel)
	}
}

// run adds a run unless it would end in the future, and returns its trace id.
func (s *shop) run(at time.Time, agent, did string, attributes []string, tools ...tool) string {
	if at.Add(time.Minute).After(s.now) {
		return ""
	}
	var trace pcommon.TraceID
	binary.BigEndian.PutUint64(trace[:], s.random.Uint64())
	binary.BigEndian.PutUint64(trace[8:], s.random.Uint64())
	label := fmt.Sprintf("Order %d: %s", s.order, did)
	root := s.span(trace, pcommon.SpanID{}, "invoke_agent "+agent, at, 0, slices.Concat(attributes, messages(label), []string{
		"gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", agent, "dbom.ref", fmt.Sprint("order-", s.order), "dbom.label", label,
	}))
	for _, t := range tools {
		took := time.Duration(40+s.random.IntN(200)) * time.Millisecond
		call := s.span(trace, root.SpanID(), "execute_tool "+t.name, at, took, []string{
			"gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", t.name, "dbom.effect", t.effect,
			"gen_ai.tool.call.arguments", fmt.Sprintf(`{"order":%d}`, s.order), "gen_ai.tool.call.result", "ok",
		})
		if t.sql != "" {
			s.span(trace, call.SpanID(), "query", at, took/2, []string{"db.system.name", "sqlite", "db.query.text", t.sql}).SetKind(ptrace.SpanKindClient)
		}
		at = at.Add(took)
	}
	model, version := "gpt-4.1-mini", "v6"
	if agent == "support_agent" {
		model = "gpt-4.1"
	}
	if s.now.Sub(at) < 5*day {
		version = "v7"
	}
	took := time.Duration(600+s.random.IntN(1400)) * time.Millisecond
	s.span(trace, root.SpanID(), "chat "+model, at, took, append(messages(label),
		"gen_ai.operation.name", "chat", "gen_ai.request.model", model, "gen_ai.prompt.name", "shop-policy", "gen_ai.prompt.version", version))
	root.SetEndTimestamp(pcommon.NewTimestampFromTime(at.Add(took)))
	return trace.String()
}

func messages(answer string) []string {
	return []string{
		"gen_ai.input.messages", `[{"role":"user","parts":[{"type":"text","content":"Please help with my order."}]}]`,
		"gen_ai.output.messages", fmt.Sprintf(`[{"role":"assistant","finish_reason":"stop","parts":[{"type":"text","content":%q}]}]`, answer),
	}
}

// span takes attributes as names and values in turn.
func (s *shop) span(trace pcommon.TraceID, parent pcommon.SpanID, name string, at time.Time, took time.Duration, attributes []string) ptrace.Span {
	var id pcommon.SpanID
	binary.BigEndian.PutUint64(id[:], s.random.Uint64())
	span := s.spans.AppendEmpty()
	span.SetTraceID(trace)
	span.SetSpanID(id)
	span.SetParentSpanID(parent)
	span.SetName(name)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(at))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(at.Add(took)))
	for pair := range slices.Chunk(attributes, 2) {
		span.Attributes().PutStr(pair[0], pair[1])
	}
	return span
}
