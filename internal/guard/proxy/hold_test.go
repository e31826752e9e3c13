package proxy_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const secretText = "Ask Ann Example"

var risky = describe("fct_orders", secretText)

// approved holds a call, lets the proxy end, and approves the plan.
func (w *world) approved(call use) string {
	a := w.agent()
	id := a.hold(call)
	a.leave()
	w.decide("approve", id)
	return id
}

func (w *world) expire() {
	_, err := w.SQL(w).Exec(`UPDATE held_calls SET expires = 1`)
	require.NoError(w, err)
}

func TestAHeldCallIsApprovedAndThenRuns(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		a := w.agent()
		response := a.call(risky)
		id := response.Get(verdictPath + ".plan").Str
		require.Regexp(t, `(?s)`+id+`.*3 direct.*counterfoil approve`, response.Get("result.content.0.text").Str)
		require.Equal(t, id, w.header(response.Get(verdictPath+".receipt").Str).Get("plan").Str)
		a.leave()
		w.Fails(t, 1, "no-approval", "apply", id)
		w.decide("approve", id)

		var appliers sync.WaitGroup
		statuses := make([]int, 3)
		for i := range statuses {
			appliers.Go(func() { statuses[i] = w.Run("apply", id).Status })
		}
		appliers.Wait()
		require.ElementsMatch(t, []int{0, 1, 1}, statuses)
		require.Equal(t, "ok", w.plan(id).Get("steps.0.status").Str)

		repeated := w.agent().call(risky)
		require.Equal(t, done, repeated.Get("result.structuredContent").Raw)
		require.Equal(t, "finished", repeated.Get(verdictPath+".state").Str)
		calls := w.got("tools/call")
		require.Len(t, calls, 1)
		require.JSONEq(t, "{"+string(risky)+"}", calls[0].Get("params").Raw)

		bundle := filepath.Join(t.TempDir(), "all.jsonl")
		w.OK(t, "export", "--out", bundle)
		w.OK(t, "verify", bundle)
	})
}

func TestPitfall7RetriesAreOnePlan(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent()
	reordered := use(`"arguments":{ "description":"` + secretText + `", "entity_urn":"` + dataset("fct_orders") + `" },"name":"update_description"`)
	for i := range 4 {
		a.say([]use{risky, reordered}[i%2].with(100 + i))
	}
	id := a.next().Get(verdictPath + ".plan").Str
	for range 3 {
		require.Equal(t, id, a.next().Get(verdictPath+".plan").Str)
	}
	others := []string{
		id, w.agent("--actor", "other").hold(risky),
		a.hold(`"name":"peek","arguments":{"n":9007199254740992}`), a.hold(`"name":"peek","arguments":{"n":9007199254740993}`),
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(others))), 4)
}

func TestHeldArgumentsAreEncryptedAndExpire(t *testing.T) {
	w := parallelWorld(t)
	w.server = append(w.server, "--password=hunter2")
	id := w.approved(risky)
	require.Contains(t, w.OK(t, "plans", id), secretText)
	file := filepath.Join(t.TempDir(), "plan.json")
	w.OK(t, "plans", id, "--out", file)
	require.Contains(t, w.OK(t, "plans", file), secretText)
	tampered, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, []byte(strings.Replace(string(tampered), "Ann", "Bob", 1)), 0o600))
	w.Fails(t, 2, "has been changed", "plans", file)

	stored, _ := filepath.Glob(filepath.Join(w.Dir, "ledger.db*"))
	require.NotEmpty(t, stored)
	for _, path := range stored {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.False(t, strings.Contains(string(data), secretText) || strings.Contains(string(data), "hunter2"), path)
	}

	w.expire()
	require.NotContains(t, w.OK(t, "plans", id), secretText)
	a, db := w.agent(), w.SQL(t)
	servetest.Eventually(t, "the row is deleted", func() bool { return db.QueryRow(`SELECT state FROM held_calls`).Scan(new(string)) != nil })
	// Asking again does not bring the old approval back to life.
	require.NotEqual(t, id, a.hold(risky))
	w.Fails(t, 1, "arguments-expired", "apply", id)
	require.Empty(t, w.got("tools/call"))
}

func TestARunningProxyRunsWhatIsApproved(t *testing.T) {
	testenv.Long(t)
	w := parallelWorld(t)
	a := w.agent()
	id := a.hold(risky + "," + stateless)
	w.decide("approve", id)
	servetest.Eventually(t, "the call has run", func() bool { return strings.Contains(a.log.String(), "ran an approved call") })
	require.Equal(t, "complete", a.call(risky+","+stateless).Get("result.resultType").Str)
	require.Len(t, w.got("tools/call"), 1)
	require.Contains(t, w.got("tools/call")[0].Raw, "2026-07-28")
	require.Empty(t, w.got("initialize"))
}

func TestARepeatIsNoSecondWriteEvenIfItWouldNowBeAllowed(t *testing.T) {
	w := parallelWorld(t)
	adopt := use(`"name":"add_owners","arguments":{"entity_urns":["` + dataset("legacy_orders") + `"],"owner_urns":["urn:li:corpGroup:crm"]}`)
	w.on("tools/call", func(p *peer, m gjson.Result) {
		w.hub.Put(dataset("legacy_orders"), "ownership", `{"owners":[{"owner":"urn:li:corpGroup:crm","type":"TECHNICAL_OWNER"}]}`)
		p.answer(m, twins(done))
	})
	a := w.agent()
	w.decide("approve", a.hold(adopt))
	a.call(adopt)
	require.Equal(t, "allow", a.call(adopt).Get(verdictPath+".verdict").Str)
	require.Len(t, w.got("tools/call"), 1)
	w.expire()
	a.call(adopt)
	require.Len(t, w.got("tools/call"), 2)
}

func TestACallThatCameToBeAllowedEndsItsPlan(t *testing.T) {
	w := parallelWorld(t)
	a, call := w.agent(), describe("legacy_orders", "x")
	id := a.hold(call)
	w.hub.Put(dataset("legacy_orders"), "ownership", `{"owners":[{"owner":"urn:li:corpGroup:crm","type":"TECHNICAL_OWNER"}]}`)
	require.Equal(t, twins(done), a.call(call).Get("result").Raw)
	require.Equal(t, "superseded", w.plan(id).Get("state").Str)
}

func TestARejectionStands(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent()
	w.decide("reject", a.hold(risky))
	require.Contains(t, a.call(risky).Get("result.content.0.text").Str, "a reviewer rejected it")
	require.Empty(t, w.got("tools/call"))
}

func TestAnApprovedCallIsJudgedAgain(t *testing.T) {
	w := parallelWorld(t)
	id := w.approved(risky)
	w.Fails(t, 2, "another DataHub", "apply", id, "--datahub", "none")
	w.hub.Fail(outage)
	w.Fails(t, 2, "cannot be judged again", "apply", id)
	w.hub.Heal()
	require.Equal(t, "approved", w.plan(id).Get("state").Str)
	w.hub.Put(dataset("fct_orders"), "globalTags", `{"tags":[{"tag":"urn:li:tag:PII"}]}`)
	w.Fails(t, 1, "pii-mutation-deny", "apply", id)
	require.Equal(t, "superseded", w.plan(id).Get("state").Str)
	require.Empty(t, w.got("tools/call"))
}

func TestACrashMidCallIsAnUnknownOutcome(t *testing.T) {
	w := parallelWorld(t)
	id := w.approved(risky)
	// A server that fails before the call costs nothing.
	w.on("initialize", func(p *peer, _ gjson.Result) { p.Close() })
	w.Fails(t, 2, "was not made", "apply", id)

	ctx, crash := context.WithCancel(t.Context())
	defer crash()
	w.on("tools/call", func(*peer, gjson.Result) { crash() })
	require.Equal(t, 2, cli.Run(ctx, append(w.Flags(), "apply", id), nil, io.Discard, io.Discard))
	// A process that is killed gets no further than this.
	_, err := w.SQL(t).Exec(`UPDATE held_calls SET state = 'sent'`)
	require.NoError(t, err)
	w.replies(twins(done))
	w.Fails(t, 1, "outcome-unknown", "apply", id)
	require.Contains(t, w.agent().call(risky).Get("result.content.0.text").Str, "outcome is unknown")
	require.Len(t, w.got("tools/call"), 1)
}

func TestPitfall5AServersErrorIsNotSuccess(t *testing.T) {
	w := parallelWorld(t)
	a := w.agent()
	for text, c := range map[string]struct{ result, cause string }{
		"error":   {`{"isError":true,"content":[{"type":"text","text":"no"}]}`, "call-failed"},
		"body":    {`{"content":[{"type":"text","text":"{\"success\":false}"}]}`, "call-failed"},
		"input":   {`{"resultType":"input_required","inputRequests":{}}`, "call-failed"},
		"a task":  {`{"task":{"taskId":"t"}}`, "outcome-unknown"},
		"success": {twins(done), ""},
	} {
		w.replies(c.result)
		id := a.hold(describe("fct_orders", text))
		w.decide("approve", id)
		response := a.call(describe("fct_orders", text))
		require.Equal(t, text != "body" && text != "success", response.Get("result.isError").Bool(), text)
		step := w.plan(id).Get("steps.0")
		require.Equal(t, c.cause, step.Get("cause").Str, text)
		require.Equal(t, c.cause == "", step.Get("status").Str == "ok", text)
	}
}

func TestAHeldReadIsStillRedacted(t *testing.T) {
	w := parallelWorld(t)
	peek := use(`"name":"peek","arguments":{"urn":"` + dataset("customers") + `"}`)
	applied := w.Run("apply", w.approved(peek), "--json")
	require.Zero(t, applied.Status, applied.Stderr)
	require.NotContains(t, applied.Stdout+applied.Stderr, "K-7731")
	response := w.agent().call(peek)
	requireScrubbed(t, response.Raw)
	require.NotContains(t, response.Raw, "gold")
}
