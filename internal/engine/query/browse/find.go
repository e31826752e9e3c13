package browse

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// What some text can be for a receipt.
const (
	ByRef          = "ref"
	ByTrace        = "trace"
	ByConversation = "conversation"
	ByDocument     = "document"
	ByColumn       = "column"
	ByLabel        = "label"
	ByID           = "id"
)

// maxKeyed bounds the receipts that one key gives.
const maxKeyed = 10_000

// A keyed is the receipts that some text is a key of, the newest first.
type keyed struct {
	by        string
	positions []int64
	more      bool
}

// spellings returns the forms of a key that are tried. Receipts hold its digest, so it
// cannot be compared in any other way.
func spellings(text string) (forms []string) {
	for _, form := range []string{text, strings.ToLower(text), strings.ToUpper(text)} {
		if !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
	}
	return forms
}

// IDDigits returns the digits of text that is meant as an id, or "". A short number is far
// more often an order's, and starts some id in any large ledger.
func IDDigits(text string) string {
	digits, _ := hashid.Parse(text, "")
	if len(digits) < 8 && !strings.Contains(text, "sha256:") && (len(digits) < 6 || strings.Trim(digits, "0123456789") == "") {
		return ""
	}
	if prefix := strings.TrimSuffix(strings.ToLower(text), digits); prefix != "" && !strings.HasSuffix(prefix, "sha256:") {
		return ""
	}
	return digits
}

type keyFilter struct {
	by     string
	filter ledger.Filter
}

func (s *Service) keyFilters(text string) (filters []keyFilter) {
	if key, err := s.query.Files.ReadCommitmentKey(); err == nil {
		for _, form := range spellings(text) {
			filters = append(filters, keyFilter{ByRef, ledger.Filter{Ref: key.Ref(form)}},
				keyFilter{ByConversation, ledger.Filter{Conversation: key.Conversation(form)}}, keyFilter{ByDocument, ledger.Filter{Document: key.Document(form)}})
		}
		// A query that no catalog resolved has only digests of its columns.
		if column := usage.ColumnName(text); len(column) == len(text) && !s.census.hasColumn(column) {
			filters = append(filters, keyFilter{ByColumn, ledger.Filter{Column: column, ColumnKey: key.Column(column)}})
		}
	}
	if trace, err := status.ParseTraceID(text); err == nil {
		filters = append(filters, keyFilter{ByTrace, ledger.Filter{Trace: &trace}})
	}
	if digits := IDDigits(text); digits != "" {
		filters = append(filters, keyFilter{ByID, ledger.Filter{Digits: digits}})
	}
	return filters
}

func (c *census) hasColumn(column string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.ContainsFunc(c.profiles.names, func(n Name) bool { return n.Kind == Column && n.Name == column })
}

// lookUp asks the ledger's index, which has all receipts however old.
func (s *Service) lookUp(ctx context.Context, text string) (found []keyed, err error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, nil
	}
	for _, each := range s.keyFilters(text) {
		each.filter.Limit = maxKeyed + 1
		places, _, err := s.query.Ledger.Page(ctx, each.filter, ledger.End, 2*maxKeyed)
		if err != nil {
			return nil, err
		}
		if len(places) == 0 {
			continue
		}
		k := keyed{by: each.by, more: len(places) > maxKeyed}
		for _, place := range places[:min(len(places), maxKeyed)] {
			k.positions = append(k.positions, place.Seq)
		}
		found = append(found, k)
	}
	return found, nil
}

// Found is all that some text can mean.
type Found struct {
	// Matches come in the order in which people are likely to mean them.
	Matches []Match
	// Unsealed is set if the text names spans that have no receipt, or more to come.
	Unsealed *status.Answer
	// Names and Campaigns are the first few, of so many in all.
	Names                    []Use
	Campaigns                []impact.Campaign
	NameCount, CampaignCount int
	// Counting is set if the campaigns are still being read.
	Counting bool
}

// A Match is the first few receipts that match in one way.
type Match struct {
	By    string
	Rows  []Row
	Total int
	// More is set if there are more than Total.
	More bool
}

const shownMatches, shownNames = 6, 12

// Find looks for a ref, a trace, a conversation, a document, an id, and a part of a label,
// a name or a campaign's cause.
func (s *Service) Find(ctx context.Context, text string) (*Found, error) {
	text = strings.TrimSpace(text)
	found := new(Found)
	if text == "" {
		return found, nil
	}
	for _, find := range []func(context.Context, string, *Found) error{s.findReceipts, s.findUnsealed, s.findNames, s.findCampaigns} {
		if err := find(ctx, text, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (s *Service) findReceipts(ctx context.Context, text string, found *Found) error {
	keys, err := s.lookUp(ctx, text)
	if err != nil {
		return err
	}
	for _, k := range keys {
		rows, err := s.Rows(ctx, k.positions[:min(len(k.positions), shownMatches)])
		if err != nil {
			return err
		}
		found.Matches = append(found.Matches, Match{k.by, rows, len(k.positions), k.more})
	}
	labelled, err := s.Receipts(ctx, Filter{Kind: Decision, Label: text}, Paging{Limit: shownMatches})
	if err != nil {
		return err
	}
	if labelled.Total > 0 {
		found.Matches = append(found.Matches, Match{By: ByLabel, Rows: labelled.Rows, Total: labelled.Total})
	}
	likeliest := []string{ByRef, ByTrace, ByConversation, ByLabel, ByDocument, ByColumn, ByID}
	slices.SortStableFunc(found.Matches, func(a, b Match) int { return slices.Index(likeliest, a.By) - slices.Index(likeliest, b.By) })
	return nil
}

func (s *Service) findUnsealed(ctx context.Context, text string, found *Found) error {
	questions := []status.Query{{Trace: text}}
	if s.query.LabelKey() != nil {
		for _, form := range spellings(text) {
			questions = append(questions, status.Query{Ref: form})
		}
	}
	for _, question := range questions {
		answer, err := s.query.Status(ctx, question)
		if errors.As(err, new(status.QueryError)) {
			continue
		}
		if err != nil {
			return err
		}
		if answer.MorePending || answer.Status != status.Sealed && answer.Status != status.NotFound {
			found.Unsealed = answer
			return nil
		}
	}
	return nil
}

func (s *Service) findNames(ctx context.Context, text string, found *Found) error {
	totals, err := s.Totals(ctx, Filter{Kind: Decision})
	if err != nil {
		return err
	}
	part := fold(text)
	for _, use := range totals.Uses {
		name := fold(use.Short())
		qualified := use.Kind == Column && strings.Contains(part, ".") && strings.HasSuffix(fold(query.ShortName(use.Asset))+"."+name, part)
		if use.searchable() && (holds(name, part) || qualified || strings.EqualFold(use.Name.Name, text)) {
			found.Names = append(found.Names, use)
		}
	}
	// A whole name goes before a busier one that only has the text in it.
	partial := func(use Use) int { return int(flag(!strings.HasSuffix("."+fold(use.Short()), "."+part))) }
	slices.SortStableFunc(found.Names, func(a, b Use) int { return partial(a) - partial(b) })
	found.NameCount = len(found.Names)
	found.Names = found.Names[:min(len(found.Names), shownNames)]
	return nil
}

func (s *Service) findCampaigns(ctx context.Context, text string, found *Found) error {
	page, err := s.Campaigns(ctx, CampaignFilter{Text: text}, Paging{Limit: shownMatches}, Patience/2)
	if err != nil {
		return err
	}
	found.Campaigns, found.CampaignCount, found.Counting = page.Campaigns, page.Total, page.Counting
	return nil
}
