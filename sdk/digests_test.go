package sdk_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/sdk"
)

var otherKey, _ = dbom.NewCommitmentKey(bytes.Repeat([]byte{8}, 32))

func requireNoCanaryInSpans(t *testing.T, r *rig) {
	for _, span := range r.spans.Ended() {
		require.NotContains(t, strings.ToLower(fmt.Sprint(span.Attributes(), span.Events())), strings.ToLower(canary))
	}
}

func TestInstructionsNeedTheIssuersKey(t *testing.T) {
	const instructions = "Never say " + canary
	for key, want := range map[*dbom.CommitmentKey]string{keys.Commitment: keys.Commitment.Instructions(instructions), otherKey: "", nil: ""} {
		r := newRig(t, sdk.ExporterOptions{})
		r.CommitmentKey, r.Keep = key, func(sdk.Secret) {}
		ctx, run := r.StartAgent(t.Context(), sdk.Agent{Name: "refunds"})
		_, call := r.StartModel(ctx, sdk.Model{Name: "gpt-4o", Instructions: instructions}, "question")
		call.End("reply", nil)
		run.End("answer", nil)
		require.Equal(t, want, itemsOf(r.sealed(t, 1)[0], dbom.TypeModel)[0].Instructions)
		requireNoCanaryInSpans(t, r)
	}
}

func TestIdentifiersOfSQL(t *testing.T) {
	const query = `SELECT Total FROM orders WHERE note = "` + canary + `"`
	column := keys.Commitment.Column
	bothWays(t, keys.Commitment, query, nil, func(r *rig, tables []dbom.Item) {
		require.ElementsMatch(t, []string{column("total"), column("note"), column(canary)}, tables[0].Keys)
		require.Equal(t, "complete", tables[0].KeyCoverage)
		requireNoCanaryInSpans(t, r)
	})

	// Each of these may have used a column whose digest the issuer would not find.
	clearsNothing := func(_ *rig, tables []dbom.Item) { require.NotEqual(t, "complete", tables[0].KeyCoverage) }
	bothWays(t, otherKey, query, nil, clearsNothing)
	bothWays(t, nil, query, nil, clearsNothing)
	bothWays(t, keys.Commitment, "SELECT * FROM orders WHERE id = 1", nil, clearsNothing)
	bothWays(t, keys.Commitment, query, []sdk.Evidence{{Table: "orders", Database: postgres, Columns: []string{"coupon"}}}, clearsNothing)
}
