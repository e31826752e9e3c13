package verify

import (
	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// maxNotices bounds the memory that a bundle can claim.
const maxNotices = 200_000

// A Notice is what one valid receipt says about another, which may be intact
// and yet no longer stand.
type Notice struct {
	// Code is "amended", "flagged", "superseded" or "accepted".
	Code string
	// By is the id of the receipt that says so.
	By string
	// State is the state that a campaign's finding gives, such as "stale".
	State string
}

// notices yields the ids of the receipts that r bears on, and how.
func notices(r *receipt.Receipt, yield func(id string, notice Notice)) {
	switch h := r.Header(); h.Kind {
	case dbom.KindRun:
		for _, id := range h.Amends {
			yield(id, Notice{Code: "amended", By: r.ID()})
		}
	case dbom.KindOutcome:
		outcome := statement.ReadOutcome(h)
		for _, id := range outcome.Supersedes {
			yield(id, Notice{Code: "superseded", By: r.ID()})
		}
		if outcome.Accepts != "" {
			yield(outcome.Accepts, Notice{Code: "accepted", By: r.ID()})
		}
	case dbom.KindCampaign:
		for _, item := range r.Items() {
			if f, ok := statement.ReadFinding(item); ok && f.State != "unaffected" {
				yield(f.Receipt, Notice{Code: "flagged", By: r.ID(), State: item.State})
			}
		}
	}
}
