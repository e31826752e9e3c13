package cli_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

func refundFor(n byte, subject string) ptrace.Traces {
	return lt.Turn(n, lt.Attributes{"gen_ai.agent.name": "refunds", "user.id": subject, "dbom.label": "Order of " + subject, "dbom.ref": "order-" + subject},
		lt.ToolCall("refund", `{"sql":"SELECT total FROM orders"}`))
}

func compile(t *testing.T, h *lt.Home, traces ptrace.Traces) []string {
	return h.IDs(t, "compile", lt.TraceFile(t, traces))
}

// stored returns a column of the one row that some SQL names.
func stored(t *testing.T, h *lt.Home, query string, args ...any) string {
	var value []byte
	require.NoError(t, h.SQL(t).QueryRow(query, args...).Scan(&value))
	return string(value)
}

func TestErasingASubjectWhileServing(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		s := servetest.StartIn(t, h.Home)
		// The last trace gives no receipt, and its spans are stored all the same.
		for _, traces := range []ptrace.Traces{refundFor(1, "ann"), refundFor(2, "bo"), lt.Turn(3, lt.Attributes{"user.id": "ann", "dbom.label": "Idle"})} {
			s.Send(t, tracetest.Proto(traces))
		}
		s.Receipts(t, 2)
		s.Settle(t)
		ann, bo := h.IDs(t, "list", "--subject", "ann"), h.IDs(t, "list", "--subject", "bo")
		require.Len(t, ann, 1)
		verdict, _ := h.Hold(t, lt.TraceID(1), lt.SpanID(1, 2), "refund", "arguments of ann")
		h.Hold(t, lt.TraceID(2), lt.SpanID(2, 2), "refund", "arguments of bo")
		first, idle := pcommon.TraceID{1}, pcommon.TraceID{3}
		// A label is stored encrypted, so it is these bytes that must go.
		secrets := map[string]string{
			"label":          stored(t, h, `SELECT sealed FROM labels WHERE trace_id = $1`, first[:]),
			"spans":          stored(t, h, `SELECT data FROM facts WHERE trace_id = $1`, first[:]),
			"idle run":       stored(t, h, `SELECT data FROM facts WHERE trace_id = $1`, idle[:]),
			"subject":        h.Keys().Commitment.Subject("ann"),
			"packed subject": string(db.Unhex(h.Keys().Commitment.Subject("ann"))),
			"arguments":      "arguments of ann",
		}
		checkDisk := func(want bool) {
			for name, secret := range secrets {
				if database == "" && runtime.GOOS != "windows" && onDisk(h, secret) != want {
					t.Errorf("on disk: %s is %v", name, !want)
				}
			}
		}
		kept := h.Out(t, "checkpoint")
		require.Equal(t, []string{verdict, ann[0]}, h.IDs(t, "prune", "--subject", "ann", "--dry-run"))
		checkDisk(true)

		require.Contains(t, h.OK(t, "prune", "--subject", "ann"), "What remains:")
		checkDisk(false)
		require.Equal(t, []int{1, 1, 1}, []int{h.Count(t, "labels"), h.Count(t, "held_calls"), h.Count(t, "facts")})
		require.Empty(t, h.IDs(t, "list", "--subject", "ann"))
		require.Equal(t, bo, h.IDs(t, "list", "--subject", "bo"))
		require.Contains(t, h.OK(t, "show", bo[0]), "Order of bo")
		h.OK(t, "verify", "--complete", "--allow-withheld-items", "--since", kept, h.Out(t, "export"))
		h.OK(t, "doctor", "--since", kept)
		h.Fails(t, 2, "no run that still has its items matches", "prune", "--subject", "ann")
	})
}

func TestErasureFollowsARunAndSparesItsNeighbours(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		// The span that names the subject comes late.
		late := corpus.Split(lt.Turn(1, lt.Attributes{"gen_ai.agent.name": "refunds"}, lt.ToolCall("look_up", "{}"), lt.ToolCall("refund", "{}")))
		corpus.Span(late[2]).Attributes().PutStr("dbom.subject", "ann")
		neighbour := corpus.Split(refundFor(2, "bo"))
		for _, single := range neighbour {
			corpus.Span(single).SetTraceID(pcommon.TraceID{1})
		}
		first := compile(t, h, tracetest.Merge(late[:2]...))[0]
		compile(t, h, tracetest.Merge(append(late, neighbour...)...))
		amendment := h.IDs(t, "list", "--subject", "ann")[0]
		ours, _ := h.Hold(t, lt.TraceID(1), lt.SpanID(1, 3), "refund", "ann's")
		h.Hold(t, lt.TraceID(1), lt.SpanID(2, 2), "refund", "bo's")

		require.ElementsMatch(t, []string{first, amendment, ours}, h.IDs(t, "prune", "--subject", "ann"))
		require.Equal(t, "bo's", stored(t, h, `SELECT sealed FROM held_calls`))
		h.OK(t, "prune", h.IDs(t, "list", "--subject", "bo")[0])
		require.Zero(t, h.Count(t, "held_calls"), "a run that is pruned by its id takes its held calls along")
	})
}

func TestErasureTakesASuccessorAndNamesThePlan(t *testing.T) {
	t.Parallel()
	s := lt.NewSite(t, "")
	old := compile(t, s.Home, refundFor(1, "ann"))[0]
	successor := compile(t, s.Home, lt.Turn(2, lt.Attributes{"gen_ai.agent.name": "refunds"}, lt.ToolCall("pay", `{"sql":"SELECT total FROM orders"}`)))[0]
	s.Fails(t, 1, "1 in quarantine", "recall", "--tool", "refund")
	plan := s.Plan(t, "recover", old, "--link", successor)
	s.Carry(t, plan)
	require.Equal(t, []string{successor, old}, s.IDs(t, "prune", "--ref", "order-ann", "--dry-run"))
	s.Fails(t, 0, "of the plans "+strings.TrimPrefix(plan, "plan:sha256:")[:12], "prune", "--ref", "order-ann")
	s.OK(t, "doctor")
}

func TestErasureSaysWhatItCouldNotDo(t *testing.T) {
	t.Parallel()
	h, hub := lt.New(t, ""), datahubtest.New(t)
	h.DataHub = hub.URL
	ann, bo := compile(t, h, refundFor(1, "ann"))[0], compile(t, h, refundFor(2, "bo"))[0]
	h.OK(t, "publish", "--publish", "all")
	require.Contains(t, hub.URNs("document"), datahub.DocumentURN(ann))
	h.OK(t, "prune", "--ref", "order-ann")
	require.NotContains(t, hub.URNs("document"), datahub.DocumentURN(ann))
	require.Contains(t, hub.URNs("document"), datahub.DocumentURN(bo))

	h.DataHub = ""
	h.Fails(t, 2, "Documents in DataHub", "prune", "--subject", "bo")
	servetest.StartIn(t, h.Home, "--quiet-period", "5m").Send(t, tracetest.Proto(refundFor(3, "cy")))
	h.Fails(t, 2, "wait to be sealed, in 1 trace such as "+lt.TraceID(3), "prune", "--subject", "cy")
	require.Equal(t, 1, h.Count(t, "facts"))

	h.Fails(t, 2, "is empty", "prune", "--subject", "")
	h.Fails(t, 2, "give the id of a person", "list", "--subject", "")
	h.Fails(t, 2, "in one way", "prune", "--subject", "cy", "--older-than", "1h")
}
