package query_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func TestReceiptOfARealTrace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	folder := corpus.Named(t, "vercel-ai7-subagent-split")
	id := w.IDs(t, append([]string{"compile"}, folder.Bodies...)...)[0]
	s := w.service()
	r := rt.Must(s.Receipt(t.Context(), id[12:20]))
	require.Equal(t, query.VerifiedNow, r.Verification.Proof)
	require.Equal(t, int64(1), r.Verification.LogSize)
	require.Equal(t, r.Items, len(r.Calls)+len(r.Dependencies)+len(r.Others))
	var agents []string
	for _, call := range r.Calls {
		if call.Type == "agent" {
			agents = append(agents, fmt.Sprint(call.Depth, call.Name))
		}
	}
	require.Equal(t, []string{"0pricing_agent", "2catalog_agent"}, agents)
	require.Contains(t, each(r.Dependencies, func(d query.Dependency) string { return d.URN }), orders)
	whole, data, err := s.Bytes(t.Context(), id[12:20])
	require.NoError(t, err)
	require.Equal(t, []string{id, w.OK(t, "--json", "show", id)}, []string{whole, string(data) + "\n"})
}

func TestLargeReceiptIsCutAndPaged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	id, s := w.Add(t, rt.Run(1, 1800))[0], w.service()
	r := rt.Must(s.Receipt(t.Context(), id))
	require.Equal(t, []int{500, 500, 800}, []int{len(r.Calls), len(r.Dependencies), r.Omitted})
	require.Equal(t, "incomplete", r.Coverage)
	require.NotEmpty(t, r.GapDetails[0].Remedy)
	all, _ := every(t, 200, func(paging query.Paging) ([]query.Dependency, query.Page) {
		page := rt.Must(s.Influence(t.Context(), id, paging))
		return page.Dependencies, page.Page
	})
	require.Len(t, all, 600)
	require.Equal(t, r.Dependencies, all[:500])
}

func TestReceiptsOfARecovery(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		old, s := w.Add(t, w.run("pricing", 5, orders, "id"))[0], w.service()
		w.retype(orders, "id")
		held := rt.Must(s.Receipt(t.Context(), old))
		require.True(t, held.Quarantined && held.State == "stale" && held.Coverage == "complete")
		require.Equal(t, "id", held.Findings[0].Field)

		successor := w.Add(t, w.run("pricing", -5, orders, "id"))[0]
		w.resolve(old, "--link", successor)
		r := rt.Must(s.Receipt(t.Context(), old))
		require.True(t, !r.Quarantined && r.State == "superseded" && r.Successor == successor)
		outcome := rt.Must(s.Receipt(t.Context(), r.Successors[0].Outcome))
		require.Equal(t, r.Successors[0].Plan, outcome.Members["plan"])
		require.Equal(t, "step", outcome.Others[0].Type)
		for _, each := range rt.Must(s.Search(t.Context(), query.Search{})).Receipts {
			got := rt.Must(s.Receipt(t.Context(), each.ID))
			require.Equal(t, query.VerifiedNow, got.Verification.Proof, "%s: %v", each.Kind, got.Verification.Reasons)
			require.Equal(t, each.Title, got.Title)
		}
		_, err := s.WhatIfFor(t.Context(), outcome.ID, query.WhatIfRequest{Asset: orders, Kind: "deprecated"})
		require.True(t, query.IsBadInput(err))
	})
}

func TestVerificationIsFresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	ids, s := w.Fill(t, 5), w.service()
	verdict := func(id string) string {
		v := rt.Must(s.Receipt(t.Context(), id)).Verification
		require.Equal(t, v.Proof, rt.Must(s.Influence(t.Context(), id, query.Paging{})).Verification.Proof)
		return fmt.Sprint(v.Proof, " ", v.Verdict, each(v.Reasons, func(r query.Reason) string { return r.Code }))
	}
	const valid = "verified-now valid[]"
	require.Equal(t, valid, verdict(ids[0]))

	body := func(id string) []byte { return rt.Must(w.Ledger.Find(t.Context(), id)).Body }
	w.Exec(t, `UPDATE receipts SET body = ? WHERE seq = 0`, bytes.Replace(body(ids[0]), []byte("gpt-4o"), []byte("gpt-5o"), 1))
	w.Exec(t, `UPDATE receipts SET body = ? WHERE seq = 1`, body(ids[2]))
	require.Equal(t, "failed invalid[root-mismatch]", verdict(ids[0]))
	require.Equal(t, "failed invalid[row-edited]", verdict(ids[1]))

	// A pin keeps what came before it standing, and nothing after.
	pin, late := ledgertest.File(t, w.OK(t, "checkpoint")), w.Fill(t, 1)[0]
	require.Equal(t, valid, verdict(late))
	w.OK(t, "key", "revoke", rt.Must(s.Trust(t.Context())).Keys[0].Key, "--checkpoint", pin)
	require.Equal(t, valid, verdict(ids[3]))
	require.Equal(t, "failed untrusted[key-revoked]", verdict(late))

	w.Exec(t, `UPDATE receipts SET id = ? WHERE seq = 2`, make([]byte, 32))
	require.Contains(t, verdict(ids[3]), "failed invalid", "the log no longer leads to its checkpoint")
}

func TestPublication(t *testing.T) {
	t.Parallel()
	w, hub := newWorld(t, ""), datahubtest.New(t, datahubtest.ExampleCatalog())
	ids := w.Add(t, w.run("pricing", 1, orders), w.run("pricing", 1, ledgertest.Table("no.such")), w.run("pricing", 1, orders))
	state := func(id string) string {
		_, p, err := w.service().Publication(t.Context(), id)
		require.NoError(t, err)
		return fmt.Sprint(p.State, " ", p.ReadBack)
	}
	require.Equal(t, "off false", state(ids[0]))
	require.NoError(t, os.Remove(filepath.Join(w.Dir, "config.yaml")))
	w.DataHub = hub.URL
	require.Equal(t, "pending true", state(ids[0]))
	w.OK(t, "publish")
	require.Equal(t, "published true", state(ids[0]))
	require.Equal(t, "absent true", state(ids[1]))

	job := jobs.Job{Kind: jobs.Publish, Name: ids[2], Due: time.Now(), Failed: true, Cause: "refused"}
	require.NoError(t, jobs.Record(t.Context(), w.Ledger, jobs.Work{Pending: []jobs.Job{job}}))
	require.Equal(t, "failed true", state(ids[2]))
	require.Equal(t, "publication", rt.Must(w.service().Overview(t.Context())).Problems[0].Code)

	hub.Remove(datahub.DocumentURN(ids[0]))
	require.Equal(t, "absent true", state(ids[0]))
	hub.Set(datahubtest.Switches{Token: "one that the home lacks"})
	require.Equal(t, "unconfirmed false", state(ids[0]))
}
