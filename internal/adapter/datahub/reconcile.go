package datahub

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

const (
	// A write is one transaction in DataHub, and must end within its time-out.
	entitiesPerWrite = 100
	bytesPerWrite    = 4 << 20
	// A change event holds an aspect twice and must fit a Kafka message.
	maxEntityBytes = 1 << 20
	// maxRounds bounds how often another writer can get in between our read
	// and our write.
	maxRounds = 4
	// maxProbes bounds the search for the entity behind a 500, which may just
	// as well be an outage.
	maxProbes = 24
)

// A State says how far the publication of one receipt or agent got.
type State string

// The states of a [Result].
const (
	// Published: the values were written, and then read back equal.
	Published State = "published"
	// Unchanged: DataHub already held the values, and nothing was written.
	Unchanged State = "unchanged"
	// FailedForNow: the values are not confirmed; try again later.
	FailedForNow State = "failed-for-now"
	// FailedForGood: the values were refused, and would be again.
	FailedForGood State = "failed-for-good"
)

// A Result reports on one entity.
type Result struct {
	URN   string
	State State
	// Err is the cause of a failure.
	Err error
}

// A goal is an entity that should hold certain values.
type goal struct {
	urn string
	// missing returns the aspects to write so that current holds the values:
	// none if it already does.
	missing func(current Entity) (map[string]Aspect, error)

	result Result
	// sent is set once a write may have reached DataHub, and writeErr is what
	// came of the last one.
	sent     bool
	writeErr error
	// partial is the failure of something that the entity should have referred to.
	partial *Result
}

func (g *goal) settle(state State, err error) { g.result = Result{g.urn, state, err} }

func (g *goal) settled() bool { return g.result.State != "" }

func resultsOf(goals []*goal) []Result {
	results := make([]Result, len(goals))
	for i, g := range goals {
		results[i] = g.result
	}
	return results
}

// reconcile reads entities of one type, writes what they lack and reads them
// again, until each goal is settled. Only a read settles one as a success.
func (c *Client) reconcile(ctx context.Context, goals []*goal, aspects ...string) {
	open := slices.Clone(goals)
	for round := 0; len(open) > 0; round++ {
		urns := make([]string, len(open))
		for i, g := range open {
			urns[i] = g.urn
		}
		current, err := c.Get(ctx, urns, aspects...)
		if err != nil {
			postpone(open, err)
			return
		}
		var writes []write
		for _, g := range open {
			if changes := g.review(current[g.urn], round == maxRounds); changes != nil {
				writes = append(writes, write{g, Entity{g.urn, changes}})
			}
		}
		(&writer{client: c, probes: maxProbes}).writeAll(ctx, writes)
		open = slices.DeleteFunc(open, (*goal).settled)
	}
}

// postpone fails goals for a read that failed. They stay retryable even if DataHub called the
// request bad, since no one entity caused that.
func postpone(goals []*goal, err error) {
	if !Retryable(err) {
		err = &Error{Status: statusOf(err), text: err.Error() + "; publishing needs DataHub 1.4 or later"}
	}
	for _, g := range goals {
		if g.writeErr != nil && statusOf(g.writeErr) != http.StatusPreconditionFailed {
			g.settle(FailedForNow, g.writeErr)
		} else {
			g.settle(FailedForNow, err)
		}
	}
}

// review settles the goal by what was read, or returns the aspects to write.
func (g *goal) review(current Entity, lastRound bool) map[string]Aspect {
	changes, err := g.missing(current)
	switch {
	case err != nil:
		g.settle(FailedForGood, err)
	case len(changes) == 0 && g.sent:
		g.settle(Published, nil)
	case len(changes) == 0:
		g.settle(Unchanged, nil)
	case g.sent && g.writeErr == nil:
		g.settle(FailedForNow, &Error{Status: http.StatusOK, text: fmt.Sprintf(
			"DataHub accepted the write, but %s did not read back as written; check its version and its log",
			strings.Join(sortedKeys(changes), " and "))})
	case g.writeErr != nil && (lastRound || statusOf(g.writeErr) != http.StatusPreconditionFailed):
		g.settle(FailedForNow, g.writeErr)
	case sizeOf(changes) > maxEntityBytes:
		g.settle(FailedForGood, fmt.Errorf("%s would take more than the %d bytes that are safe to send to DataHub", g.urn, maxEntityBytes))
	default:
		return changes
	}
	return nil
}

func sizeOf(aspects map[string]Aspect) int {
	size := 0
	for _, aspect := range aspects {
		size += len(aspect.Value)
	}
	return size
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

type write struct {
	goal   *goal
	entity Entity
}

// A writer sends one round of writes.
type writer struct {
	client *Client
	probes int
	// outage is set once a failure shows that further writes would fail too.
	outage error
}

func (w *writer) writeAll(ctx context.Context, writes []write) {
	for len(writes) > 0 {
		n, size := 0, 0
		for ; n < min(len(writes), entitiesPerWrite) && size < bytesPerWrite; n++ {
			size += sizeOf(writes[n].entity.Aspects)
		}
		w.write(ctx, writes[:n], false)
		writes = writes[n:]
	}
}

// write sends one batch. DataHub refuses a whole batch for one bad entity, so a
// refused batch is halved until that entity stands alone.
func (w *writer) write(ctx context.Context, batch []write, probing bool) {
	err := w.send(ctx, batch, probing)
	refused := err != nil && !Retryable(err)
	suspect := statusOf(err) == http.StatusInternalServerError && w.probes > 0
	switch {
	case refused && len(batch) == 1:
		batch[0].goal.settle(FailedForGood, err)
		return
	case (refused || suspect) && len(batch) > 1:
		if suspect {
			w.probes -= 2
		}
		w.write(ctx, batch[:len(batch)/2], suspect)
		w.write(ctx, batch[len(batch)/2:], suspect)
		return
	case err != nil && !suspect && statusOf(err) != http.StatusPreconditionFailed:
		w.outage = err
	}
	for _, each := range batch {
		each.goal.writeErr = err
	}
}

// send makes no request once there has been an outage.
func (w *writer) send(ctx context.Context, batch []write, probing bool) error {
	if w.outage != nil {
		return w.outage
	}
	entities := make([]Entity, len(batch))
	for i, each := range batch {
		entities[i] = each.entity
		each.goal.sent = true
	}
	r := writeRequest(urn.Type(entities[0].URN), entities)
	r.noRetry = probing
	return w.client.do(ctx, r, nil)
}
