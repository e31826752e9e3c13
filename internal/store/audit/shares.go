package audit

import (
	"errors"
	"fmt"
)

// maxFailures is how often in a row a comparison can fail and still be taken for an outage.
// A damaged row must not stop the rounds for good.
const maxFailures = 5

func (a *routineAudit) lags(d Derived) bool {
	last, compared := a.p.Marks[d.Name]
	return !compared || last != a.p.mark()
}

// compareTables brings each feature's tables as far as the receipts have been read.
func (a *routineAudit) compareTables() error {
	p := a.p
	if p.Marks == nil {
		p.Marks = map[string]mark{}
	}
	for _, d := range a.routine.Derived {
		if !a.lags(d) {
			continue
		}
		if a.canCompare() {
			if err := a.compare(d); err != nil {
				return errors.Join(err, a.save())
			}
		}
		p.Marks[d.Name], p.Failures = p.mark(), 0
	}
	return nil
}

func (a *routineAudit) compare(d Derived) error {
	// Tables lag behind an import, and that is not worth an alert that lasts a round.
	if err := Standing.Current(a.ctx, a.ledger); err != nil {
		return err
	}
	var found Findings
	failure := a.checkShares(d, func(detail string) { found.add("bad-table", "%s: %s", d.Name, detail) })
	if err := Standing.Current(a.ctx, a.ledger); err != nil {
		return err
	}
	if failure != nil {
		a.p.Failures++
		failure = fmt.Errorf("cannot compare the %s with the log: %w", d.Name, failure)
		if a.p.Failures < maxFailures {
			return failure
		}
		found.add("bad-table", "%v", failure)
	}
	a.Problems.merge(found)
	return a.rest()
}

func (a *routineAudit) checkShares(d Derived, differs func(string)) error {
	p := a.p
	last, compared := p.Marks[d.Name]
	if !compared || d.CheckShare == nil || p.Rounds > last.Rounds+1 {
		return d.Check(a.ctx, differs)
	}
	shares := []Share{{From: last.Checked, Before: p.Checked}}
	if last.Rounds < p.Rounds {
		shares = append(shares, Share{From: last.Read, Before: p.LastRoundSize, Of: p.LastRoundSize})
		last.Read = 0
	}
	if last.Read < p.Read {
		shares = append(shares, Share{From: last.Read, Before: p.Read, Of: p.RoundSize})
	}
	for _, share := range shares {
		if err := d.CheckShare(a.ctx, share, differs); err != nil {
			return err
		}
	}
	return nil
}
