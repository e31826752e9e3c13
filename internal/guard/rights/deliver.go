package rights

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The kinds of job, each with a lock of the same name.
const (
	jobWriteBack    = "rights-write-back"
	jobNotification = "rights-notification"
)

// JobKinds are the kinds of job that a [Dispatcher] makes.
var JobKinds = []string{jobWriteBack, jobNotification}

// pendingJobs names an outcome's jobs so that they sort by age.
func (x *Executor) pendingJobs(outcome string) (batch []jobs.Job) {
	now := time.Now()
	for kind, wanted := range map[string]bool{jobWriteBack: x.WriteBack, jobNotification: x.Notify} {
		if wanted {
			batch = append(batch, jobs.Job{Kind: kind, Name: fmt.Sprintf("%020d %s", now.UnixMicro(), outcome), Due: now})
		}
	}
	return batch
}

// A Marker shows in a catalog what became of each asset.
type Marker interface {
	MarkOutcome(context.Context, *Outcome) error
}

// A Dispatcher takes outcomes to the catalog and to the owners.
type Dispatcher struct {
	Ledger *ledger.Ledger
	// Catalog, Marker and Notifier are nil if none is configured.
	Catalog  *catalog.Catalog
	Marker   Marker
	Notifier impact.Notifier
}

// Queues returns one for each destination.
func (c *Dispatcher) Queues() (queues []*jobs.Queue) {
	add := func(kind string, deliver func(context.Context, *Outcome) error) {
		do := func(ctx context.Context, job jobs.Job) error {
			_, id, _ := strings.Cut(job.Name, " ")
			o, err := c.outcome(ctx, id)
			if errors.Is(err, errPruned) {
				return nil
			}
			if err != nil {
				return err
			}
			if err := deliver(ctx, o); err != nil {
				return fmt.Errorf("%s of %s: %w", kind, id, err)
			}
			return nil
		}
		queues = append(queues, &jobs.Queue{Ledger: c.Ledger, Kind: kind, Do: do, Backoff: retry.Backoff{First: time.Second, Longest: 30 * time.Second}})
	}
	if c.Notifier != nil {
		add(jobNotification, c.announce)
	}
	if c.Marker != nil {
		add(jobWriteBack, c.Marker.MarkOutcome)
	}
	return queues
}

func (c *Dispatcher) outcome(ctx context.Context, id string) (*Outcome, error) {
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

// Concerned returns the assets that the outcome says something about.
func (o *Outcome) Concerned() (assets []*AssetOutcome, urns []string) {
	for _, a := range o.Assets {
		if a.Status != Allowed && a.Status != Held {
			assets = append(assets, a)
			urns = append(urns, a.URN)
		}
	}
	return assets, urns
}
