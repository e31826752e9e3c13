package ingest

import (
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/trace/fingerprint"
)

// earlierRuns are the standing receipts of a trace.
type earlierRuns struct {
	sealed []ledger.SealedRun
	// index keeps each of a trace's many runs from being compared with them all.
	index   fingerprint.Index
	indexed bool
	// imported receipts have no fingerprint, and are known by their span alone.
	imported map[[8]byte]string
	// outdated are to be restated even by a run that has no new span.
	outdated map[string]bool
}

func newEarlierRuns(sealed []ledger.SealedRun) *earlierRuns {
	e := &earlierRuns{sealed: sealed}
	for i, run := range sealed {
		if run.Fingerprint != nil {
			e.index.Add(i, run.Fingerprint)
			e.indexed = true
			continue
		}
		if e.imported == nil {
			e.imported = map[[8]byte]string{}
		}
		e.imported[run.SpanID] = run.ID
	}
	return e
}

// follow returns the id of the receipt that a run already has, or else the ids of
// those that it restates.
func (e *earlierRuns) follow(run *compiler.Run) (known string, amends []string, err error) {
	if !e.indexed {
		return e.imported[run.SpanID()], nil, nil
	}
	var ids []string
	var fingerprints [][]byte
	for _, i := range e.index.Sharing(run.Fingerprint()) {
		if e.outdated[e.sealed[i].ID] && run.Restates(e.sealed[i].Fingerprint) {
			amends = append(amends, e.sealed[i].ID)
			continue
		}
		ids = append(ids, e.sealed[i].ID)
		fingerprints = append(fingerprints, e.sealed[i].Fingerprint)
	}
	same, restated, err := run.Follow(fingerprints)
	switch {
	case err != nil:
		return "", nil, err
	case same >= 0:
		return ids[same], nil, nil
	}
	for _, i := range restated {
		amends = append(amends, ids[i])
	}
	return e.imported[run.SpanID()], amends, nil
}

// standsFor reports whether the receipt that a run would amend is provisional, and
// has at least half of the run.
func (e *earlierRuns) standsFor(run *compiler.Run, amends []string) bool {
	if len(amends) != 1 {
		return false
	}
	for _, i := range e.index.Sharing(run.Fingerprint()) {
		if sealed := e.sealed[i]; sealed.ID == amends[0] {
			return fingerprint.IsProvisional(sealed.Fingerprint) && len(run.Fingerprint()) < 2*len(sealed.Fingerprint)
		}
	}
	return false
}
