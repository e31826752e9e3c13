package datahubtest_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/gates"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func (t target) confirmed(results []datahub.Result) {
	t.Helper()
	for _, result := range results {
		must(t, result.Err)
	}
}

// writeEverything makes each kind of write that the product has. Each of them reads back for itself.
func (t target) writeEverything() {
	ctx, name, dataset := t.Context(), "prix (é) "+rand.Text(), t.newDataset()
	t.write(dataset, "datasetProperties", `{"customProperties":{"team":"sales","counterfoil.rights.status":"residual"}}`)
	run := datahubtest.Run(name, 0, dataset)
	run.Header.Gaps = []string{"no-agent-span"}
	run.Items = append(run.Items, dbom.Item{Type: dbom.TypeTool, Name: name}, dbom.Item{Type: dbom.TypeModel, Name: name, Provider: "openai"})
	sealed := datahubtest.Seal(t, run)
	receipts, options := []*receipt.Receipt{sealed}, datahub.PublishOptions{Unrelated: true}
	t.confirmed(t.client.Publish(ctx, receipts, options))
	t.write(datahub.DocumentURN(sealed.ID()), "status", `{"removed":true}`)
	t.confirmed(t.client.Publish(ctx, receipts, datahub.PublishOptions{Searchable: true}))
	t.confirmed(t.client.RegisterAgents(ctx, receipts))
	usage := datahub.Usage{Asset: dataset, Latest: []datahub.Mention{{Receipt: sealed.ID(), Started: time.Now()}}}
	t.confirmed(t.client.PublishUsage(ctx, []datahub.Usage{usage}, options))

	marker := &writeback.Marker{Client: t.client, Publish: &options}
	standing := &impact.Standing{State: materiality.Stale, Quarantined: true}
	must(t, marker.MarkRuns(ctx, []*ledger.Record{{ID: sealed.ID(), Body: sealed.Bytes()}}, map[string]*impact.Standing{sealed.ID(): standing}))
	model, _ := datahub.Dependency(run.Items[2])
	for _, entity := range []string{dataset, model, t.client.AgentURN(name)} {
		campaign := impact.Campaign{ID: sealed.ID()}
		campaign.Changes = []materiality.Cause{{}}
		must(t, marker.MarkAsset(ctx, entity, []impact.Campaign{campaign}))
		must(t, marker.MarkAsset(ctx, entity, nil))
	}

	w, digest := &gates.Writer{Client: t.client}, fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	must(t, w.AddTag(ctx, dataset, "counterfoil-test", digest))
	must(t, w.SetTag(ctx, dataset, "counterfoil-test", false))
	must(t, w.RegisterAgent(ctx, name, nil, []string{"urn:li:corpuser:datahub"}))
	must(t, w.SetIncident(ctx, schemagate.Incident{Proposal: digest, Assets: []string{dataset}, Created: time.Now()}))
	must(t, w.SetIncident(ctx, schemagate.Incident{Proposal: digest, Ending: "It was applied."}))
	must(t, w.WriteDecision(ctx, schemagate.Decision{Proposal: digest, Plan: digest, Assets: []string{dataset}, At: time.Now()}))
	outcome := &rights.Outcome{ID: sealed.ID(), Plan: digest, Assets: []*rights.AssetOutcome{{URN: dataset, Status: rights.Contained}}}
	outcome.EventID = "contract"
	must(t, w.MarkOutcome(ctx, outcome))
	t.wantAspect(dataset, "datasetProperties", "customProperties.team", "sales")

	t.confirmed(t.client.PublishUsage(ctx, []datahub.Usage{{Asset: dataset}}, options))
	must(t, t.client.Unpublish(ctx, sealed.ID()))
}

func TestContractEveryWriteReadsBack(t *testing.T) { onServers(t, false, target.writeEverything) }

func TestContractTryingPrivilegesCreatesNothing(t *testing.T) {
	onEachServer(t, func(t target) {
		server, err := t.client.Check(t.Context(), (&publish.Settings{Receipts: publish.All}).Needs(true, true)...)
		if err != nil || len(server.Lacking) > 0 {
			t.Errorf("%+v: %v", server, err)
		}
	})
}
