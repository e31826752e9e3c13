package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/engine/erasure"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/retention"
)

func erase(ctx context.Context, e *env, p *retention.Pruner, request erasure.Request) (erasure.Result, error) {
	key, err := e.app.Config.ReadCommitmentKey()
	if err != nil {
		return erasure.Result{}, err
	}
	request.Calls, err = hold.Store{Ledger: p.Ledger, Key: key}.Stating(ctx, request.Refs)
	if err != nil {
		return erasure.Result{}, err
	}
	return erasure.Erase(ctx, p, key, request)
}

// finishErasure clears DataHub and the disk, and says what remains.
func finishErasure(ctx context.Context, e *env, o *pruneOptions, p *retention.Pruner, erased erasure.Result, pruned int) error {
	var undone []string
	if n := len(erased.Waiting); n > 0 {
		undone = append(undone, fmt.Sprintf("spans that wait to be sealed, in %s such as %s; run this again once counterfoil serve has sealed them", count(n, "trace"), erased.Waiting[0]))
	}
	if erased.Calls > 0 {
		e.notef("The erasure covers %s that the gate was asked about with such a ref.", count(erased.Calls, "held call"))
	}
	if o.dryRun {
		e.printList("Could not be erased yet:", undone)
		return nil
	}
	// What an earlier erasure left undone is still finished.
	unmatched := pruned == 0 && erased.Calls == 0 && len(undone) == 0
	if err := removeDocuments(ctx, e, p); err != nil {
		undone = append(undone, "Documents in DataHub: "+safe(err.Error()))
	}
	err := p.Ledger.Scrub(ctx, o.vacuum)
	if errors.Is(err, db.ErrStillInJournal) {
		undone = append(undone, "old copies in the journal: "+err.Error())
	} else if err != nil {
		undone = append(undone, "old copies in the ledger's file: "+err.Error()+"; remove the cause, then run counterfoil prune --vacuum")
	}
	if unmatched {
		e.printList("Not erased yet:", undone)
		return errors.New("no run that still has its items matches; unless it was erased before, spell the id exactly as the application states it")
	}
	e.printList("What remains:", remainsOfErasure(e, o, p, erased))
	e.printList("Not erased yet:", undone)
	if len(undone) > 0 {
		return couldNotTell
	}
	return nil
}

// removeDocuments does at once what pruning has left for DataHub.
func removeDocuments(ctx context.Context, e *env, p *retention.Pruner) error {
	left := func(kind string) (int64, error) {
		waiting, failed, err := jobs.Tally(ctx, p.Ledger, kind)
		return waiting + failed, err
	}
	n, err := left(jobs.Unpublish)
	if n == 0 || err != nil {
		return err
	}
	if e.app.Config.DataHub.URL == "" {
		return errors.New("this ledger has published before, and no DataHub is set now; run counterfoil publish --datahub URL")
	}
	publisher, err := e.app.Publisher(ctx)
	if err != nil {
		return err
	}
	outage := publisher.Drain(ctx, false, nil)
	if outage != nil {
		return fmt.Errorf("%w; counterfoil serve or counterfoil publish tries again", outage)
	}
	n, err = left(jobs.Unpublish)
	if n == 0 && err == nil {
		n, err = left(writeback.KindUsage) // An asset's rolling Document can still show a receipt.
	}
	if n == 0 || err != nil {
		return err
	}
	return fmt.Errorf("%d could not be removed or rewritten; counterfoil publish says why", n)
}

func remainsOfErasure(e *env, o *pruneOptions, p *retention.Pruner, erased erasure.Result) []string {
	remains := []string{
		"each receipt's header: agent, service, times, status, gaps, trace id, and the keyed digests of its refs; for a verdict, the tool and the rules",
		"the record of this pruning, and the campaigns, approvals and outcomes that name the runs, with the data that a finding says they used",
		"runs that state no such subject or ref, and other runs' links to these",
	}
	if len(erased.Plans) > 0 {
		plans := make([]string, len(erased.Plans))
		for i, plan := range erased.Plans {
			plans[i] = safe(shortID(plan))
		}
		remains = append(remains, "the encrypted reasons and inputs of the plans "+strings.Join(plans, ", ")+"; remove them with counterfoil plans PLAN --erase")
	}
	if p.Unpublish {
		remains = append(remains, "in DataHub: receipts' ids in incidents, earlier versions of the assets' Documents, and change events until they expire")
	}
	switch {
	case e.app.Config.Shared():
		remains = append(remains, "in PostgreSQL: the deleted rows until VACUUM FULL, and its WAL and replicas")
	case !o.vacuum:
		remains = append(remains, "old copies in the unused space of a large ledger file, until counterfoil prune --vacuum")
	}
	return append(remains, "copies elsewhere: your traces, backups, receipt files, webhook messages, and the bundles and dossiers that were handed out")
}

// printList writes a part of a summary, which --json moves to standard error.
func (e *env) printList(heading string, lines []string) {
	if len(lines) == 0 {
		return
	}
	say := e.printf
	if e.json {
		say = e.notef
	}
	say("%s\n  - %s", heading, strings.Join(lines, "\n  - "))
}
