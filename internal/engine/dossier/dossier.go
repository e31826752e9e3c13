// Package dossier gathers what a ledger has about one decision, and nothing about other
// people's, and writes it as a page that proves itself.
package dossier

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/format/dossierfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/transfer"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// maxDecisions bounds a dossier of a ref that an application uses many times.
const maxDecisions = 50

// ErrNotValid means that a reader with the home's own policy would refuse the dossier.
var ErrNotValid = errors.New("the home's own trust policy does not accept the dossier")

// A Dossier is a choice of receipts and values, with what the issuer states about them.
type Dossier struct {
	Contents dossierfile.Contents

	ledger    *ledger.Ledger
	decisions []*receipt.Receipt
	// runs are shown whole. Of the others, only the findings about those runs are shown.
	runs, others map[string]bool
}

// Gather chooses the receipts for the run with an id, or for the runs with a ref.
func Gather(ctx context.Context, l *ledger.Ledger, key *dbom.CommitmentKey, asked status.Query) (*Dossier, error) {
	answer, err := status.Look(ctx, l, key, asked)
	if err != nil {
		return nil, err
	}
	d := &Dossier{ledger: l, runs: map[string]bool{}, others: map[string]bool{}}
	d.Contents.Ref = asked.Ref
	if seen := answer.Changes.SeenUntil; seen != nil {
		d.Contents.SeenUntil = seen.UTC()
	}
	if err := d.readDecisions(ctx, answer); err != nil {
		return nil, err
	}
	for _, r := range d.decisions {
		if err := d.addDecision(ctx, usage.Read(r)); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *Dossier) readDecisions(ctx context.Context, answer *status.Answer) error {
	switch n := len(answer.Receipts); {
	case answer.Status == status.NotFound:
		return errors.New("no run matches, or it was pruned; see counterfoil list")
	case n == 0:
		return fmt.Errorf("the run has no receipt, and is %s; see counterfoil status", answer.Status)
	case n > maxDecisions:
		return fmt.Errorf("more than %d runs have this ref; give the id of one, from counterfoil list --ref", maxDecisions)
	}
	slices.SortStableFunc(answer.Receipts, func(a, b status.Summary) int { return a.Started.Compare(b.Started) })
	var people []string
	for _, summary := range answer.Receipts {
		if summary.Kind != dbom.KindRun {
			return fmt.Errorf("%s is of the kind %.40q, and a dossier is about a run; see counterfoil list --kind run", hashid.Short(summary.ID), summary.Kind)
		}
		r, err := d.read(ctx, summary.ID)
		if err != nil {
			return err
		}
		subjects := usage.Read(r).Subjects()
		if !isSubset(subjects, people) && !isSubset(people, subjects) {
			return errors.New("these runs were made for different people; give the id of one, from counterfoil list --ref KEY --subject ID")
		}
		people = append(people, subjects...)
		d.decisions = append(d.decisions, r)
	}
	return nil
}

func (d *Dossier) read(ctx context.Context, id string) (*receipt.Receipt, error) {
	record, err := d.ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	return record.Parse()
}

func (d *Dossier) addDecision(ctx context.Context, run *usage.Run) error {
	answer, err := status.Look(ctx, d.ledger, nil, status.Query{ID: run.ID})
	if err != nil {
		return err
	}
	decision := dossierfile.Decision{Receipt: run.ID, Standing: standingOf(answer), Reasons: reasonsOf(answer, run)}
	decision.Earlier, decision.EarlierLeftOut, err = findEarlier(ctx, d.ledger, run)
	if err != nil {
		return err
	}
	d.Contents.Decisions = append(d.Contents.Decisions, decision)
	d.runs[run.ID] = true
	for _, earlier := range decision.Earlier {
		d.runs[earlier.Receipt] = true
	}
	outcomes, err := d.ledger.Settling(ctx, run.ID)
	if err != nil {
		return err
	}
	var settling []string
	for _, outcome := range outcomes {
		settling = append(settling, outcome.ID())
	}
	for _, f := range answer.Findings {
		if f.SealedIn != "" && f.State != materiality.Unaffected {
			d.others[f.SealedIn] = true
		}
		if f.AcceptedIn != "" {
			settling = append(settling, f.AcceptedIn)
		}
	}
	if err := d.addWithApprovals(ctx, settling); err != nil {
		return err
	}
	return d.addVerdicts(ctx, run)
}

func standingOf(answer *status.Answer) string {
	switch {
	case answer.State == materiality.Superseded:
		return dossierfile.Replaced
	case !answer.Stands():
		return dossierfile.Flagged
	case answer.InDoubt():
		return dossierfile.Unknown
	case answer.Accepted:
		return dossierfile.Accepted
	}
	return dossierfile.Stands
}

func reasonsOf(answer *status.Answer, run *usage.Run) (reasons []string) {
	for _, f := range answer.Findings {
		if meaning := f.Reason.Meaning(); f.State != materiality.Unaffected && meaning != "" && !slices.Contains(reasons, meaning) {
			reasons = append(reasons, meaning)
		}
	}
	if answer.MorePending {
		reasons = append(reasons, "more of its trace has arrived, and is not recorded yet")
	}
	if run.Withheld() {
		reasons = append(reasons, "its details were erased, so it cannot be assessed")
	}
	return reasons
}

// addWithApprovals adds receipts, and the approvals that the outcomes among them cite.
func (d *Dossier) addWithApprovals(ctx context.Context, ids []string) error {
	for _, id := range ids {
		r, err := d.read(ctx, id)
		if err != nil {
			return err
		}
		d.others[id] = true
		for _, approval := range statement.ReadOutcome(r.Header()).Approvals {
			d.others[approval] = true
		}
	}
	return nil
}

// addVerdicts adds the gates' verdicts on the calls of this run alone, and what became of the
// calls that they held.
func (d *Dossier) addVerdicts(ctx context.Context, run *usage.Run) error {
	trace, err := d.ledger.ReadTrace(ctx, run.TraceID)
	if err != nil {
		return err
	}
	var plans []string
	for _, verdict := range trace.Verdicts {
		if slices.Equal(trace.Askers(verdict.Receipt), []string{run.SpanID}) {
			d.others[verdict.ID()] = true
			plans = append(plans, statement.ReadVerdict(verdict.Header()).Plan)
			decision := &d.Contents.Decisions[len(d.Contents.Decisions)-1]
			decision.Verdicts = append(decision.Verdicts, verdict.ID())
		}
	}
	decided, err := d.ledger.OfPlans(ctx, plans...)
	if err != nil {
		return err
	}
	return d.addWithApprovals(ctx, slices.Concat(slices.Collect(maps.Values(decided))...))
}

// Write returns the page, once it has passed the checks that a reader's verifier makes.
func (d *Dossier) Write(ctx context.Context, keys *keyring.Keys) ([]byte, error) {
	bundle, err := d.bundle(ctx, keys.Policy)
	if err != nil {
		return nil, err
	}
	page, err := dossierfile.Write(Page(), d.Contents, bundle, keys.Sign)
	if err != nil {
		return nil, err
	}
	file, err := dossierfile.Read(page)
	if err != nil {
		return nil, err
	}
	result, err := file.Check(ctx, keys.Policy)
	if err != nil {
		return nil, err
	}
	if len(result.Reasons) > 0 {
		return nil, fmt.Errorf("%w: %s; run counterfoil doctor", ErrNotValid, result.Reasons[0])
	}
	return page, nil
}

// bundle exports the receipts, and then withholds every item that may be about someone else.
func (d *Dossier) bundle(ctx context.Context, policy *trust.Policy) ([]byte, error) {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(d.runs)), maps.Keys(d.others))
	export, err := transfer.NewExport(ctx, d.ledger, transfer.Selection{IDs: ids}, false)
	if err != nil {
		return nil, err
	}
	var whole bytes.Buffer
	if err := export.WriteBundle(ctx, &whole, policy, func(int) {}); err != nil {
		return nil, err
	}
	var bundle []byte
	for line := range bytes.Lines(whole.Bytes()) {
		if bytes.HasPrefix(line, []byte(`{"header":`)) {
			line, err = d.narrow(line)
		}
		if err != nil {
			return nil, err
		}
		bundle = append(bundle, line...)
	}
	return bundle, nil
}

func (d *Dossier) narrow(line []byte) ([]byte, error) {
	r, err := receipt.Parse(line)
	if err != nil || d.runs[r.ID()] {
		return line, err
	}
	var shown []int
	for i, item := range r.Items() {
		if f, ok := statement.ReadFinding(item); ok && d.runs[f.Receipt] {
			shown = append(shown, i)
		}
	}
	partial, err := r.Disclose(shown...)
	if err != nil {
		return nil, err
	}
	return append(slices.Clone(partial.Bytes()), '\n'), nil
}
