package sdk

import (
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/trace/fingerprint"
)

// standing has the receipts of one trace.
type standing struct {
	receipts []sealedRun
	// index keeps each of a trace's many runs from being compared with them all. It
	// covers the first indexed receipts, so a trace with one run needs none.
	index   fingerprint.Index
	indexed int
}

type sealedRun struct {
	id          string
	fingerprint []byte
	amended     bool
}

// follow reports whether a run has a receipt, or else which ones it restates.
func (s *standing) follow(run *compiler.Run) (known bool, amends []int, err error) {
	for ; s.indexed < len(s.receipts); s.indexed++ {
		s.index.Add(s.indexed, s.receipts[s.indexed].fingerprint)
	}
	var related []int
	var fingerprints [][]byte
	for _, i := range s.index.Sharing(run.Fingerprint()) {
		if !s.receipts[i].amended {
			related = append(related, i)
			fingerprints = append(fingerprints, s.receipts[i].fingerprint)
		}
	}
	same, restated, err := run.Follow(fingerprints)
	for _, i := range restated {
		amends = append(amends, related[i])
	}
	return same >= 0, amends, err
}

func (s *standing) add(id string, run *compiler.Run, amends []int) {
	for _, i := range amends {
		s.receipts[i] = sealedRun{amended: true}
	}
	s.receipts = append(s.receipts, sealedRun{id: id, fingerprint: run.Fingerprint()})
}
