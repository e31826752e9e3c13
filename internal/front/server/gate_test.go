package server_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/sdk"
)

var (
	refundTool = sdk.Tool{Name: "refund", Effect: sdk.EffectIrreversible, ReadsNothing: true}
	pricesURN  = ledgertest.Table("shop.prices")
)

// A gatedAgent is one process of an agent that is written with the SDK.
type gatedAgent struct {
	testing.TB
	recorder *sdk.Recorder
	gate     *sdk.Gate
}

func newGatedAgent(t testing.TB, s *servetest.Server, token string) *gatedAgent {
	exporter := must(otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(s.OTLPHTTP+"/v1/traces"), otlptracehttp.WithRetry(otlptracehttp.RetryConfig{})))
	provider := sdk.NewTracerProvider(exporter)
	t.Cleanup(func() { _ = provider.Shutdown(context.Background()) })
	quiet := slog.New(slog.DiscardHandler)
	return &gatedAgent{t, &sdk.Recorder{TracerProvider: provider, Logger: quiet}, &sdk.Gate{URL: s.API, Token: token, Logger: quiet}}
}

// turn is a run in which the model is called, and then work is done.
func (a *gatedAgent) turn(conversation string, work func(context.Context)) string {
	ctx, run := a.recorder.StartAgent(a.Context(), sdk.Agent{Name: "refunds", Conversation: conversation})
	_, model := a.recorder.StartModel(ctx, sdk.Model{Name: "gpt-4o"}, "question")
	_ = model.End("answer", nil)
	work(ctx)
	check(a, run.End("done", nil))
	return run.TraceID()
}

func reading(table string) func(context.Context) {
	return func(ctx context.Context) { sdk.Current(ctx).Evidence(sdk.Evidence{URN: table}) }
}

// refund is a turn that asks to refund, after any other work.
func (a *gatedAgent) refund(conversation, plan string, before ...func(context.Context)) (answer *sdk.GateAnswer, trace string, err error) {
	trace = a.turn(conversation, func(ctx context.Context) {
		for _, work := range before {
			work(ctx)
		}
		call := sdk.Call{Tool: refundTool, Arguments: `{"to":"zq-payee","amount":40}`, Plan: plan}
		ctx, step := a.recorder.StartTool(ctx, call.Tool, call.Arguments)
		answer, err = a.gate.Ask(ctx, call)
		_ = step.End("", err)
	})
	return answer, trace, err
}

// A lossyTransport loses the first answer that lets a held call through.
type lossyTransport struct{ lost atomic.Bool }

func (l *lossyTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || l.lost.Swap(true) {
		return response, err
	}
	response.Body.Close()
	return nil, errors.New("connection reset")
}

func TestAHeldRefundRunsOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, "")
	token, key := newToken(t, home, "till", "--scope", "gate"), filepath.Join(t.TempDir(), "approver.pem")
	home.OK(t, "key", "add", "--generate", key, "--name", "ada", "--role", "approver")
	s := servetest.StartIn(t, home)
	a := newGatedAgent(t, s, token)
	a.turn("chat", reading(pricesURN))
	a.turn("chat", func(context.Context) {})
	_, _, err := a.refund("chat", "")
	require.NoError(t, err, "with no recall, nothing is held")
	s.Settle(t)
	require.Equal(t, 1, home.Run("recall", "--asset", pricesURN).Status)

	held, _, err := a.refund("chat", "")
	require.ErrorIs(t, err, sdk.ErrHeld)
	require.Regexp(t, `(?s)holding this call.*shop.prices: recall.*the earlier run dbom:`, held.Message)
	_, _, err = a.refund("new chat", "", reading(pricesURN))
	require.ErrorIs(t, err, sdk.ErrHeld, "what a run has stated counts before its span ends")
	_, _, err = a.refund("clean chat", "")
	require.NoError(t, err)
	require.Contains(t, s.Get(t, "/plans/"+strings.TrimPrefix(held.Plan, "plan:sha256:")).Body, "refund")

	logs := s.Logs()
	s = s.Restart(t)
	a = newGatedAgent(t, s, token)
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, a.gate.Wait(soon, held.Plan), context.DeadlineExceeded)
	home.OK(t, "approve", held.Plan, "--key", key)
	home.OK(t, "apply", held.Plan)
	require.NoError(t, a.gate.Wait(t.Context(), held.Plan))
	require.ErrorContains(t, a.gate.Wait(t.Context(), "abcd"), "404")
	transport := new(lossyTransport)
	a.gate.Client = &http.Client{Transport: transport}
	released, trace, err := a.refund("chat", held.Plan)
	require.NoError(t, err)
	require.Equal(t, "released", released.State)
	require.True(t, transport.lost.Load())

	logs += s.Logs()
	s = s.Restart(t)
	used, _, err := newGatedAgent(t, s, token).refund("chat", held.Plan)
	require.ErrorIs(t, err, sdk.ErrRefused)
	require.Equal(t, "used", used.State)
	s.Settle(t)

	bundle := filepath.Join(t.TempDir(), "bundle")
	home.OK(t, "export", "--out", bundle)
	require.Contains(t, home.OK(t, "verify", bundle), "no receipt was left out")
	find := func(kind, member, value string) (found []gjson.Result) {
		for _, line := range ledgertest.Lines(bundle) {
			for _, path := range []string{"header", "receipt.header"} {
				if h := gjson.Get(line, path); h.Get("kind").Str == kind && h.Get(member).Str == value {
					found = append(found, h)
				}
			}
		}
		return found
	}
	verdicts, runs := find("verdict", "trace_id", trace), find("run", "trace_id", trace)
	require.Len(t, runs, 1)
	require.Equal(t, held.Plan, verdicts[0].Get("plan").Str)
	require.Contains(t, home.OK(t, "show", home.IDs(t, "list", "--kind", "run", "--trace", trace)[0], "--json"), verdicts[0].Get("span_id").Str)
	require.Len(t, find("approval", "plan", held.Plan), 1)
	require.Len(t, find("outcome", "plan", held.Plan), 1)
	home.OK(t, "doctor")

	s.Kill()
	kept := everythingKept(t, s)
	kept["the earlier logs"], kept["the bundle"] = []byte(logs), must(os.ReadFile(bundle))
	for place, data := range kept {
		require.NotContains(t, string(data), "zq-payee", place)
	}

	// With the server gone, only a read may run.
	gone := &sdk.Gate{URL: s.API, Token: token, Logger: slog.New(slog.DiscardHandler)}
	_, err = gone.Ask(t.Context(), sdk.Call{Tool: sdk.Tool{Name: "refund"}})
	require.ErrorIs(t, err, sdk.ErrNotJudged)
	require.ErrorContains(t, err, "refund must not run")
	_, err = gone.Ask(t.Context(), sdk.Call{Tool: sdk.Tool{Name: "look_up", Effect: sdk.EffectRead}})
	require.NoError(t, err)
}

// review has the operator send a form on a plan's page, or open that if the form is "".
func review(t *testing.T, s *servetest.Server, cookie, plan, form, fields string) servetest.Response {
	page := s.API + "/plans/" + strings.TrimPrefix(plan, "plan:sha256:")
	if form == "" {
		return servetest.Do(t, http.MethodGet, page, nil, "Cookie", cookie)
	}
	return servetest.Do(t, http.MethodPost, page+"/"+form, []byte(fields), "Cookie", cookie, "Content-Type", "application/x-www-form-urlencoded")
}

func TestAHeldCallIsReviewedExportedAndErased(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, "")
	token := newToken(t, home, "till", "--scope", "gate")
	s := servetest.StartIn(t, home)
	a, cookie := newGatedAgent(t, s, token), s.Session(t)
	earlier := a.turn("chat", reading(pricesURN))
	s.Settle(t)
	require.Equal(t, 1, home.Run("recall", "--asset", pricesURN).Status)
	// The run's receipt comes after the verdict, as its span ends only then.
	held, trace, err := a.refund("chat", "", func(ctx context.Context) {
		oteltrace.SpanFromContext(ctx).SetAttributes(attribute.String("dbom.subject", "ann"))
	})
	require.ErrorIs(t, err, sdk.ErrHeld)
	s.Settle(t)

	page := review(t, s, cookie, held.Plan, "", "").Body
	origin := strings.TrimPrefix(home.IDs(t, "list", "--kind", "run", "--trace", earlier)[0], "dbom:sha256:")
	for _, text := range []string{"<h1><bdi>Call refund</bdi>", "shop.prices: recall", `href="/receipts/` + origin, "The agent then makes the call"} {
		require.Contains(t, page, text)
	}
	require.NotContains(t, page, "zq-payee")
	shown := review(t, s, cookie, held.Plan, "reveal", "").Body
	require.Contains(t, shown, "zq-payee")
	require.Contains(t, shown, `id="approve"`)
	require.Equal(t, http.StatusSeeOther, review(t, s, cookie, held.Plan, "approve", "shown=1&hazards=on&reason=Ann+phoned.").Status)
	page = review(t, s, cookie, held.Plan, "", "").Body
	require.Contains(t, page, "Ann phoned.")
	require.NotRegexp(t, `id="(approve-)?apply"`, page+shown)
	_, _, err = a.refund("chat", held.Plan)
	require.NoError(t, err)
	s.Settle(t)

	bundle := filepath.Join(t.TempDir(), "bundle")
	home.OK(t, "export", "--trace", trace, "--out", bundle)
	home.OK(t, "verify", bundle)
	for _, kind := range []string{"verdict", "approval", "outcome"} {
		require.Contains(t, string(must(os.ReadFile(bundle))), `"kind":"`+kind+`"`)
	}

	// This call has no run at all.
	asked := servetest.Do(t, http.MethodPost, s.API+"/v1/gate", []byte(`{"tool":"refund","effect":"irreversible","conversation":"chat","ref":"order-7"}`),
		authorization, "Bearer "+token, "Content-Type", "application/json")
	untraced := gjson.Get(asked.Body, "plan").Str
	require.Equal(t, http.StatusSeeOther, review(t, s, cookie, untraced, "reject", "reason=Bo+phoned.").Status, asked.Body)
	kept := func() (calls, notes int) {
		check(t, home.SQL(t).QueryRow(`SELECT (SELECT count(*) FROM held_calls), (SELECT count(*) FROM plan_notes WHERE length(sealed) > 0)`).Scan(&calls, &notes))
		return calls, notes
	}
	for i, flags := range [][]string{{"--ref", "order-7", "--dry-run"}, {"--subject", "ann"}, {"--ref", "order-7"}} {
		home.OK(t, append([]string{"prune"}, flags...)...)
		calls, notes := kept()
		require.Equal(t, []int{2 - i, 2 - i}, []int{calls, notes}, flags)
	}
	require.Contains(t, review(t, s, cookie, held.Plan, "", "").Body, "or has been erased")
	home.OK(t, "doctor")
}

func TestEachTokenHasItsRateLimitAtTheGate(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, "")
	check(t, os.WriteFile(filepath.Join(home.Dir, "config.yaml"), []byte("proxy: {rate_limit: 2, rate_limits: {crawler: 1}}\n"), 0o600))
	tokens := map[string]string{"till": newToken(t, home, "till", "--scope", "gate"), "crawler": newToken(t, home, "crawler", "--scope", "gate")}
	s := servetest.StartIn(t, home)
	for name, want := range map[string][]string{"till": {"allowed", "allowed", "denied"}, "crawler": {"allowed", "denied"}} {
		var answer string
		for _, state := range want {
			answer = servetest.Do(t, http.MethodPost, s.API+"/v1/gate", []byte(`{"tool":"look_up","effect":"read"}`),
				"Authorization", "Bearer "+tokens[name], "Content-Type", "application/json").Body
			require.Equal(t, state, gjson.Get(answer, "state").Str, answer)
		}
		require.Contains(t, answer, "rate-limit-deny")
	}
}

func TestAMistakeInAPackClosesOnlyTheGate(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	token := newToken(t, h, "till", "--scope", "gate,read")
	check(t, os.WriteFile(filepath.Join(h.Dir, "config.yaml"), []byte("gate: {packs: [missing.yaml]}"), 0o600))
	api, _ := serveRoutes(t, h)
	wantAnswer(t, servetest.Do(t, "GET", api+"/v1/overview", nil, authorization, "Bearer "+token), http.StatusOK, "")
	wantAnswer(t, servetest.Do(t, "POST", api+"/v1/gate", []byte(`{"tool":"refund"}`), authorization, "Bearer "+token), http.StatusServiceUnavailable, "a pack has a mistake")
}

func TestGateCallHoldsAndReleasesFromTheCommandLine(t *testing.T) {
	t.Parallel()
	h, key := clitest.New(t, ""), filepath.Join(t.TempDir(), "approver.pem")
	h.OK(t, "key", "add", "--generate", key, "--name", "ada", "--role", "approver")
	pack := ledgertest.File(t, `{pack: refunds, kind: call, rules: [{id: large, when: "call.arguments.amount > 500", verdict: review}]}`)
	ask := func(amount int, want string) string {
		result := h.Run("gate", "call", "refund", "--args", fmt.Sprintf(`{"amount":%d}`, amount), "--trace", strings.Repeat("a", 32), "--pack", pack, "--json")
		require.Equal(t, want, fmt.Sprint(gjson.Get(result.Stdout, "state").Str, " ", result.Status), result.Stderr)
		return gjson.Get(result.Stdout, "plan").Str
	}
	ask(40, "allowed 0")
	id := ask(600, "held 1")
	h.OK(t, "approve", id, "--key", key)
	ask(600, "released 0")
	require.NotEqual(t, id, ask(600, "held 1"))
}

// thirdTurns starts that turn of 50 conversations, whose first two read a table and are sealed.
func (a *gatedAgent) thirdTurns(s *servetest.Server, prefix, table string) (turns []context.Context) {
	const conversations = 50
	for i := range 2 * conversations {
		a.turn(fmt.Sprint(prefix, i%conversations), reading(table))
	}
	s.Settle(a)
	for i := range conversations {
		ctx, _ := a.recorder.StartAgent(a.Context(), sdk.Agent{Name: "refunds", Conversation: fmt.Sprint(prefix, i)})
		_, model := a.recorder.StartModel(ctx, sdk.Model{Name: "gpt-4o"}, "question")
		_ = model.End("answer", nil)
		turns = append(turns, ctx)
	}
	return turns
}

// BenchmarkGate times allowed calls to the real server on loopback, among a crowd of receipts
// and its 101 campaigns. Each is the third turn of a conversation. The floor is one empty
// request and one write and sync of a page, which no signed and durable answer beats.
func BenchmarkGate(b *testing.B) {
	crowd := ledgertest.NewCrowd(b, 2000)
	name := fmt.Sprint("bench-", time.Now().UnixNano())
	token := newToken(b, crowd.Home.Home, name, "--scope", "gate")
	s := servetest.StartIn(b, crowd.Home.Home, "--audit-interval", "0")
	a := newGatedAgent(b, s, token)
	measure := func(tool sdk.Tool) func(*testing.B) {
		return func(b *testing.B) {
			file := must(os.Create(filepath.Join(b.TempDir(), "floor")))
			defer file.Close()
			turns := a.thirdTurns(s, name+b.Name(), crowd.Popular)
			call := sdk.Call{Tool: tool, Arguments: `{"order":1042,"amount":40}`, Reads: []string{crowd.Popular}}
			var asked, floor []time.Duration
			for page := make([]byte, 4096); b.Loop(); {
				start := time.Now()
				answer, err := a.gate.Ask(turns[len(asked)%len(turns)], call)
				asked = append(asked, time.Since(start))
				require.NoError(b, err)
				require.Equal(b, "allowed", answer.State)
				start = time.Now()
				s.Get(b, "/healthz")
				must(file.WriteAt(page, 0))
				check(b, file.Sync())
				floor = append(floor, time.Since(start))
			}
			for _, ctx := range turns {
				check(b, sdk.Current(ctx).End("done", nil))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(percentile(asked, 50), "median-ms")
			b.ReportMetric(percentile(asked, 99), "p99-ms")
			b.ReportMetric(percentile(floor, 50), "floor-ms")
		}
	}
	b.Run("read", measure(sdk.Tool{Name: "look_up", Effect: sdk.EffectRead}))
	b.Run("action", measure(refundTool))

	// Its window has no run of the crowd's, so that a crowd which is kept gains no finding.
	crowd.Run("recall", "--asset", crowd.Changed, "--from", time.Now().UTC().Format(time.RFC3339))
	recall := gjson.Get(s.Get(b, "/v1/campaigns?limit=1").Body, "campaigns.0.id").Str
	require.NotEqual(b, crowd.Campaign, recall)
	b.Run("action-beside-an-open-recall", measure(refundTool))
	crowd.Run("recall", "--close", recall)
}
