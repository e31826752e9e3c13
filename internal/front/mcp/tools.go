package mcp

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

func (s *Server) addTools() {
	add(s, "search_decisions", "Find receipts",
		"Finds receipts, the newest first, with the state of each run. All the arguments that are given must match.", s.search)
	add(s, "verify_decision_receipt", "Verify a receipt",
		"Checks a receipt now: its hashes and signatures, today's trust policy, and its place in the signed log. Valid does not mean that the decision still stands.", s.verify)
	add(s, "get_decision_influence", "See what a decision used",
		"Verifies a receipt and lists the assets and columns that its run used. If coverage is incomplete, it may have used others, and gaps say why.", s.influence)
	add(s, "get_decision_publication", "See a receipt in DataHub",
		"Asks DataHub whether it has the receipt's Document, and says what is still pending.", s.publication)
	add(s, "list_decision_findings", "See whether a decision stands",
		"Gives a run's state under the changes that have really happened, with the findings behind it, the worst first. It holds up to changes.seen_until.", s.findings)
	add(s, "get_invalidation_campaign", "Read a campaign",
		"Gives the stored assessment of one real change or recall: counts, writes that are still pending for DataHub or the webhook, and findings, the worst first.", s.campaign)
	add(s, "classify_decision_impact", "What if, for one decision",
		"Assesses one run against a change that has not happened. Nothing is stored or quarantined.", s.classify)
	add(s, "list_affected_decisions", "What if, for all decisions",
		"Lists the runs that a change which has not happened would affect. Nothing is stored or quarantined. Counts cover all runs, and are the same on every page.", s.affected)
	add(s, "preview_recall", "What rests on a bad cause",
		"Lists the runs that used an asset, model, prompt, tool, agent, document or decision within a window, and those that rest on them. Give exactly one cause. Nothing is stored or quarantined.", s.previewRecall)
}

func fromLedger(scope string) Evidence {
	return Evidence{Proof: query.VerifiedAtIngestion, Basis: stored, Scope: scope}
}

type searchAnswer struct {
	Evidence
	query.Receipts
}

func (s *Server) search(ctx context.Context, a searchArguments) (*searchAnswer, error) {
	q, err := a.search()
	if err != nil {
		return nil, err
	}
	found, err := s.service.Search(ctx, q)
	if err != nil {
		return nil, err
	}
	return &searchAnswer{fromLedger(wholeLedger), *found}, nil
}

type verifyAnswer struct {
	Evidence
	Receipt      string             `json:"receipt"`
	Verification query.Verification `json:"verification"`
}

func (s *Server) verify(ctx context.Context, a receiptArgument) (*verifyAnswer, error) {
	id, v, err := s.service.Verify(ctx, a.ReceiptID)
	if err != nil {
		return nil, err
	}
	return &verifyAnswer{Evidence{Proof: v.Proof, Basis: stored, Scope: oneReceipt}, id, *v}, nil
}

type influenceAnswer struct {
	Evidence
	query.Influence
}

func (s *Server) influence(ctx context.Context, a receiptPage) (*influenceAnswer, error) {
	found, err := s.service.Influence(ctx, a.ReceiptID, a.paging())
	if err != nil {
		return nil, err
	}
	return &influenceAnswer{Evidence{Proof: found.Verification.Proof, Basis: stored, Scope: oneReceipt}, *found}, nil
}

type publicationAnswer struct {
	Evidence
	Receipt     string            `json:"receipt"`
	Publication query.Publication `json:"publication"`
}

func (s *Server) publication(ctx context.Context, a receiptArgument) (*publicationAnswer, error) {
	id, publication, err := s.service.Publication(ctx, a.ReceiptID)
	return &publicationAnswer{fromLedger(oneReceipt), id, publication}, err
}

type findingsAnswer struct {
	Evidence
	query.Standing
}

func (s *Server) findings(ctx context.Context, a receiptPage) (*findingsAnswer, error) {
	found, err := s.service.FindingsAbout(ctx, a.ReceiptID, a.paging())
	if err != nil {
		return nil, err
	}
	return &findingsAnswer{fromLedger(oneReceipt), *found}, nil
}

type campaignAnswer struct {
	Evidence
	Campaign impact.Campaign  `json:"campaign"`
	Findings []impact.Finding `json:"findings"`
	query.Page
}

func (s *Server) campaign(ctx context.Context, a campaignPage) (*campaignAnswer, error) {
	c, err := s.service.Campaign(ctx, a.CampaignID)
	if err != nil {
		return nil, err
	}
	found, err := s.service.Findings(ctx, c.ID, query.FindingSearch{Paging: a.paging()})
	if err != nil {
		return nil, err
	}
	return &campaignAnswer{fromLedger(oneCampaign), *c, found.Findings, found.Page}, nil
}

// A whatIfAnswer shares no member for its results with the stored answers, so
// that neither can be read as the other.
type whatIfAnswer struct {
	Evidence
	Supposed        []materiality.Cause `json:"supposed_changes"`
	Recall          *statement.Recall   `json:"recall,omitzero"`
	Assessments     []assessment        `json:"assessments"`
	Counts          statement.Counts    `json:"counts"`
	WouldQuarantine int                 `json:"would_quarantine"`
	Since           time.Time           `json:"since,omitzero" jsonschema:"runs that started earlier were left out"`
	Gaps            []string            `json:"gaps,omitempty" jsonschema:"lineage could not be followed in full, so runs may be missing"`
	Warnings        []string            `json:"doubts,omitempty" jsonschema:"what the question names and the catalog lacks: check the spelling"`
	query.Page
}

type assessment struct {
	Receipt string `json:"receipt"`
	Agent   string `json:"agent"`
	materiality.Finding
	Meaning         string   `json:"meaning"`
	WouldQuarantine bool     `json:"would_quarantine"`
	Irreversible    []string `json:"irreversible,omitempty" jsonschema:"the irreversible tools that the run called"`
}

func supposed(scope string, w *query.WhatIf) *whatIfAnswer {
	answer := &whatIfAnswer{
		Evidence: Evidence{Proof: query.VerifiedAtIngestion, Basis: whatIf, Scope: scope},
		Recall:   w.Recall,
		Supposed: w.Changes, Counts: w.Counts, WouldQuarantine: w.Quarantined, Since: w.Since, Gaps: w.Gaps, Warnings: w.Warnings, Page: w.Page,
	}
	for _, f := range w.Findings {
		answer.Assessments = append(answer.Assessments, assessment{f.Receipt, f.Agent, f.Finding, f.Reason.Meaning(), f.Quarantined, f.Irreversible})
	}
	return answer
}

func (s *Server) classify(ctx context.Context, a receiptChange) (*whatIfAnswer, error) {
	q, err := a.whatIfRequest()
	if err != nil {
		return nil, err
	}
	w, err := s.service.WhatIfFor(ctx, a.ReceiptID, q)
	if err != nil {
		return nil, err
	}
	return supposed(oneReceipt, w), nil
}

func (s *Server) affected(ctx context.Context, a changePage) (*whatIfAnswer, error) {
	q, err := a.whatIfRequest()
	if err != nil {
		return nil, err
	}
	w, err := s.service.WhatIf(ctx, q, a.paging())
	if err != nil {
		return nil, err
	}
	return supposed(wholeLedger, w), nil
}

func (s *Server) previewRecall(ctx context.Context, a recallPage) (*whatIfAnswer, error) {
	q, err := a.request()
	if err != nil {
		return nil, err
	}
	w, err := s.service.DryRun(ctx, q, a.paging())
	if err != nil {
		return nil, err
	}
	return supposed(wholeLedger, w), nil
}
