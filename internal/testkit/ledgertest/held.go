package ledgertest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// Hold stores what a gate does for a call that it holds: a verdict that names a span, and
// the arguments under its plan. It returns the ids of the verdict and of the plan.
func (h *Home) Hold(t testing.TB, trace, span, tool, arguments string) (verdict, plan string) {
	t.Helper()
	digest := sha256.Sum256([]byte(arguments))
	plan = "plan:sha256:" + hex.EncodeToString(digest[:])
	stated := statement.Verdict{Request: "call", Actor: "agent", Operation: tool, Verdict: "review", Rules: []string{"large-refund"}, Plan: plan}
	now := time.Now()
	verdict = h.Add(t, &dbom.Document{
		Header: dbom.Header{Kind: dbom.KindVerdict, TraceID: trace, SpanID: span, Started: now, Ended: now, Extra: statement.Members(stated)},
		Items:  []dbom.Item{{Type: "request"}},
	})[0]
	h.Exec(t, `INSERT INTO held_calls (id, plan, server, state, expires, sealed) VALUES ($1, $1, $1, 'waiting', $2, $3)`,
		digest[:], now.Add(time.Hour).UnixMicro(), []byte(arguments))
	return verdict, plan
}

// TraceID returns that of the nth [Turn].
func TraceID(n byte) string { return fmt.Sprintf("%02x%030x", n, 0) }

// SpanID returns that of the ith span of the nth [Turn], counted from 1.
func SpanID(n, i byte) string { return fmt.Sprintf("%02x%02x%012x", n, i, 0) }
