package datahub_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/gates"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A contract is what we rely on DataHub for. Its tests run on the stand-in, or
// through scripts/live-datahub on a real server, so they use only the client.
type contract struct {
	*testing.T
	client *datahub.Client
	prefix string
}

func newContract(t *testing.T) *contract {
	t.Parallel()
	c := &contract{T: t, prefix: "counterfoil_contract_" + strings.ToLower(rand.Text())}
	if url := os.Getenv("COUNTERFOIL_TEST_DATAHUB_URL"); url != "" {
		var err error
		c.client, err = datahub.New(datahub.Config{URL: url, Token: os.Getenv("COUNTERFOIL_TEST_DATAHUB_TOKEN")})
		c.check(err)
	} else {
		c.client = datahubtest.New(t).Client()
	}
	return c
}

func (c *contract) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *contract) gates() *gates.Writer { return &gates.Writer{Client: c.client} }

func (c *contract) dataset(name string) string {
	return fmt.Sprintf("urn:li:dataset:(urn:li:dataPlatform:postgres,%s.%s,DEV)", c.prefix, name)
}

func (c *contract) write(entity, aspect, value, version string) error {
	return c.client.Write(c.Context(), datahub.Entity{URN: entity, Aspects: map[string]datahub.Aspect{aspect: {Value: []byte(value), Version: version}}})
}

func (c *contract) read(entity, aspect string) datahub.Aspect {
	c.Helper()
	found, err := c.client.Get(c.Context(), []string{entity}, aspect)
	c.check(err)
	return found[entity].Aspects[aspect]
}

// await allows for the indexes and the event log, which lag.
func (c *contract) await(what string, done func(*catalog.Catalog) bool) {
	c.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(metadata.Live(c.client, time.Minute)); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("never saw %s", what)
		}
	}
}

func TestContractReadingInventsNothing(t *testing.T) {
	c := newContract(t)
	server, err := c.client.Check(t.Context())
	c.check(err)
	if !server.Documents {
		t.Errorf("%+v has no Documents", server)
	}
	present, absent := c.dataset("present"), c.dataset("absent")
	c.check(c.write(present, "datasetProperties", `{"name":"present"}`, ""))
	c.check(c.gates().SetTag(t.Context(), absent, "ours", true))
	exists, err := c.client.Exists(t.Context(), present, absent)
	c.check(err)
	if !exists[present] || exists[absent] {
		t.Error(exists)
	}
	c.check(c.write(present, "status", `{"removed":true}`, ""))
	exists, err = c.client.Exists(t.Context(), present)
	c.check(err)
	if exists[present] {
		t.Error("a soft-deleted dataset exists")
	}
}

func TestContractWritesCanBeConditional(t *testing.T) {
	c := newContract(t)
	orders := c.dataset("orders")
	c.check(c.write(orders, "datasetProperties", `{"name":"first"}`, datahub.VersionAbsent))
	first := c.read(orders, "datasetProperties").Version
	c.check(c.write(orders, "datasetProperties", `{"name":"second"}`, first))
	refusal, _ := errors.AsType[*datahub.Error](c.write(orders, "datasetProperties", `{"name":"third"}`, first))
	if stored := c.read(orders, "datasetProperties").Value; refusal == nil || refusal.Status != http.StatusPreconditionFailed || !bytes.Contains(stored, []byte("second")) {
		t.Errorf("a stale write gave %v, and left %s", refusal, stored)
	}
}

func TestContractATagKeepsTheOthers(t *testing.T) {
	c := newContract(t)
	orders := c.dataset("orders")
	c.check(c.write(orders, "globalTags", `{"tags":[{"tag":"urn:li:tag:theirs"},{"tag":"urn:li:tag:old"}]}`, ""))
	c.check(c.gates().SetTag(t.Context(), orders, "ours", true))
	c.check(c.gates().SetTag(t.Context(), orders, "old", false))
	assets, err := metadata.Live(c.client, time.Minute).Assets(t.Context(), orders)
	c.check(err)
	if !slices.Equal(assets[orders].Labels.Tags, []string{"urn:li:tag:ours", "urn:li:tag:theirs"}) {
		t.Error(assets[orders].Labels)
	}
}

func TestContractLineageLeadsThroughJobsToModels(t *testing.T) {
	c := newContract(t)
	raw, clean := c.dataset("raw"), c.dataset("clean")
	job := "urn:li:dataJob:(urn:li:dataFlow:(airflow," + c.prefix + ",DEV),train)"
	model := "urn:li:mlModel:(urn:li:dataPlatform:mlflow," + c.prefix + ",DEV)"
	c.check(c.write(raw, "datasetProperties", `{}`, ""))
	c.check(c.write(clean, "upstreamLineage", fmt.Sprintf(`{"upstreams":[{"dataset":%q,"type":"TRANSFORMED"}]}`, raw), ""))
	c.check(c.write(job, "dataJobInputOutput", fmt.Sprintf(`{"inputDatasets":[%q],"outputDatasets":[]}`, clean), ""))
	c.check(c.write(model, "mlModelProperties", fmt.Sprintf(`{"trainingJobs":[%q]}`, job), ""))
	c.await("the path to the model", func(live *catalog.Catalog) bool {
		return slices.Equal(live.Descendants(t.Context(), raw, 10, 10).Path(model), []string{raw, clean, job, model})
	})
}

func TestContractAnIncidentIsFoundFromItsAsset(t *testing.T) {
	c := newContract(t)
	orders := c.dataset("orders")
	const stamp = `{"time":1,"actor":"urn:li:corpuser:counterfoil"}`
	c.check(c.write(orders, "datasetProperties", `{}`, ""))
	c.check(c.write("urn:li:incident:"+c.prefix, "incidentInfo",
		fmt.Sprintf(`{"type":"CUSTOM","customType":"CONTRACT","entities":[%q],"created":%s,"status":{"state":"ACTIVE","lastUpdated":%[2]s}}`, orders, stamp), ""))
	c.await("the incident", func(live *catalog.Catalog) bool {
		incidents, err := live.Incidents(t.Context(), orders)
		return err == nil && len(incidents) == 1 && incidents[0].Type == "CONTRACT"
	})
}

func TestContractAReceiptIsPublishedOnceAndCanBeRemoved(t *testing.T) {
	c := newContract(t)
	orders := c.dataset("orders")
	c.check(c.write(orders, "datasetProperties", `{}`, ""))
	sealed := datahubtest.Seal(t, datahubtest.Run(c.prefix, 1, orders))
	for _, want := range []datahub.State{datahub.Published, datahub.Unchanged} {
		if got := c.client.Publish(t.Context(), []*receipt.Receipt{sealed}, datahub.PublishOptions{})[0]; got.State != want {
			t.Fatalf("%s, want %s: %v", got.State, want, got.Err)
		}
	}
	if info := c.read(datahub.DocumentURN(sealed.ID()), "documentInfo").Value; !bytes.Contains(info, []byte(orders)) {
		t.Errorf("the Document is not related to its dataset: %s", info)
	}
	c.check(c.client.Unpublish(t.Context(), sealed.ID()))
}

func TestContractAChangeCanBePolled(t *testing.T) {
	c := newContract(t)
	query := datahub.EventQuery{Topic: "MetadataChangeLog_Versioned_v1"}
	poll := func() (events [][]byte) {
		var err error
		events, query.Cursor, err = c.client.Poll(t.Context(), query)
		c.check(err)
		return events
	}
	poll()
	c.check(c.write(c.dataset("orders"), "datasetProperties", `{"name":"orders"}`, ""))
	c.await("the event", func(*catalog.Catalog) bool {
		return slices.ContainsFunc(poll(), func(event []byte) bool { return bytes.Contains(event, []byte(c.dataset("orders"))) })
	})
}

func TestContractThePollerProvesThatItHasCaughtUp(t *testing.T) {
	c := newContract(t)
	c.check(events.CanPoll(t.Context(), c.client))
	orders, store := c.dataset("orders"), &feed.Store{Ledger: dbtest.Ledger(t, t.TempDir(), "")}
	c.check(c.write(orders, "deprecation", `{"deprecated":true,"note":"","actor":"urn:li:corpuser:datahub"}`, ""))
	written := time.Now()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		(&events.Poller{Store: store, Client: c.client, Backfill: time.Hour, Log: slog.New(slog.DiscardHandler)}).Run(ctx)
	})
	c.await("the change, and the end of the topic", func(*catalog.Catalog) bool {
		state, err := feed.StateOf(ctx, store.Ledger, feed.Poll)
		c.check(err)
		sets, err := feed.Sets(ctx, store.Ledger, 0, 100_000)
		c.check(err)
		return state.SeenUntil.After(written) && slices.ContainsFunc(sets, func(set feed.StoredSet) bool { return set.Asset() == orders })
	})
}
