package recompute

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Recompute returns a report for each campaign, the oldest first. Runs must yield the bytes
// of those that [Log.Add] asked for, in order. Each is read once, for all the campaigns.
func (l *Log) Recompute(ctx context.Context, runs iter.Seq2[[]byte, error]) ([]*Report, error) {
	reports := make([]*Report, len(l.campaigns))
	var assessments []*assessment
	for i, c := range l.campaigns {
		reports[i] = c.newReport()
		if c.checkTerms(reports[i]) {
			assessments = append(assessments, newAssessment(l, c, reports[i]))
		}
	}
	if assessments == nil {
		return reports, nil
	}
	if err := l.read(ctx, runs, assessments); err != nil {
		return nil, err
	}
	for _, a := range assessments {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		a.compare()
	}
	return reports, nil
}

func (l *Log) read(ctx context.Context, runs iter.Seq2[[]byte, error], assessments []*assessment) error {
	type readRun struct {
		node       *linkage.Node
		judgements []judgement
		err        error
	}
	next := 0
	queue := ordered.New(func(data []byte) readRun {
		r, err := receipt.Parse(data)
		if err != nil {
			return readRun{err: err}
		}
		run := usage.Read(r)
		read := readRun{node: new(linkage.NewNode(run, true)), judgements: make([]judgement, len(assessments))}
		for i, a := range assessments {
			read.judgements[i] = a.judge(r, run)
		}
		return read
	}, func(read readRun) error {
		if read.err != nil {
			return read.err
		}
		if i, known := l.indexes[read.node.ID]; !known || i != next {
			return fmt.Errorf("%s is not the run that the log has in its place", read.node.ID)
		}
		l.runs[next].node = read.node
		next++
		for i, a := range assessments {
			a.keep(read.judgements[i])
		}
		return ctx.Err()
	})
	for data, err := range runs {
		if err != nil {
			return err
		}
		if err := queue.Add(data, len(data)); err != nil {
			return err
		}
	}
	if err := queue.Flush(); err != nil || next == len(l.runs) {
		return err
	}
	return fmt.Errorf("only %d of the log's %d runs could be read again", next, len(l.runs))
}

// An assessment is one campaign's, made again.
type assessment struct {
	*campaign
	log            *Log
	report         *Report
	keyed, unkeyed linkage.Rules
	// ownReasons has what the findings say that runs used themselves.
	ownReasons map[string]materiality.Reason

	// codes has, for each run, an index into judgements. There are few of those, so that a
	// campaign costs a byte for each run.
	codes      []uint8
	judgements []judgement
	// early has the nodes of the runs that are judged by when they were recorded, by index.
	early map[int]*linkage.Node
	// given has the runs whose findings rest on what has been pruned, and so are taken as sealed.
	given map[string]bool
}

// A judgement is what a campaign makes of a run by itself.
type judgement struct {
	reason    materiality.Reason
	concerned bool
	// early is set if the run's start was moved back.
	early *linkage.Node
}

func newAssessment(l *Log, c *campaign, report *Report) *assessment {
	a := &assessment{campaign: c, log: l, report: report, ownReasons: map[string]materiality.Reason{}, early: map[int]*linkage.Node{}, given: map[string]bool{}}
	a.keyed, a.unkeyed = c.rules()
	// A superseded run's own reason shows only in the findings of those that rest on it.
	for _, f := range c.findings {
		if len(f.Chain) > 0 {
			a.ownReasons[f.Chain[0]] = f.Origin
		}
	}
	for id, f := range c.findings {
		if len(f.Chain) == 0 && f.State != materiality.Superseded {
			a.ownReasons[id] = f.Reason
		}
	}
	return a
}

// judge runs concurrently.
func (a *assessment) judge(r *receipt.Receipt, run *usage.Run) (j judgement) {
	if at, known := a.recorded[run.ID]; known && at.Before(run.Started) {
		run = usage.Read(r)
		run.StartBy(at)
		j.early = new(linkage.NewNode(run, true))
	}
	v := a.keyed.Judge(run)
	// Only the key shows that a run was made under another. That never clears one, so the
	// campaign is believed.
	if sealed := a.ownReasons[run.ID]; sealed != "" && sealed != v.Direct.Reason {
		if other := a.unkeyed.Judge(run); other.Direct.Reason == sealed {
			v = other
		}
	}
	j.reason, j.concerned = v.Direct.Reason, v.Concerned
	return j
}

func (a *assessment) keep(j judgement) {
	if j.early != nil {
		a.early[len(a.codes)] = j.early
		j.early = nil
	}
	code := slices.Index(a.judgements, j)
	if code < 0 {
		code = len(a.judgements)
		a.judgements = append(a.judgements, j)
	}
	a.codes = append(a.codes, uint8(code)) // There are fewer than 128 reasons.
}

// solve returns the runs below a size of the log, with what each inherited then. The releases
// count besides those that the findings name.
func (a *assessment) solve(size int64, releases []*linkage.Release) []*linkage.Node {
	l := a.log
	count, _ := slices.BinarySearchFunc(l.runs, size, func(run loggedRun, size int64) int { return cmp.Compare(run.position, size) })
	copies, nodes := make([]linkage.Node, count), make([]*linkage.Node, count)
	for i := range copies {
		copies[i] = *cmp.Or(a.early[i], l.runs[i].node)
		n, j := &copies[i], a.judgements[a.codes[i]]
		n.Complete, n.Direct, n.Concerned = true, materiality.Because(j.reason), j.concerned
		if s, known := l.supersessions[n.ID]; known && s.position < size {
			n.Superseded = &s.Supersession
		}
		a.takeGiven(n)
		nodes[i] = n
	}
	nodeOf := func(id string) *linkage.Node {
		if i, known := l.indexes[id]; known && i < count {
			return nodes[i]
		}
		return new(linkage.Node)
	}
	for i, n := range nodes {
		for _, id := range n.Amends {
			earlier := nodeOf(id)
			earlier.Amended = earlier.Amended || id != n.ID && l.mayAmend(&l.runs[i], a.issuer)
		}
	}
	for _, n := range nodes {
		n.InheritIDs(l.amendsOf)
	}
	// An acceptance counts from when the campaign takes it up.
	for _, f := range a.findings {
		if release := a.acceptances[f.AcceptedIn]; release != nil {
			releases = append(releases, release)
		}
	}
	for _, release := range releases {
		n := nodeOf(release.Run)
		if n.Accepted == nil || release.State.Outranks(n.Accepted.State) {
			n.Accepted = release
		}
	}
	a.keyed.Solve(nodes, a.keyed.Strict())
	return nodes
}

// takeGiven lets a sealed finding stand in for the items that pruning has erased.
func (a *assessment) takeGiven(n *linkage.Node) {
	if !a.given[n.ID] {
		return
	}
	if n.Withheld && !n.Direct.State.Affected() {
		n.Direct = materiality.Because(materiality.NotUsed)
	}
	f := a.findings[n.ID]
	if f == nil || f.State == materiality.Superseded || !f.State.Outranks(n.Direct.State) {
		return
	}
	n.Direct = f.Finding
	settled, acceptance := cmp.Or(f.ReleasedBy, n.ID), a.acceptances[f.AcceptedIn]
	sameAnswer := a.log.supersessions[settled].Supersession == linkage.Supersession{Outcome: f.AcceptedIn, Answer: linkage.AnswerSame}
	if sameAnswer || acceptance != nil && acceptance.Run == settled {
		n.Accepted = &linkage.Release{Outcome: f.AcceptedIn, Run: settled, State: f.State}
	}
}
