package rights

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/webhook"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The kinds of job, each with a lock of the same name.
const (
	jobWriteBack    = "rights-write-back"
	jobNotification = "rights-notification"
)

// JobKinds are the kinds of job that a [Courier] makes.
var JobKinds = []string{jobWriteBack, jobNotification}

// owed names an outcome's jobs so that they sort by age.
func (x *Executor) owed(outcome string) (jobs []ledger.Job) {
	now := time.Now()
	for kind, wanted := range map[string]bool{jobWriteBack: x.WriteBack, jobNotification: x.Notify} {
		if wanted {
			jobs = append(jobs, ledger.Job{Kind: kind, Name: fmt.Sprintf("%020d %s", now.UnixMicro(), outcome), Due: now})
		}
	}
	return jobs
}

// A Courier takes outcomes to DataHub and to the owners. Any of Catalog, DataHub
// and Webhook may be nil.
type Courier struct {
	Ledger  *ledger.Ledger
	Catalog *catalog.Catalog
	DataHub *datahub.Client
	Webhook *webhook.Webhook
}

// Deliver tries once all that is owed, and returns why some of it still is.
func (c *Courier) Deliver(ctx context.Context) (owed []string, err error) {
	kinds := map[string]func(context.Context, *Outcome) error{}
	if c.DataHub != nil {
		kinds[jobWriteBack] = c.writeBack
	}
	if c.Webhook != nil {
		kinds[jobNotification] = c.announce
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		causes, err := c.work(ctx, kind, kinds[kind])
		owed = append(owed, causes...)
		if err != nil {
			return owed, err
		}
	}
	return owed, nil
}

func (c *Courier) work(ctx context.Context, kind string, do func(context.Context, *Outcome) error) (owed []string, err error) {
	if some, err := c.Ledger.Jobs(ctx, kind, "", 1); len(some) == 0 {
		return nil, err
	}
	unlock, err := c.Ledger.Lock(ctx, kind)
	if err != nil {
		return nil, err
	}
	defer unlock()
	jobs, err := c.Ledger.Jobs(ctx, kind, "", 1000)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		_, id, _ := strings.Cut(job.Name, " ")
		o, failure := c.outcome(ctx, id)
		if failure == nil {
			failure = do(ctx, o)
		}
		work := ledger.Work{Done: []ledger.Job{job}}
		if failure != nil && !errors.Is(failure, errPruned) {
			job.Attempts = job.Attempts + 1
			job.Cause = failure.Error()
			work = ledger.Work{Owed: []ledger.Job{job}}
			owed = append(owed, fmt.Sprintf("%s of %s: %v", kind, id, failure))
		}
		if err := c.Ledger.Record(ctx, work); err != nil {
			return owed, err
		}
	}
	return owed, nil
}

func (c *Courier) outcome(ctx context.Context, id string) (*Outcome, error) {
	stored, err := c.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	sealed, err := stored.Parse()
	if err != nil {
		return nil, err
	}
	return ReadOutcome(sealed)
}

// concerned returns the assets that the outcome says something about.
func (o *Outcome) concerned() (assets []*AssetOutcome, urns []string) {
	for _, a := range o.Assets {
		if a.Status != Allowed && a.Status != Held {
			assets = append(assets, a)
			urns = append(urns, a.URN)
		}
	}
	return assets, urns
}
