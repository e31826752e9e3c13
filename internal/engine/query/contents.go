package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// maxItems bounds the calls, the dependencies and the other items that are described.
const maxItems = 500

// maxDepth bounds the nesting of calls, since anyone's receipt can be shown.
const maxDepth = 8

// Contents are a receipt's items, sorted by what they are. Each has the Index that
// disclose and open take.
type Contents struct {
	// Calls are in order of start.
	Calls        []Call       `json:"calls"`
	Dependencies []Dependency `json:"dependencies"`
	Others       []Item       `json:"other_items"`
	// Items counts all of them. Withheld are pruned or not disclosed, and Omitted
	// are only left out here, for their number.
	Items    int `json:"items"`
	Withheld int `json:"withheld"`
	Omitted  int `json:"omitted"`
	// Coverage is "incomplete" if the run may have used data that is not listed,
	// and otherwise "complete". It is empty for other kinds.
	Coverage   string `json:"coverage,omitempty"`
	GapDetails []Gap  `json:"gap_details"`
}

// A Call is an agent, or a use of a model, a tool or a retriever.
type Call struct {
	Index int    `json:"index"`
	Type  string `json:"type"`
	// Name is empty if it is only committed to.
	Name   string `json:"name"`
	SpanID string `json:"span_id,omitempty"`
	// Depth counts the calls above it.
	Depth        int       `json:"depth"`
	Started      time.Time `json:"started,omitzero"`
	Ended        time.Time `json:"ended,omitzero"`
	Status       string    `json:"status,omitempty"`
	Version      string    `json:"version,omitempty"`
	Provider     string    `json:"provider,omitempty"`
	Effect       string    `json:"effect,omitempty"`
	InputTokens  int64     `json:"input_tokens,omitzero"`
	OutputTokens int64     `json:"output_tokens,omitzero"`
	// Committed is set if its input or output can be proved later.
	Committed bool `json:"committed"`
}

// A Dependency is an asset that one span used.
type Dependency struct {
	Index int `json:"index"`
	// URN is empty if no catalog confirmed the Name.
	URN            string   `json:"urn,omitempty"`
	Name           string   `json:"name"`
	Platform       string   `json:"platform,omitempty"`
	SpanID         string   `json:"span_id,omitempty"`
	State          string   `json:"state,omitempty"`
	Via            string   `json:"via,omitempty"`
	Role           string   `json:"role,omitempty"`
	Status         string   `json:"status,omitempty"`
	Columns        []string `json:"columns,omitempty"`
	ColumnCoverage string   `json:"column_coverage,omitempty"`
	// By is the span of the call that used it, and Access is set if that wrote to it.
	By, Access string `json:"-"`
}

// An Item is any other: an output, an evaluation, a finding, a step.
type Item struct {
	Index int    `json:"index"`
	Type  string `json:"type"`
	Name  string `json:"name,omitempty"`
	// Members are like those of a [Receipt]. Commitments are not among them.
	Members map[string]string `json:"members,omitempty"`
}

// A Gap is something that the receipt could not see.
type Gap struct {
	Code    string `json:"code"`
	Meaning string `json:"meaning,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}

// contentsOf describes up to limit items of each sort, from an index on.
func contentsOf(r *receipt.Receipt, from, limit int) Contents {
	header := r.Header()
	c := Contents{Calls: []Call{}, Dependencies: []Dependency{}, Others: []Item{}, GapDetails: []Gap{}, Items: header.Size, Withheld: header.Size - r.Shown()}
	for _, code := range header.Gaps {
		meaning, remedy := dbom.DescribeGap(code)
		c.GapDetails = append(c.GapDetails, Gap{code, meaning, remedy})
	}
	opaque := usage.Incomplete(r)
	parents := map[string]string{}
	for index, item := range r.Items() {
		if header.Kind != dbom.KindRun && len(c.Others) == limit {
			break
		}
		opaque = opaque || usage.Nameless(&item)
		switch item.Type {
		case dbom.TypeAgent, dbom.TypeModel, dbom.TypeTool, dbom.TypeRetrieval:
			parents[item.SpanID] = item.Parent
			if index >= from && len(c.Calls) < limit {
				c.Calls = append(c.Calls, callOf(index, &item))
			}
		case dbom.TypeDependency:
			if index >= from && len(c.Dependencies) < limit {
				c.Dependencies = append(c.Dependencies, Dependency{
					index, item.URN, cmp.Or(item.Table, item.Name, ShortName(item.URN)), item.Platform, item.SpanID,
					item.State, item.Via, item.Role, item.Status, item.Columns, item.ColumnCoverage, item.Parent, item.Access,
				})
			}
		default:
			if index >= from && len(c.Others) < limit {
				c.Others = append(c.Others, itemOf(index, &item))
			}
		}
	}
	for i := range c.Calls {
		call := &c.Calls[i]
		for span := parents[call.SpanID]; span != "" && call.Depth < maxDepth; span = parents[span] {
			if _, known := parents[span]; known {
				call.Depth++
			}
		}
	}
	for i := range c.Dependencies {
		// A tool can state a dependency on its own span, or have a query's span below it.
		if _, isCall := parents[c.Dependencies[i].SpanID]; isCall {
			c.Dependencies[i].By = c.Dependencies[i].SpanID
		}
	}
	c.Omitted = r.Shown() - len(c.Calls) - len(c.Dependencies) - len(c.Others)
	if header.Kind == dbom.KindRun {
		c.Coverage = "complete"
		if opaque {
			c.Coverage = "incomplete"
		}
	}
	return c
}

// A Tally counts the items that have one type, name and state.
type Tally struct {
	Type, Name, State string
	Count             int
}

// talliesOf returns nil for a run. The largest tally comes first.
func talliesOf(r *receipt.Receipt) (tallies []Tally) {
	if r.Header().Kind == dbom.KindRun {
		return nil
	}
	places := map[Tally]int{}
	for _, item := range r.Items() {
		key := Tally{Type: item.Type, Name: item.Name, State: cmp.Or(item.State, item.Status)}
		if _, known := places[key]; !known {
			places[key] = len(tallies)
			tallies = append(tallies, key)
		}
		tallies[places[key]].Count++
	}
	slices.SortStableFunc(tallies, func(a, b Tally) int { return b.Count - a.Count })
	return tallies[:min(len(tallies), DefaultLimit)]
}

func callOf(index int, item *dbom.Item) Call {
	return Call{
		Index: index, Type: item.Type, Name: item.Name, SpanID: item.SpanID, Started: item.Started, Ended: item.Ended, Status: item.Status,
		Version: item.Version, Provider: item.Provider, Effect: item.Effect, InputTokens: item.InputTokens, OutputTokens: item.OutputTokens,
		Committed: !item.Input.IsZero() || !item.Output.IsZero(),
	}
}

func itemOf(index int, item *dbom.Item) Item {
	members := readable(item.Extra)
	for name, value := range map[string]string{"state": item.State, "status": item.Status, "urn": item.URN, "score": item.Score, "label": item.Label} {
		if value != "" {
			if members == nil {
				members = map[string]string{}
			}
			members[name] = value
		}
	}
	return Item{index, item.Type, item.Name, members}
}

// An Influence is a page of what a run depended on.
type Influence struct {
	Receipt      string       `json:"receipt"`
	Verification Verification `json:"verification"`
	Dependencies []Dependency `json:"dependencies"`
	// Coverage and Withheld are as in [Contents].
	Coverage string `json:"coverage,omitempty"`
	Withheld int    `json:"withheld"`
	Gaps     []Gap  `json:"gaps"`
	Page
}

// Influence verifies a receipt, and returns a page of its dependencies.
func (s *Service) Influence(ctx context.Context, id string, paging Paging) (*Influence, error) {
	var from int64
	limit, err := paging.open(&from)
	if err != nil {
		return nil, err
	}
	record, err := s.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	verification, r, err := s.verify(ctx, record)
	if err != nil {
		return nil, err
	}
	found := &Influence{Receipt: record.ID, Verification: *verification, Dependencies: []Dependency{}, Coverage: "incomplete", Gaps: []Gap{}}
	if r == nil {
		return found, nil
	}
	c := contentsOf(r, int(from), limit+1)
	found.Dependencies, found.Coverage, found.Withheld, found.Gaps, found.ScanComplete = c.Dependencies, c.Coverage, c.Withheld, c.GapDetails, true
	if len(c.Dependencies) > limit {
		found.Dependencies = c.Dependencies[:limit]
		found.continueAt(int64(c.Dependencies[limit].Index))
	}
	return found, nil
}
