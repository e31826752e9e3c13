// Package recompute runs the rules again for the campaigns of a whole log, and says where
// their findings differ. It needs neither the ledger nor its commitment key. The rules are
// those of packages materiality and linkage, which the engine runs too.
package recompute

import (
	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Log gathers what the receipts of a log say about each other.
type Log struct {
	policy *trust.Policy
	size   int64

	runs []loggedRun
	// indexes has each run's place in runs, by its id.
	indexes map[string]int
	// holders spares each run the parsing of its issuer's key.
	holders   map[string]*linkage.Holder
	campaigns []*campaign
	byID      map[string]*campaign

	// supersessions has the first approved one of each run.
	supersessions map[string]supersession
	// pruned has the receipts that a record of pruning names.
	pruned map[string]bool
}

// A loggedRun has its node once the runs have been read again.
type loggedRun struct {
	position int64
	holder   *linkage.Holder
	node     *linkage.Node
}

type supersession struct {
	linkage.Supersession
	position int64
}

// NewLog returns an empty log, whose signers a policy names.
func NewLog(policy *trust.Policy) *Log {
	return &Log{
		policy: policy, indexes: map[string]int{}, holders: map[string]*linkage.Holder{}, byID: map[string]*campaign{},
		supersessions: map[string]supersession{}, pruned: map[string]bool{},
	}
}

// Add takes the next receipt, which must be valid in its bundle: an outcome's approvals are
// not checked again. It reports whether this is a run that [Log.Recompute] must be given.
func (l *Log) Add(r *receipt.Receipt) bool {
	position := l.size
	l.size++
	switch r.Header().Kind {
	case dbom.KindCampaign:
		l.addPart(position, r)
	case dbom.KindOutcome:
		l.addOutcome(position, r)
	case dbom.KindRun:
		if _, repeated := l.indexes[r.ID()]; !repeated {
			l.indexes[r.ID()] = len(l.runs)
			l.runs = append(l.runs, loggedRun{position: position, holder: l.holderOf(r)})
			return true
		}
	}
	return false
}

func (l *Log) holderOf(r *receipt.Receipt) *linkage.Holder {
	issuer := r.Header().Issuer
	if l.holders[issuer] == nil {
		l.holders[issuer] = new(linkage.HolderOf(l.policy, r))
	}
	return l.holders[issuer]
}

func (l *Log) addPart(position int64, r *receipt.Receipt) {
	stated := statement.ReadCampaign(r.Header())
	c := l.byID[stated.ID]
	if c == nil {
		c = newCampaign()
		l.byID[stated.ID] = c
		l.campaigns = append(l.campaigns, c)
	}
	c.add(position, r, stated, l.holderOf(r).Name)
}

func (l *Log) addOutcome(position int64, r *receipt.Receipt) {
	for _, id := range statement.Pruned(r.Header(), r.Items()) {
		l.pruned[id] = true
	}
	o := statement.ReadOutcome(r.Header())
	if o.Step == nil || len(o.Approvals) == 0 || o.Malformed != nil {
		return
	}
	for _, id := range o.Supersedes {
		if _, known := l.supersessions[id]; !known {
			l.supersessions[id] = supersession{linkage.Supersession{Outcome: r.ID(), Answer: o.Answer}, position}
		}
	}
	for _, id := range o.Campaigns {
		// No one can have accepted a finding that was sealed after their outcome.
		if c := l.byID[id]; c != nil && o.Status == statement.StatusAccepted && c.findings[o.Accepts] != nil {
			c.acceptances[r.ID()] = &linkage.Release{Outcome: r.ID(), Run: o.Accepts, State: c.findings[o.Accepts].State}
		}
	}
}

// amendsOf needs the runs to have been read.
func (l *Log) amendsOf(id string) []string {
	if i, known := l.indexes[id]; known {
		return l.runs[i].node.Amends
	}
	return nil
}

// mayAmend reports whether a run has the right to replace all those that it names, in the
// ledger of the issuer with the name own.
func (l *Log) mayAmend(run *loggedRun, own string) bool {
	for _, id := range run.node.Amends {
		if i, known := l.indexes[id]; known && !run.holder.MayRevise(*l.runs[i].holder, own) {
			return false
		}
	}
	return true
}
