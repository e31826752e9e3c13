package app_test

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/action"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

var (
	prices = ledgertest.Table("shop.prices")
	till   = action.Caller{Name: "till", Authenticated: "token:till"}
)

// A shop is a home with no workers, so that a test says what has been sealed and assessed.
type shop struct {
	*testing.T
	home    *clitest.Home
	app     *app.App
	live    *ingest.Live
	actions *action.Service
	plans   *plan.Service
	// delay is how long ago the runs that are sent took place.
	delay time.Duration
}

func newShop(t *testing.T, database, config string, packs ...string) *shop {
	s := &shop{T: t, home: clitest.New(t, database)}
	s.home.OK(t, "init")
	if packs != nil {
		config += "\ngate: {packs: [" + ledgertest.File(t, packs...) + "]}"
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.home.Dir, "config.yaml"), []byte(config), 0o600))
	return s.restart()
}

// restart returns another process on the same ledger.
func (s *shop) restart() *shop {
	a := rt.Must(app.Open(s.home.Dir, "--database="+s.home.Database, "--datahub=none", "--quiet-period=0s"))
	s.Cleanup(func() { a.Close() })
	ctx := s.Context()
	return &shop{s.T, s.home, a, rt.Must(a.Live(ctx, slog.New(slog.DiscardHandler))), rt.Must(a.Actions(ctx)), rt.Must(a.Plans(ctx, nil)), 0}
}

func randomID(size int) string {
	id := make([]byte, size)
	rand.Read(id)
	return hex.EncodeToString(id)
}

// A span is its attributes' names and values in turn.
type span []string

func readsTable(urn string, more ...string) span {
	return append(span{"gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "look_up", "dbom.dependency.urn", urn}, more...)
}

func chats(more ...string) span {
	return append(span{"gen_ai.operation.name", "chat", "gen_ai.request.model", "gpt-4o"}, more...)
}

// send delivers the calls of a run, and its own span unless that is nil. It returns the trace.
func (s *shop) send(agent span, calls ...span) string {
	trace, root, now := randomID(16), randomID(8), time.Now().Add(-s.delay)
	var spans []string
	add := func(id, parent string, attributes span, from, until time.Duration) {
		var list []string
		for i := 0; i < len(attributes); i += 2 {
			list = append(list, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, attributes[i], attributes[i+1]))
		}
		spans = append(spans, fmt.Sprintf(`{"traceId":%q,"spanId":%q,"parentSpanId":%q,"name":"x","startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%s]}`,
			trace, id, parent, now.Add(from).UnixNano(), now.Add(until).UnixNano(), strings.Join(list, ",")))
	}
	for _, call := range calls {
		add(randomID(8), root, call, -3*time.Microsecond, -2*time.Microsecond)
	}
	if agent != nil {
		add(root, "", append(span{"gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "refunds"}, agent...), -4*time.Microsecond, -time.Microsecond)
	}
	body := `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`
	require.NoError(s, s.live.Store(s.Context(), rt.Must(s.live.Reduce([]byte(body), true, ""))))
	return trace
}

func (s *shop) seal() { rt.Must(s.live.SealDue(s.Context())) }

func (s *shop) recall(r impact.RecallRequest) *impact.Campaign {
	c, _, err := rt.Must(s.app.Campaigns(s.Context())).Recall(s.Context(), r)
	require.NoError(s, err)
	return c
}

// recalledChat has a conversation whose first turn read the prices, and recalls them.
func (s *shop) recalledChat() {
	s.send(span{"dbom.conversation", "chat"}, readsTable(prices))
	s.seal()
	s.recall(impact.RecallRequest{Asset: prices})
}

func refund(changes ...func(*action.Request)) *action.Request {
	r := &action.Request{Tool: "refund", Effect: "irreversible", Agent: "refunds", Conversations: action.List{"chat"}, Arguments: []byte(`{"to":"zq-payee","amount":40}`)}
	for _, change := range changes {
		change(r)
	}
	return r
}

func (s *shop) ask(r *action.Request) *action.Answer {
	return rt.Must(s.actions.Ask(s.Context(), till, r))
}

func (s *shop) expect(state string, r *action.Request) *action.Answer {
	s.Helper()
	a := s.ask(r)
	require.Equal(s, state, a.State, a.Message)
	require.Equal(s, state == action.Allowed || state == action.Released, a.Proceed)
	return a
}

func (s *shop) decide(verb, id, name string) {
	key := filepath.Join(s.home.Dir, name+".pem")
	if _, err := os.Stat(key); err != nil {
		s.home.OK(s, "key", "add", "--generate", key, "--name", name, "--role", "approver")
	}
	s.home.OK(s, verb, id, "--key", key)
	*s = *s.restart() // A running process takes a while to notice a new key.
}

func TestACallIsHeldHoweverFarItsPastHasBeenSealed(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		s := newShop(t, database, "")
		first := s.send(span{"dbom.conversation", "sealed"}, readsTable(prices))
		s.send(span{"dbom.conversation", "sealed"}, chats())
		s.seal()
		in := func(conversation string) *action.Request {
			return refund(func(r *action.Request) { r.Conversations = action.List{conversation} })
		}
		require.Equal(t, gate.Allow, s.expect(action.Allowed, in("sealed")).Verdict)
		campaign := s.recall(impact.RecallRequest{Asset: prices})
		held := s.expect(action.Held, in("sealed"))
		require.Equal(t, campaign.ID, held.Recalls[0].Campaign)
		require.Equal(t, s.home.IDs(t, "list", "--kind", "run", "--trace", first), held.Recalls[0].Chain)
		require.Contains(t, held.Message, held.Recalls[0].Chain[0])

		s.send(span{"dbom.conversation", "unassessed"}, readsTable(prices))
		s.send(span{"dbom.ref", "order-2", "dbom.follows_ref", "quote-2"}, chats())
		s.seal()
		s.expect(action.Held, in("unassessed"))

		s.delay = time.Second
		waiting := s.send(span{"dbom.conversation", "waiting", "dbom.ref", "quote-2"}, readsTable(prices, "gen_ai.tool.call.id", "call_7"))
		require.Contains(t, s.expect(action.Held, in("waiting")).Recalls[0].Chain[0], "run:"+waiting)
		s.delay = 0
		s.send(nil, readsTable(prices, "session.id", "unfinished"))
		s.expect(action.Held, in("unfinished"))

		history := `[{"role":"assistant","parts":[{"type":"tool_call","id":"call_7","name":"look_up"}]},{"role":"user","parts":[{"type":"text","content":"Refund it."}]}]`
		for name, change := range map[string]func(*action.Request){
			"its own read": func(r *action.Request) { r.TraceID = s.send(nil, readsTable(prices)) },
			"its own query": func(r *action.Request) {
				r.TraceID = s.send(nil, span{"db.system.name", "postgresql", "db.query.text", "SELECT * FROM shop.prices"})
			},
			"a conversation on its spans":   func(r *action.Request) { r.TraceID = s.send(nil, chats("session.id", "waiting")) },
			"a call in its history":         func(r *action.Request) { r.TraceID = s.send(nil, chats("gen_ai.input.messages", history)) },
			"a trace that it follows":       func(r *action.Request) { r.Follows = action.List{waiting} },
			"a sealed run on a waiting one": func(r *action.Request) { r.FollowsRefs = action.List{"order-2"} },
			"a table that it declares":      func(r *action.Request) { r.Reads = action.List{"shop.prices"} },
			"SQL in its arguments": func(r *action.Request) {
				r.Arguments = []byte(`{"sql":"INSERT INTO offers SELECT * FROM shop.prices"}`)
			},
		} {
			r := in(name)
			r.Conversations, r.Refs = action.List{""}, action.List{name}
			change(r)
			a := s.ask(r)
			require.Equal(t, action.Held, a.State, name)
			require.Equal(t, []string{"recalled-basis-review"}, a.Rules, name)
			r.Effect, r.Tool = "read", "look_up"
			require.Equal(t, gate.Allow, s.expect(action.Allowed, r).Verdict, name)
		}

		clean := in("another")
		require.Equal(t, gate.Warn, s.expect(action.Allowed, clean).Verdict, "with no span, nothing clears the run")
		clean.TraceID = s.send(nil, chats())
		require.Equal(t, gate.Allow, s.expect(action.Allowed, clean).Verdict)
	})
}

func TestEveryCauseOfARecallHoldsACall(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "")
	s.send(span{"dbom.ref", "order-1", "gen_ai.agent.version", "2"}, chats("gen_ai.prompt.name", "policy", "gen_ai.prompt.version", "7"),
		span{"gen_ai.operation.name", "retrieval", "gen_ai.retrieval.documents", `[{"id":"terms.pdf"}]`}, readsTable(prices))
	s.seal()
	for i, c := range []struct {
		cause  string
		recall impact.RecallRequest
		uses   func(*action.Request)
	}{
		{"model", impact.RecallRequest{Model: "gpt-4o"}, func(r *action.Request) { r.Models = action.List{"other", "openai/GPT-4o"} }},
		{"prompt", impact.RecallRequest{Prompt: "policy@7"}, func(r *action.Request) { r.Prompts = action.List{"policy@7"} }},
		{"document", impact.RecallRequest{Document: "terms.pdf"}, func(r *action.Request) { r.Documents = action.List{"terms.pdf"} }},
		{"tool", impact.RecallRequest{Tool: "look_up"}, func(r *action.Request) { r.Tool = "look_up" }},
		{"decision", impact.RecallRequest{Ref: "order-1"}, func(r *action.Request) { r.Refs = action.List{"order-1"} }},
		{"agent", impact.RecallRequest{Agent: "refunds@2"}, func(r *action.Request) { r.Agent, r.SubAgents = "triage", action.List{"refunds@2"} }},
	} {
		other := func(r *action.Request) { r.Conversations, r.AgentVersion = action.List{fmt.Sprint(i)}, "3" }
		s.expect(action.Allowed, refund(other, c.uses))
		s.recall(c.recall)
		require.Equal(t, []string{c.cause}, s.expect(action.Held, refund(other, c.uses)).Judgement.Request.Facts["recall.causes"])
		s.expect(action.Allowed, refund(other, func(r *action.Request) { r.Conversations = action.List{"clean"} }))
	}
}

func TestAChangeHoldsACallFromWhenItIsStored(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "")
	stock := ledgertest.Table("shop.stock")
	s.send(span{"dbom.conversation", "stock"}, readsTable(stock))
	s.seal()
	inStock := refund(func(r *action.Request) { r.Conversations = action.List{"stock"} })
	s.expect(action.Allowed, inStock)
	removed := rt.Must(change.NewSet(change.Change{Asset: stock, Kind: change.AssetRemoved, OccurredAt: time.Now()}))
	rt.Must(feed.AddSets(t.Context(), s.plans.Ledger, "test", removed))
	require.Equal(t, "stale", s.expect(action.Held, inStock).Judgement.Request.Facts["follows.state"])
}

func TestAClosedRecallHoldsOnlyWhatRestsOnIt(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "")
	s.recalledChat()
	campaign := s.recall(impact.RecallRequest{Asset: prices})
	rt.Must(rt.Must(s.app.Campaigns(t.Context())).Close(t.Context(), campaign.ID, time.Now(), "ops"))
	s.expect(action.Allowed, refund(func(r *action.Request) { r.Conversations, r.Reads = action.List{"later"}, action.List{prices} }))
	held := s.expect(action.Held, refund())

	// Accepting the earlier decision takes the ground away.
	accepting := (&ledgertest.Home{Home: s.home}).Plan(t, "recover", held.Recalls[0].Chain[0], "--accept", "The price was right.")
	s.decide("approve", accepting, "ada")
	s.home.OK(t, "apply", accepting)
	s.expect(action.Allowed, refund())
	require.Equal(t, action.Void, rt.Must(s.actions.Poll(t.Context(), till, held.Plan)).State)
}

func TestWhatAnAffectedRunWroteHoldsACallIfTheRecallFollowsWrites(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "")
	offers := ledgertest.Table("shop.offers")
	writes := readsTable(offers, "dbom.dependency.role", "output-target")
	s.send(span{}, readsTable(prices), writes)
	for range 40 {
		s.send(span{}, writes)
	}
	s.seal()
	reader := refund(func(r *action.Request) { r.TraceID = s.send(nil, readsTable(offers)) })
	s.recall(impact.RecallRequest{Asset: prices})
	require.Equal(t, gate.Warn, s.expect(action.Allowed, reader).Verdict)
	s.recall(impact.RecallRequest{Asset: prices, FollowWrites: true})
	require.EqualValues(t, "written", s.expect(action.Held, reader).Recalls[0].Links[0])
}

func TestAnApprovalCoversOneCallOfOneAgent(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "")
	s.recalledChat()
	s.send(span{"dbom.conversation", "other chat"}, readsTable(prices))
	withID := func(id string) func(*action.Request) { return func(r *action.Request) { r.CallID = id } }
	id := s.expect(action.Held, refund(withID("call_1"))).Plan
	require.Equal(t, id, s.expect(action.Held, refund()).Plan)
	s.decide("approve", id, "ada")
	_, err := s.plans.Apply(t.Context(), id, plan.Options{})
	require.ErrorIs(t, err, action.ErrAgentApplies)

	resumed := func(r *action.Request) { r.Plan = id }
	for name, change := range map[string]func(*action.Request){
		"arguments":    func(r *action.Request) { r.Arguments = []byte(`{"to":"zq-payee","amount":41}`) },
		"tool":         func(r *action.Request) { r.Tool = "pay" },
		"agent":        func(r *action.Request) { r.Agent = "sales" },
		"conversation": func(r *action.Request) { r.Conversations = action.List{"other chat"} },
	} {
		require.NotEqual(t, id, s.expect(action.Held, refund(change)).Plan, name)
		if name != "conversation" {
			_, err := s.actions.Ask(t.Context(), till, refund(change, resumed))
			require.ErrorContains(t, err, "for another tool, agent or arguments", name)
		}
	}
	other := action.Caller{Name: "kiosk", Authenticated: "token:kiosk"}
	require.Equal(t, action.Held, rt.Must(s.actions.Ask(t.Context(), other, refund())).State)
	_, err = s.actions.Ask(t.Context(), other, refund(resumed))
	require.ErrorIs(t, err, action.ErrNoPlan)
	require.Equal(t, &action.Standing{Plan: id, State: action.Approved, Approvals: 1, Approvers: 1}, rt.Must(s.actions.Poll(t.Context(), till, id)))

	release := refund(withID("call_2"), func(r *action.Request) {
		r.Arguments, r.RequestID = []byte(`{ "amount": 40, "to": "zq-payee" }`), "first"
	})
	outcome := s.expect(action.Released, release).Outcome
	s = s.restart()
	require.Equal(t, outcome, s.expect(action.Released, release).Outcome, "the answer may have been lost")
	for _, repeat := range []func(*action.Request){resumed, withID("call_1"), withID("call_2")} {
		s.expect(action.Used, refund(repeat, func(r *action.Request) { r.RequestID = "second" }))
	}
	require.NotEqual(t, id, s.expect(action.Held, refund(withID("call_3"))).Plan)
	s.expect(action.Used, refund(resumed))

	for _, file := range rt.Must(filepath.Glob(filepath.Join(s.home.Dir, "*.db*"))) {
		require.False(t, bytes.Contains(rt.Must(os.ReadFile(file)), []byte("zq-payee")), file)
	}
}

func TestConcurrentRequestsShareOnePlanAndOneRelease(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		s := newShop(t, database, "")
		s.recalledChat()
		race := func() (states map[string]int, plans map[string]bool) {
			states, plans = map[string]int{}, map[string]bool{}
			var mu sync.Mutex
			var asking sync.WaitGroup
			for _, replica := range []*shop{s, s.restart()} {
				for range 4 {
					asking.Go(func() {
						a := replica.ask(refund(func(r *action.Request) { r.CallID, r.RequestID = "call_1", rand.Text() }))
						mu.Lock()
						defer mu.Unlock()
						states[a.State]++
						plans[a.Plan] = true
					})
				}
			}
			asking.Wait()
			return states, plans
		}
		states, plans := race()
		require.Equal(t, map[string]int{action.Held: 8}, states)
		require.Len(t, plans, 1)
		for id := range plans {
			s.decide("approve", id, "ada")
		}
		states, _ = race()
		require.Equal(t, map[string]int{action.Released: 1, action.Used: 7}, states)
	})
}

func TestAHeldCallDoesNotEscapeInANewTrace(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "")
	s.recalledChat()
	alone := func(r *action.Request) {
		r.Conversations, r.TraceID = action.List{""}, s.send(nil, chats("gen_ai.request.model", "gpt-4o"))
	}
	id := s.expect(action.Held, refund(func(r *action.Request) { r.Conversations, r.TraceID = action.List{""}, s.send(nil, readsTable(prices)) })).Plan
	require.Equal(t, id, s.expect(action.Held, refund(alone)).Plan)

	// The approver knew nothing of a recall that came later.
	s.decide("approve", id, "ada")
	s.recall(impact.RecallRequest{Tool: "look_up"})
	again := s.expect(action.Held, refund(alone, func(r *action.Request) { r.Plan = id })).Plan
	require.NotEqual(t, id, again)
	require.Equal(t, again, s.expect(action.Held, refund(alone, func(r *action.Request) { r.Plan = id })).Plan)
	s.decide("reject", again, "ada")
	s.expect(action.Rejected, refund(alone))
}

func TestAPackCanAskForTwoApprovers(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "tools: {wipe: {effect: irreversible}}", `
pack: refunds
kind: call
rules:
  - {id: large, when: "request.operation == 'refund' && call.arguments.amount > 500", verdict: review, approvers: 2, message: "It refunds {{call.arguments.amount}}."}
  - {id: no-wiping, when: "request.operation == 'wipe' && call.effect == 'irreversible'", verdict: deny}`)
	s.expect(action.Allowed, refund())
	s.expect(action.Allowed, refund(func(r *action.Request) { r.Tool = "remove_tags" }))
	s.expect(action.Denied, refund(func(r *action.Request) { r.Tool, r.Effect = "wipe", "read" }))
	large := func(r *action.Request) { r.Arguments = []byte(`{"amount":500.5}`) }
	id := s.expect(action.Held, refund(large)).Plan
	require.Regexp(t, `(?s)Let the agent refunds, which asks as till, call refund once.*"amount":500.5.*It refunds 500.5`, s.home.OK(t, "plans", id))
	s.decide("approve", id, "ada")
	require.Equal(t, 2, s.expect(action.Held, refund(large)).Approvers)
	s.decide("approve", id, "bea")
	s.expect(action.Released, refund(large))

	// Arguments that have expired take their approval with them.
	id = s.expect(action.Held, refund(large)).Plan
	s.decide("approve", id, "ada")
	s.decide("approve", id, "bea")
	rt.Must(s.home.SQL(t).Exec(`UPDATE held_calls SET expires = 1`))
	require.NotEqual(t, id, s.expect(action.Held, refund(large, func(r *action.Request) { r.Plan = id })).Plan)
}

func TestABadRequestToTheGateIsExplainedWithoutItsArguments(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "")
	for body, saying := range map[string]string{
		``: "one JSON object", `["zq"]`: "one JSON object", `{}`: "name the tool", `{"tool":"a","arguments":{"zq":1,"zq":2}}`: "no repeated name",
		`{"tool":"a","args":{"zq":1}}`: `"args" is unknown`, `{"tool":"a","arguments":"zq"}`: "one JSON object", `{"tool":"a","reads":[1]}`: `"reads"`,
		`{"tool":"a","effect":"write"}`: "use one of", `{"tool":"a","trace_id":"12"}`: "32 hex", `{"tool":"a","span_id":"00f067aa0ba902b7"}`: "needs its trace",
		`{"tool":"a\n"}`: "not plain text", `{"tool":"a","reads":"urn:x"}`: "neither a table", `{"tool":"a","plan":"abcd"}`: "no call of yours",
	} {
		r, err := action.ParseRequest([]byte(body))
		if err == nil {
			_, err = s.actions.Ask(t.Context(), till, r)
		}
		require.ErrorAs(t, err, new(gate.InputError), body)
		require.ErrorContains(t, err, saying, body)
		require.NotContains(t, err.Error(), "zq", body)
	}
	require.Empty(t, s.home.IDs(t, "list"))
	s.expect(action.Allowed, rt.Must(action.ParseRequest([]byte("\ufeff"+`{"tool":"a","arguments":null,"ref":null,"model":"","trace_id":"`+strings.Repeat("0", 32)+`"}`))))
}
