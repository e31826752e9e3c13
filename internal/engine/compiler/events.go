package compiler

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// VisitLog reduces a log event to a fact that is a child of its span, with a
// digest of itself for an id. So it is stored, waited for, counted once and
// amended for as a span is, and its span's own fact never changes.
func (r *reducer) VisitLog(raw *otlpwire.Log) {
	d := &r.draft
	if raw.TraceID == [16]byte{} || raw.SpanID == [8]byte{} || !d.ReadLog(raw) {
		return
	}
	// Its commitments are made under the id of its span, whose item will have them.
	r.facts = append(r.facts, Fact{trace: raw.TraceID, span: raw.SpanID, parent: raw.SpanID, kind: dialect.KindEvent})
	f := &r.facts[len(r.facts)-1]
	r.fact = f
	f.setTimes(raw.Time, raw.Time)
	if raw.Dropped {
		f.gaps = dialect.GapDroppedAttributes
	}
	f.detail = &detail{
		inputTokens: d.InputTokens, outputTokens: d.OutputTokens, call: r.callTag(d.Call), responseModel: dialect.Label(knownModel(d.ResponseModel)),
		context: &context{isMessage: d.IsMessage},
	}
	r.reduceModel()
	r.reduceContent()
	r.reduceExchange()
	r.scratch = f.appendIdentity(r.scratch[:0])
	digest := sha256.Sum256(r.scratch)
	f.span = [8]byte(digest[:])
}

// joinEvents moves what log events show to their model calls. An event of any
// other span keeps it, and counts as a span that sums up a loop does.
func (t *tree) joinEvents() {
	var events map[*node][]*node
	for i := range t.byID {
		if n := &t.byID[i]; n.kind == dialect.KindEvent && n.up != nil && n.up.kind == dialect.KindModel {
			if events == nil {
				events = map[*node][]*node{}
			}
			events[n.up] = append(events[n.up], n)
		}
	}
	for model, its := range events {
		slices.SortFunc(its, byStart)
		model.edit().takeIn(its)
		for _, event := range its {
			event.edit().exchange = exchange{}
		}
	}
}

// takeIn fills in what a model's span lacks from its events, which are in order.
func (f *Fact) takeIn(events []*node) {
	var messages []*node
	var replies exchange
	for _, event := range events {
		if event.isMessage {
			messages = append(messages, event)
			continue
		}
		f.input = cmp.Or(f.input, event.input)
		if f.output.IsZero() {
			f.output, f.text = event.output, cmp.Or(f.text, event.text)
		}
		f.inputTokens, f.outputTokens = cmp.Or(f.inputTokens, event.inputTokens), cmp.Or(f.outputTokens, event.outputTokens)
		f.responseModel, f.call = cmp.Or(f.responseModel, event.responseModel), cmp.Or(f.call, event.call)
		if len(f.offered) == 0 {
			f.offered = event.offered
		}
		// Each choice has its own tool calls, but two kinds of event can report one.
		requests := slices.Clone(replies.requests)
		for _, r := range event.requests {
			if !slices.ContainsFunc(replies.requests, func(known request) bool { return sameCallID(&known.Fact, &r.Fact) }) {
				requests = append(requests, r)
			}
		}
		replies = mergeExchanges(replies, event.exchange)
		replies.requests = requests
	}
	f.input = cmp.Or(f.input, lastMessage(messages))
	f.exchange = mergeExchanges(mergeExchanges(f.exchange, replies), joinMessages(messages))
}

// lastMessage returns the commitment that stands for messages which came one by
// one. They are never in memory together, so no value holds them all. It is zero
// unless all have a body, which shows that content is being captured.
func lastMessage(messages []*node) (last dbom.Commitment) {
	for _, message := range messages {
		last = message.input
		if last.IsZero() {
			break
		}
	}
	return last
}

func joinMessages(messages []*node) (joined exchange) {
	var instructions []string
	seen := map[tag]bool{}
	for _, message := range messages {
		joined.turns += message.turns
		joined.replies = joined.replies || message.replies
		if message.instructions != "" {
			instructions = append(instructions, message.instructions)
		}
		for _, id := range message.history {
			if !seen[id] {
				seen[id] = true
				joined.history = append(joined.history, id)
			}
		}
	}
	// The texts are gone, so several system messages get a digest of their digests.
	instructions = sortedSet(instructions)
	joined.instructions = strings.Join(instructions, "")
	if len(instructions) > 1 {
		digest := sha256.Sum256([]byte(joined.instructions))
		joined.instructions = hex.EncodeToString(digest[:16])
	}
	return joined
}
