package query

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// An Approval is one that an outcome cites, with the name of whoever gave it.
type Approval struct {
	statement.Approval
	By string
}

// Approvals returns those that the outcome with an id was made under, as far as the ledger has them.
func (s *Service) Approvals(ctx context.Context, outcome string) (approvals []Approval, err error) {
	record, err := s.Ledger.Find(ctx, outcome)
	if err != nil {
		return nil, err
	}
	r, err := record.Parse()
	if err != nil {
		return nil, err
	}
	ids := statement.ReadOutcome(r.Header()).Approvals
	records, err := s.Ledger.Get(ctx, ids...)
	if err != nil {
		return nil, err
	}
	policy, err := s.Files.ReadPolicy()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if records[id] == nil {
			continue
		}
		r, err := records[id].Parse()
		if err != nil {
			return nil, err
		}
		name := "a key that the policy no longer has"
		key, _ := trust.ParseKey(r.Header().Issuer) // Parsing the receipt has checked it.
		if signer := policy.Signer(key); signer != nil {
			name = signer.Name
		}
		stated := statement.ReadApproval(r.Header())
		approvals = append(approvals, Approval{stated, stated.By(name)})
	}
	return approvals, nil
}
