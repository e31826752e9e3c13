package writeback

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// The kinds of job that rewrite a summary. Each is named by the URN of its entity.
const (
	KindUsage    = "asset-document"
	KindIncident = "agent-incident"
)

// LockName is held from the reading of receipts to the record of what was written of them.
// So nothing can be written after the removal that a pruning asked for.
const LockName = "publish"

// Summaries are what DataHub holds about many receipts at once: the rolling Document of each
// asset, and the incident of each agent or model whose decisions are in quarantine. They are
// made from the table published_uses, whose every change is committed with a job to rewrite them.
// Callers hold [LockName].
type Summaries struct {
	Ledger  *ledger.Ledger
	Client  *datahub.Client
	Options datahub.PublishOptions

	// rest delays new jobs, so that summing up a busy asset takes a bounded share of the time.
	rest time.Duration
}

func (s *Summaries) server() string {
	sum := sha256.Sum256([]byte(s.Client.URL()))
	return fmt.Sprintf("%x", sum[:8])
}

func idsOf(receipts []*receipt.Receipt) []string {
	ids := make([]string, len(receipts))
	for i, r := range receipts {
		ids[i] = r.ID()
	}
	return ids
}

func (s *Summaries) reread(ctx context.Context, records []*ledger.Record) ([]*ledger.Record, error) {
	seqs := make([]int64, len(records))
	for i, record := range records {
		seqs[i] = record.Seq
	}
	return s.Ledger.RunsAt(ctx, seqs)
}

// Add takes in receipts whose Documents have been read back.
func (s *Summaries) Add(ctx context.Context, published []*receipt.Receipt) error {
	if len(published) == 0 {
		return nil
	}
	// Few runs have a finding, and only those can be in quarantine.
	bearing, err := s.Ledger.BearingOn(ctx, idsOf(published)...)
	if err != nil {
		return err
	}
	runs := slices.DeleteFunc(slices.Clone(published), func(r *receipt.Receipt) bool { return bearing[r.ID()] == nil || r.Header().Kind != dbom.KindRun })
	var standings map[string]*impact.Standing
	if len(runs) > 0 {
		records, err := s.Ledger.Get(ctx, idsOf(runs)...)
		if err != nil {
			return err
		}
		standings, err = impact.Standings(ctx, s.Ledger, slices.Collect(maps.Values(records)))
		if err != nil {
			return err
		}
	}
	_, err = s.record(ctx, published, runs, standings)
	return err
}

// An update is a change to published_uses. It names receipts by their places in the log.
type update struct {
	// documents and incidents are rows to add.
	documents, incidents []any
	// all are the receipts that it is about. Of those, judged have a standing.
	all, judged, quarantined, amended []any
}

// record notes which receipts are published and how some runs stand, and returns the jobs that follow.
func (s *Summaries) record(ctx context.Context, published, runs []*receipt.Receipt, standings map[string]*impact.Standing) (queued []jobs.Job, err error) {
	ids := idsOf(slices.Concat(published, runs))
	for _, r := range published {
		ids = append(ids, r.Header().Amends...)
	}
	seqs, err := s.Ledger.PositionsOf(ctx, math.MaxInt64, ids...)
	if err != nil {
		return nil, err
	}
	// A run counts once, in the last of its receipts.
	amended, err := s.Ledger.AmendedBy(ctx, ids...)
	if err != nil {
		return nil, err
	}
	u, server := new(update), s.server()
	for id, seq := range seqs {
		u.all = append(u.all, seq)
		if amended[id] != nil {
			u.amended = append(u.amended, seq)
		}
	}
	for _, r := range published {
		header := r.Header()
		for asset, columns := range datahub.ColumnsUsed(r) {
			listed, _ := json.Marshal(columns) // A receipt holds only valid text.
			u.documents = append(u.documents, server, KindUsage, asset, seqs[r.ID()], db.Text(header.Agent), string(listed), db.Flag(header.Kind == dbom.KindRun), 0)
		}
	}
	for _, run := range runs {
		seq, standing := seqs[run.ID()], standings[run.ID()]
		u.judged = append(u.judged, seq)
		if !standing.Quarantined {
			continue
		}
		u.quarantined = append(u.quarantined, seq)
		for entity, campaign := range s.affected(run, standing) {
			u.incidents = append(u.incidents, server, KindIncident, entity, seq, db.Text(run.Header().Agent), campaign, 1, 1)
		}
	}
	return s.change(ctx, u.all, func(tx db.Session) error { return u.apply(tx, server) })
}

func (u *update) apply(tx db.Session, server string) error {
	const insert = `INSERT INTO published_uses (server, kind, entity, seq, agent, detail, decision, quarantined) VALUES (*) ON CONFLICT DO NOTHING`
	incidents := `DELETE FROM published_uses WHERE server = '` + server + `' AND kind = '` + KindIncident + `' AND seq IN (*)`
	for _, step := range []struct {
		run       func(string, []any) error
		statement string
		values    []any
	}{
		{tx.Insert, insert, u.documents},
		{tx.ExecIn, incidents, u.judged},
		{tx.ExecIn, `UPDATE published_uses SET quarantined = 0 WHERE server = '` + server + `' AND seq IN (*)`, u.judged},
		{tx.ExecIn, `UPDATE published_uses SET quarantined = 1 WHERE server = '` + server + `' AND seq IN (*)`, u.quarantined},
		{tx.Insert, insert, u.incidents},
		{tx.ExecIn, incidents, u.amended},
		{tx.ExecIn, `UPDATE published_uses SET decision = 0, quarantined = 0 WHERE seq IN (*)`, u.amended},
	} {
		if err := step.run(step.statement, step.values); err != nil {
			return err
		}
	}
	return nil
}

// affected returns, each with a campaign, the agent of a quarantined run and the ML entities
// through which a change reached it. The changed asset has an incident of its own.
func (s *Summaries) affected(run *receipt.Receipt, standing *impact.Standing) map[string]string {
	campaigns := map[string]string{}
	for _, f := range slices.Backward(standing.Findings) {
		if !f.Quarantined {
			continue
		}
		if agent := run.Header().Agent; agent != "" {
			campaigns[s.Client.AgentURN(agent)] = f.Campaign
		}
		if urn.IsOfAI(f.Used) && f.Used != f.Asset {
			campaigns[f.Used] = f.Campaign
		}
	}
	return campaigns
}

// Forget takes pruned receipts out of the summaries. It does not need DataHub to be up.
func (s *Summaries) Forget(ctx context.Context, ids []string) error {
	positions, err := s.Ledger.PositionsOf(ctx, math.MaxInt64, ids...)
	if err != nil {
		return err
	}
	seqs := db.Keys(slices.Collect(maps.Values(positions)), func(seq int64) any { return seq })
	_, err = s.change(ctx, seqs, func(tx db.Session) error { return tx.ExecIn(`DELETE FROM published_uses WHERE seq IN (*)`, seqs) })
	return err
}

// change edits the rows of some receipts, and returns the jobs for the summaries that they were or are in.
func (s *Summaries) change(ctx context.Context, seqs []any, edit func(db.Session) error) (queued []jobs.Job, err error) {
	err = s.Ledger.Write(ctx, func(tx db.Session) error {
		touched := map[jobs.Job]bool{}
		look := func() error {
			var job jobs.Job
			return tx.EachIn(`SELECT DISTINCT kind, entity FROM published_uses WHERE seq IN (*)`, seqs, func() error {
				touched[job] = true
				return nil
			}, &job.Kind, &job.Name)
		}
		for _, step := range []func() error{look, func() error { return edit(tx) }, look} {
			if err := step(); err != nil {
				return err
			}
		}
		queued = slices.SortedFunc(maps.Keys(touched), func(a, b jobs.Job) int { return strings.Compare(a.Kind+a.Name, b.Kind+b.Name) })
		return jobs.Ask(tx, queued, time.Now().Add(s.rest))
	})
	return queued, err
}
