package audit

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// DefaultLeastShare takes well under a minute of one core.
const DefaultLeastShare = 100_000

// A Routine audits a ledger bit by bit. In each interval it checks what is new, and takes a
// turn of a round, which goes once over all that the ledger held when it began. Turns that
// were missed are made up. The position is in the ledger, so any process can go on from it,
// but only one may run at a time.
//
// An edit just behind a round is read by the next, and one of the index shows only when
// that round ends. So a round takes half of the period.
type Routine struct {
	Ledger  *ledger.Ledger
	Policy  func() (*trust.Policy, error)
	Derived []Derived
	// Interval is the time between audits, and Period that within which any edit is found.
	Interval, Period time.Duration
	// LeastShare is the fewest receipts in a turn. A ledger of no more is read whole.
	LeastShare int64
	// Gentle is as in [Options], for the first half of an interval. After that the audit
	// takes one whole core, or it might not keep up.
	Gentle bool

	// seen is the last position that this process knew of, which no restore can set back.
	seen progress
}

// A routineAudit is one call of [Routine.Run].
type routineAudit struct {
	*auditor
	routine *Routine
	p       *progress
	// sums is nil unless a round is open.
	sums *indexCheck
	// saved is how many of the problems the progress has.
	saved int64
	// rereadPrunings is set once every record of pruning has been noted anew.
	rereadPrunings bool
}

// Run does what is due at a time, and saves its position as it goes. The report is of that
// work alone, and is nil if there was none or it could not be finished.
func (r *Routine) Run(ctx context.Context, now time.Time) (*Report, error) {
	started := time.Now()
	a := &routineAudit{auditor: newAuditor(ctx, r.Ledger, Options{Policy: r.Policy, Gentle: r.Gentle}), routine: r}
	a.hurry = started.Add(r.Interval / 2)
	if err := a.resume(); err != nil {
		return nil, err
	}
	a.countTurns(now)
	if !a.p.Running && !slices.ContainsFunc(r.Derived, a.lags) {
		return nil, nil
	}
	err := a.work()
	if err == nil {
		err = a.finish(now.Add(time.Since(started)))
	}
	if errors.Is(err, errOvertaken) {
		return nil, nil // The next call goes on from that position, or reports it.
	}
	if err != nil {
		return nil, err
	}
	return &a.Report, nil
}

// resume reads the position, and takes a blank one in place of any that cannot be trusted.
func (a *routineAudit) resume() error {
	key, err := commitmentKey(a.ledger)
	if err != nil {
		return err
	}
	if a.p, err = readProgress(a.ctx, a.ledger, key); err != nil {
		return err
	}
	seen := &a.routine.seen
	switch {
	case a.p.edited:
		a.Problems.add(editedProgress.Code, "%s", editedProgress.Detail)
	case a.p.Serial < seen.Serial:
		a.Problems.add(editedProgress.Code, "the saved position of the audit was deleted or has gone back, as when a backup is restored under a running server")
	default:
		*seen = *a.p
		return nil
	}
	a.p = a.p.blank()
	a.p.Serial, a.p.Head, a.p.Finished = seen.Serial, seen.Head, seen.Finished
	return nil
}

// countTurns begins an audit if a turn has fallen due.
func (a *routineAudit) countTurns(now time.Time) {
	p, interval := a.p, a.routine.Interval
	// A time that is further off than the interval was set under a longer one, or by a wrong clock.
	if p.Due.IsZero() || p.Due.Sub(now) > interval {
		p.Due = now
	}
	late := now.Sub(p.Due)
	if late < 0 {
		return
	}
	p.Turns += 1 + int64(late/interval)
	p.Due = now.Add(interval - late%interval)
	p.Audits++
	p.Running = true
}

// tallyProblems adds to the progress those that it lacks.
func (a *routineAudit) tallyProblems() {
	a.p.Found.add(a.Problems.Count-a.saved, &a.Problems)
	a.saved = a.Problems.Count
}

func (a *routineAudit) save() error {
	a.tallyProblems()
	if err := a.p.save(a.ctx, a.ledger, a.sums); err != nil {
		return err
	}
	a.routine.seen = *a.p
	return nil
}

func (a *routineAudit) work() (err error) {
	if a.p.RoundSize > 0 {
		if a.sums, err = a.p.readSums(a.ctx, a.ledger); err != nil {
			return err
		}
		if a.sums == nil {
			a.Problems.add(editedProgress.Code, "%s", editedProgress.Detail)
			a.startOver(a.p.Checked)
		}
	}
	// An attempt that failed on a feature's tables has done the receipts.
	if a.p.Running && a.p.Turns > 0 {
		if err := a.checkLog(); err != nil {
			return err
		}
	}
	return a.compareTables()
}

func (a *routineAudit) finish(at time.Time) error {
	p := a.p
	a.tallyProblems()
	if p.Running && p.RoundSize == 0 {
		p.Earlier, p.Found = p.Found, tally{}
	}
	if p.Running {
		p.Running, p.Finished = false, at
	}
	return a.save()
}

// startOver has the receipts below a size, and every table, read before this audit ends.
func (a *routineAudit) startOver(size int64) {
	p := a.p
	p.Checked, p.Noted, p.IndexVersion = size, size, ledger.Index.Version
	p.RoundSize, p.Read, p.Marks, a.sums = 0, 0, nil, nil
	p.Running, p.Turns = true, math.MaxInt32
}

func (a *routineAudit) checkLog() error {
	if err := a.readHead(); err != nil || a.stored == nil || a.unsigned {
		return err
	}
	p := a.p
	if p.Head.Size > 0 {
		a.earlier = append(a.earlier, earlierHead{p.Head, "the last audit's checkpoint"})
	}
	if a.Receipts <= a.routine.LeastShare {
		if err := a.checkWholeLog(); err != nil {
			return err
		}
		a.keepHead()
		a.startOver(a.Receipts)
		p.Turns = 0 // Only the tables are left to read.
		return nil
	}
	if err := a.proveEarlierHeads(); err != nil {
		return err
	}
	if newlyForked := a.keepHead(); newlyForked || p.IndexVersion != ledger.Index.Version || p.Checked > a.Receipts {
		a.startOver(a.Receipts)
	}
	for _, step := range []func() error{a.checkStrays, a.save, a.checkNew, a.takeTurns} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// keepHead moves on to this checkpoint if it is shown to extend the last.
func (a *routineAudit) keepHead() (newlyForked bool) {
	forked := a.Problems.has("fork", "rolled-back")
	newlyForked = forked && !a.p.Forked
	a.p.Forked = forked
	if !forked && !a.logDamaged() {
		a.p.Head = a.head
	}
	return newlyForked
}

// share returns the number of receipts in each turn of a round.
func (r *Routine) share(roundSize int64) int64 {
	turns := max(1, int64(r.Period/2/r.Interval))
	return max(r.LeastShare, (roundSize+turns-1)/turns)
}

// step returns how many receipts are read between two saves, out of so many.
func (r *Routine) step(receipts int64) int64 { return max(r.LeastShare, receipts/16) }

func (a *routineAudit) checkNew() error {
	p := a.p
	for step := a.routine.step(a.Receipts - p.Checked); p.Checked < a.Receipts; {
		before := min(p.Checked+step, a.Receipts)
		s, err := a.newStretch(p.Checked, before, newIndexCheck(p.Checked, before, maxSums))
		if err != nil {
			return err
		}
		s.lookup = newTermLookup(s.from)
		if err := a.checkStretch(s); err != nil {
			return err
		}
		s.index.report(&a.Problems)
		p.Checked = before
		if err := a.save(); err != nil {
			return err
		}
	}
	return nil
}

func (a *routineAudit) takeTurns() error {
	for p := a.p; p.Turns > 0; {
		if p.RoundSize == 0 {
			if err := a.openRound(); err != nil {
				return err
			}
		}
		share := a.routine.share(p.RoundSize)
		endOfTurn := min((p.Read/share+1)*share, p.RoundSize)
		if err := a.readOn(min(p.Read+a.routine.step(share), endOfTurn)); err != nil {
			return err
		}
		if p.Read == endOfTurn {
			p.Turns--
		}
		if p.Read == p.RoundSize {
			a.sums.report(&a.Problems)
			p.place, p.LastRoundSize = place{Rounds: p.Rounds + 1}, p.RoundSize
			p.RoundSize, a.sums = 0, nil
		}
		if err := a.save(); err != nil {
			return err
		}
	}
	return nil
}

func (a *routineAudit) openRound() error {
	// What was pruned before the round is no excuse in it.
	if err := a.followPrunings(nil); err != nil {
		return err
	}
	p := a.p
	p.RoundSize, a.sums = p.Checked, newIndexCheck(0, p.Checked, maxStoredSums)
	// However many turns were missed, one whole round makes up for them.
	share := a.routine.share(p.RoundSize)
	p.Turns = min(p.Turns, (p.RoundSize+share-1)/share)
	return nil
}

// readOn takes the round up to a position, and its scan of the index as far in proportion.
func (a *routineAudit) readOn(before int64) error {
	s, err := a.newStretch(a.p.Read, before, a.sums)
	if err != nil {
		return err
	}
	if err := a.checkStretch(s); err != nil {
		return err
	}
	a.p.Read = before
	return nil
}

// checkStretch reads receipts, and the index rows that are due with them.
func (a *routineAudit) checkStretch(s *stretch) error {
	if err := a.followPrunings(nil); err != nil {
		return err
	}
	if err := s.checkRows(); err != nil {
		return err
	}
	readIndex := func() error { return a.scanIndex(s.index, s.before == s.index.Before) }
	if s.lookup != nil {
		readIndex = func() error { return s.lookUpTerms(s.before) }
	}
	if err := readIndex(); err != nil {
		return err
	}
	if err := a.followPrunings(s); err != nil {
		return err
	}
	return a.explainWithheld(s)
}

// followPrunings notes the new records of pruning. The open round, and a stretch that has just
// been read, may have seen those receipts whole and their index rows gone.
func (a *routineAudit) followPrunings(s *stretch) (err error) {
	a.p.Noted, err = a.eachPruning(a.p.Noted, func(p pruning) error {
		if s != nil {
			s.excuse(p)
		}
		if a.sums != nil {
			a.sums.skip(p.pruned...)
		}
		return a.storePruning(p)
	})
	return err
}

func (a *routineAudit) explainWithheld(s *stretch) error {
	if s.hasUnexplained() {
		if err := s.readStoredPrunings(); err != nil {
			return err
		}
	}
	// The notes may be incomplete, so only the log can say that there is no record.
	if s.hasUnexplained() && !a.rereadPrunings {
		a.rereadPrunings = true
		_, err := a.eachPruning(0, func(p pruning) error {
			s.noteRecorded(p.pruned)
			return a.storePruning(p)
		})
		if err != nil {
			return err
		}
	}
	s.reportWithheld()
	return nil
}
