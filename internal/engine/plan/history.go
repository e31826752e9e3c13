package plan

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// OutcomeHolds reports whether the approvals that a step's outcome cites allowed it. They
// must be valid, earlier in the log, by enough people other than the requester, and cover
// the step. No rejection may precede the outcome, and no other run may have used them.
// It reads only the log, and an error means that it could not tell.
func OutcomeHolds(ctx context.Context, l *ledger.Ledger, policy *trust.Policy, outcome *receipt.Receipt) (bool, error) {
	stated := statement.ReadOutcome(outcome.Header())
	if stated.Step == nil || len(stated.Approvals) == 0 || stated.Malformed != nil {
		return false, nil
	}
	h, err := historyOf(ctx, l, stated.Plan)
	if err != nil {
		return false, err
	}
	logged := h.firstUses[outcome.ID()]
	return logged != nil && h.holds(logged, policy), nil
}

// A HoldingOutcome is one of which [OutcomeHolds] is true.
type HoldingOutcome struct {
	*statement.Outcome
	ID  string
	Seq int64
}

// HoldingOutcomes returns those in a stretch of the log, in its order.
func HoldingOutcomes(ctx context.Context, l *ledger.Ledger, policy *trust.Policy, from, before int64) ([]HoldingOutcome, error) {
	histories, err := historiesSince(ctx, l, from)
	if err != nil {
		return nil, err
	}
	var holding []HoldingOutcome
	for _, h := range histories {
		for _, o := range h.firstUses {
			if o.seq >= from && o.seq < before && h.holds(o, policy) {
				holding = append(holding, HoldingOutcome{&o.Outcome, o.id, o.seq})
			}
		}
	}
	slices.SortFunc(holding, func(a, b HoldingOutcome) int { return cmp.Compare(a.Seq, b.Seq) })
	return holding, nil
}

// A history is what the log says about one plan, in the log's order.
type history struct {
	decisions []*loggedDecision
	// outcomes may leave out any from before the first decision, which nothing approved.
	outcomes []*loggedOutcome
	// firstUses are, by id, the outcomes of steps that reuse no approval.
	firstUses map[string]*loggedOutcome
}

type loggedDecision struct {
	statement.Approval
	seq     int64
	receipt *receipt.Receipt
	// verified is the last check of its signature, which each of many outcomes would repeat.
	verified atomic.Pointer[verification]
}

type verification struct {
	signer trust.Signer
	valid  bool
}

type loggedOutcome struct {
	statement.Outcome
	seq int64
	id  string
	// endsRun is set on the last outcome of a run that leaves out the plan's last step.
	endsRun bool
}

func (h history) holds(o *loggedOutcome, policy *trust.Policy) bool {
	if o.Malformed != nil {
		return false
	}
	needed, cited := max(o.Approvers, 1), 0
	var people []string
	for _, d := range h.decisions {
		if d.seq > o.seq {
			break
		}
		// A rejection was valid when it entered the log, and revoking its key lifts nothing.
		if d.Decision == statement.Reject {
			return false
		}
		if !slices.Contains(o.Approvals, d.receipt.ID()) {
			continue
		}
		signer, valid := d.signer(policy, o.seq)
		if !valid || !d.Allows(signer) || !d.Covers(&o.Outcome) || statement.SamePerson(d.By(signer), d.Requester) {
			return false
		}
		cited++
		needed = max(needed, d.Approvers)
		if !slices.ContainsFunc(people, func(name string) bool { return statement.SamePerson(name, d.By(signer)) }) {
			people = append(people, d.By(signer))
		}
	}
	return cited == len(o.Approvals) && len(people) >= needed
}

// firstUses leaves out each outcome with an approval that an earlier one used, in another
// run or for the same step. A run is known by its start.
func firstUses(outcomes []*loggedOutcome) map[string]*loggedOutcome {
	type use struct {
		started time.Time
		// spent is set once two runs have cited the approval.
		spent bool
		steps map[int]bool
	}
	uses, first := map[string]*use{}, map[string]*loggedOutcome{}
	for _, o := range outcomes {
		if o.Step == nil {
			continue
		}
		reuses := false
		for _, id := range o.Approvals {
			if uses[id] == nil {
				uses[id] = &use{started: o.Started, steps: map[int]bool{}}
			}
			u := uses[id]
			u.spent = u.spent || !u.started.Equal(o.Started)
			reuses = reuses || u.spent || u.steps[*o.Step]
			u.steps[*o.Step] = true
		}
		if !reuses {
			first[o.id] = o
		}
	}
	return first
}

// signer returns the policy's name for the key that signed a decision, and whether the
// decision was valid for a use at a position. A revoked key counts within its pin.
func (d *loggedDecision) signer(policy *trust.Policy, used int64) (name string, valid bool) {
	key, _ := trust.ParseKey(d.receipt.Header().Issuer) // Parsing the receipt has checked it.
	listed := policy.Signer(key)
	if listed == nil {
		return "", false
	}
	signer := *listed
	if signer.Status == trust.StatusRevoked && signer.TrustedThrough != nil && used < signer.TrustedThrough.Size {
		signer.Status = trust.StatusRetired
	}
	last := d.verified.Load()
	if last == nil || !reflect.DeepEqual(last.signer, signer) {
		result := verify.Receipt(d.receipt.Bytes(), &trust.Policy{Keys: []trust.Signer{signer}})
		last = &verification{signer, result.Verdict == verify.Valid}
		d.verified.Store(last)
	}
	return signer.Name, last.valid && d.Malformed == nil
}

// A logIndex holds the histories of a ledger's plans. The log only grows, so a process
// reads each decision and outcome once, however many of them it judges.
type logIndex struct {
	mu    sync.Mutex
	plans map[string]history
	// Decisions have been read below size, and outcomes from outcomesFrom up to size.
	size, outcomesFrom int64
}

var logIndexes, _ = lru.New[*ledger.Ledger, *logIndex](8) // Only a size below 1 fails.

func indexOf(l *ledger.Ledger) *logIndex {
	fresh := &logIndex{plans: map[string]history{}}
	if known, found, _ := logIndexes.PeekOrAdd(l, fresh); found {
		return known
	}
	return fresh
}

// historyOf returns what the log now says about the plan with a whole id.
func historyOf(ctx context.Context, l *ledger.Ledger, id string) (history, error) {
	x := indexOf(l)
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.catchUp(ctx, l); err != nil {
		return history{}, err
	}
	return x.history(ctx, l, id)
}

func (x *logIndex) history(ctx context.Context, l *ledger.Ledger, id string) (history, error) {
	if len(x.plans[id].decisions) == 0 {
		return history{}, nil
	}
	if err := x.readBack(ctx, l, x.plans[id].decisions[0].seq); err != nil {
		return history{}, err
	}
	return x.plans[id], nil
}

// readBack adds the outcomes from a position on.
func (x *logIndex) readBack(ctx context.Context, l *ledger.Ledger, from int64) error {
	if from >= x.outcomesFrom {
		return nil
	}
	if err := x.readOutcomes(ctx, l, from, x.outcomesFrom); err != nil {
		return err
	}
	x.outcomesFrom = from
	return nil
}

// historiesSince returns those of the plans that have an outcome from a position on.
func historiesSince(ctx context.Context, l *ledger.Ledger, from int64) ([]history, error) {
	// Most stretches have none, and then no plan need be read.
	some := false
	for _, err := range l.Records(ctx, ledger.Filter{Kind: dbom.KindOutcome, FromSeq: from, Limit: 1}) {
		if err != nil {
			return nil, err
		}
		some = true
	}
	if !some {
		return nil, nil
	}
	x := indexOf(l)
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.catchUp(ctx, l); err != nil {
		return nil, err
	}
	if err := x.readBack(ctx, l, from); err != nil {
		return nil, err
	}
	var ids []string
	for id, h := range x.plans {
		if len(h.outcomes) > 0 && h.outcomes[len(h.outcomes)-1].seq >= from {
			ids = append(ids, id)
		}
	}
	var histories []history
	for _, id := range ids {
		h, err := x.history(ctx, l, id)
		if err != nil {
			return nil, err
		}
		histories = append(histories, h)
	}
	return histories, nil
}

// allDecisions returns, by plan, the histories that have a decision, without their outcomes.
func allDecisions(ctx context.Context, l *ledger.Ledger) (map[string]history, error) {
	x := indexOf(l)
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.catchUp(ctx, l); err != nil {
		return nil, err
	}
	all := map[string]history{}
	for id, h := range x.plans {
		if len(h.decisions) > 0 {
			all[id] = history{decisions: h.decisions}
		}
	}
	return all, nil
}

func (x *logIndex) catchUp(ctx context.Context, l *ledger.Ledger) error {
	size, err := l.Size(ctx)
	if err != nil || size == x.size {
		return err
	}
	if size < x.size { // The database was restored under this process.
		x.plans, x.size = map[string]history{}, 0
	}
	var decisions []*loggedDecision
	records := l.Records(ctx, ledger.Filter{Kind: dbom.KindApproval, FromSeq: x.size, BeforeSeq: &size})
	err = ledger.EachParsed(records, func(seq int64, r *receipt.Receipt) error {
		decisions = append(decisions, &loggedDecision{Approval: statement.ReadApproval(r.Header()), seq: seq, receipt: r})
		return nil
	})
	if err != nil {
		return err
	}
	if x.size == 0 {
		x.outcomesFrom = size // Older ones are read once a plan of their time is asked for.
	} else if err := x.readOutcomes(ctx, l, x.size, size); err != nil {
		return err
	}
	for _, d := range decisions {
		h := x.plans[d.Plan]
		h.decisions = append(h.decisions, d)
		x.plans[d.Plan] = h
	}
	x.size = size
	return nil
}

// readOutcomes adds those of a stretch of the log, all or none.
func (x *logIndex) readOutcomes(ctx context.Context, l *ledger.Ledger, from, before int64) error {
	found := map[string][]*loggedOutcome{}
	records := l.Records(ctx, ledger.Filter{Kind: dbom.KindOutcome, FromSeq: from, BeforeSeq: &before})
	err := ledger.EachParsed(records, func(seq int64, r *receipt.Receipt) error {
		o := &loggedOutcome{statement.ReadOutcome(r.Header()), seq, r.ID(), false}
		for _, item := range r.Items() {
			o.endsRun = item.Type == endOfRun.Type && item.Name == endOfRun.Name
		}
		found[o.Plan] = append(found[o.Plan], o)
		return nil
	})
	if err != nil {
		return err
	}
	for id, outcomes := range found {
		// The slice is a new one, since callers still hold the old.
		h := x.plans[id]
		h.outcomes = slices.Concat(h.outcomes, outcomes)
		slices.SortFunc(h.outcomes, func(a, b *loggedOutcome) int { return cmp.Compare(a.seq, b.seq) })
		h.firstUses = firstUses(h.outcomes)
		x.plans[id] = h
	}
	return nil
}
