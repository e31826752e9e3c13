package ledgertest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// Noon is when the runs of a crowd have all started, and its changes happen.
var Noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// Table returns the URN of a PostgreSQL table.
func Table(name string) string {
	return "urn:li:dataset:(urn:li:dataPlatform:postgres," + name + ",PROD)"
}

// A Crowd is a large ledger of runs with 12 items, by 40 agents, 30% of them opaque.
type Crowd struct {
	*Home
	Runs int
	// Every run used the column id of Popular. A tenth used that of Changed or
	// one of the 60 tables downstream, and Campaign holds them all in quarantine.
	// It is the newest of 101.
	Popular, Changed, Campaign string
	// Stale is a run with a finding, and Part a receipt of Campaign.
	Stale, Part string
}

// NewCrowd fills a ledger with as many runs as COUNTERFOIL_TEST_RECEIPTS says, or
// else with runs. If COUNTERFOIL_TEST_CROWD names a folder, the home is kept
// there for the next benchmark. COUNTERFOIL_TEST_CROWD_DATABASE puts its ledger
// in PostgreSQL.
func NewCrowd(t testing.TB, runs int) *Crowd {
	t.Helper()
	if size := os.Getenv("COUNTERFOIL_TEST_RECEIPTS"); size != "" {
		runs = rt.Must(strconv.Atoi(size))
	}
	dir := &clitest.Home{Dir: t.TempDir(), Database: os.Getenv("COUNTERFOIL_TEST_CROWD_DATABASE")}
	if kept := os.Getenv("COUNTERFOIL_TEST_CROWD"); kept != "" {
		dir.Dir = filepath.Join(kept, strconv.Itoa(runs))
	}
	return FillCrowd(t, dir, runs)
}

// FillCrowd is NewCrowd in a given home, with exactly so many runs.
func FillCrowd(t testing.TB, dir *clitest.Home, runs int) *Crowd {
	t.Helper()
	dir.OK(t, "init")
	c := &Crowd{Runs: runs, Popular: Table("commerce.orders"), Changed: Table("commerce.customers")}
	rt.Must(0, os.WriteFile(filepath.Join(dir.Dir, "catalog.json"), c.catalog(), 0o600))
	rt.Must(0, os.WriteFile(filepath.Join(dir.Dir, "config.yaml"), []byte("catalog:\n  files: [catalog.json]\n"), 0o600))
	c.Home = Open(t, dir)
	for from := int(rt.Must(c.Ledger.Size(t.Context()))); from < runs; from += 10_000 {
		docs := make([]*dbom.Document, min(10_000, runs-from))
		for i := range docs {
			docs[i] = c.run(from + i)
		}
		c.Add(t, docs...)
	}
	var sets []change.Set
	for i := range 101 {
		each := change.Change{Asset: Table(fmt.Sprint("other.t", 5*i+1)), Kind: change.FieldRetyped, Field: "unused", OccurredAt: Noon}
		if i == 100 {
			each.Asset, each.Field = c.Changed, "id"
		}
		sets = append(sets, rt.Must(change.NewSet(each)))
	}
	rt.Must(feed.AddSets(t.Context(), c.Ledger, "test", sets...))
	if result := c.Run("campaigns", "--drain"); result.Status > 1 {
		t.Fatal(result.Stderr)
	}
	// A kept crowd also has the recalls of earlier benchmarks.
	campaigns := rt.Must(impact.Campaigns(t.Context(), c.Ledger, impact.Selection{Limit: 20}))
	campaign := campaigns[slices.IndexFunc(campaigns, func(each impact.Campaign) bool { return each.Recall == nil })]
	c.Campaign, c.Part = campaign.ID, campaign.Receipt
	c.Stale = rt.Must(c.Ledger.RunsAt(t.Context(), []int64{0}))[0].ID
	return c
}

func mart(n int) string { return Table(fmt.Sprint("marts.m", n)) }

// catalog has a tree below Changed, with three children to each table.
func (c *Crowd) catalog() []byte {
	const proposal = `{"entityType":"dataset","entityUrn":%q,"changeType":"UPSERT","aspectName":"upstreamLineage",` +
		`"aspect":{"json":{"upstreams":[{"dataset":%q,"type":"TRANSFORMED"}]}}}`
	proposals := []string{fmt.Sprintf(proposal, c.Popular, Table("raw.orders")), fmt.Sprintf(proposal, c.Changed, Table("raw.customers"))}
	for n := range 60 {
		upstream := c.Changed
		if n >= 3 {
			upstream = mart(n/3 - 1)
		}
		proposals = append(proposals, fmt.Sprintf(proposal, mart(n), upstream))
	}
	return []byte("[" + strings.Join(proposals, ",\n") + "]")
}

func (c *Crowd) run(n int) *dbom.Document {
	doc := rt.Run(n, 12)
	h := &doc.Header
	h.Agent = fmt.Sprint("agent-", n/10%40)
	h.Started = Noon.Add(time.Duration(n-c.Runs) * time.Second)
	h.Ended = h.Started
	if n%10 < 7 {
		h.Gaps = nil
	}
	asset := Table(fmt.Sprint("other.t", n%500))
	if n%30 == 0 {
		asset = c.Changed
	} else if n%10 == 0 {
		asset = mart(n / 30 % 60)
	}
	for i := range doc.Items {
		if item := &doc.Items[i]; item.Type == dbom.TypeDependency {
			item.Columns = []string{"id"}
			if i > 2 {
				item.URN = asset
				item.Table = strings.Split(asset, ",")[1]
			}
		}
	}
	return doc
}
