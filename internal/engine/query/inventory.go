package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Use is something that runs have used. A run that was amended counts once.
type Use struct {
	// Kind is agent, model, prompt, tool or asset.
	Kind string `json:"kind"`
	// Name is what recall and the filters take.
	Name string `json:"name"`
	// URN is set for an asset that a catalog confirmed or a run stated.
	URN  string `json:"urn,omitempty"`
	Runs int64  `json:"runs"`
	// OpaqueRuns counts the runs in which a tool did not show what it read.
	OpaqueRuns int64 `json:"opaque_runs,omitzero"`
	// First and Last are the starts of runs.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

var (
	useKinds = []string{"agent", "model", "prompt", "tool", "asset"}
	facets   = map[string]ledger.Facet{
		"agent": ledger.Agents, "model": ledger.Models, "prompt": ledger.Prompts, "tool": ledger.Tools, "asset": ledger.Assets,
	}
)

// Uses returns what runs have used, of one kind or of all. Within a kind the most
// used comes first, and among tools the most often opaque. It reads the whole index
// of each kind.
func (s *Service) Uses(ctx context.Context, kind string) ([]Use, error) {
	kinds := useKinds
	if kind != "" {
		kinds = []string{strings.TrimSuffix(strings.ToLower(kind), "s")}
	}
	all := []Use{}
	for _, each := range kinds {
		if _, known := facets[each]; !known {
			return nil, BadInput("%.40q is not a kind in the inventory; use agent, model, prompt, tool or asset", kind)
		}
		uses, err := s.usesOf(ctx, each)
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(uses, func(a, b Use) int {
			return cmp.Or(cmp.Compare(b.OpaqueRuns, a.OpaqueRuns), cmp.Compare(b.Runs, a.Runs))
		})
		all = append(all, uses...)
	}
	return all, nil
}

func (s *Service) usesOf(ctx context.Context, kind string) ([]Use, error) {
	counted, err := s.Ledger.Inventory(ctx, facets[kind])
	if err != nil {
		return nil, err
	}
	uses := make([]Use, len(counted))
	for i, each := range counted {
		uses[i] = useOf(kind, each)
	}
	switch kind {
	case "tool":
		return uses, s.countOpaque(ctx, uses)
	case "asset":
		for i := range uses {
			uses[i].URN, uses[i].Name = uses[i].Name, ShortName(uses[i].Name)
		}
		unconfirmed, err := s.unconfirmedUses(ctx)
		return append(uses, unconfirmed...), err
	}
	return uses, nil
}

func useOf(kind string, counted ledger.Use) Use {
	return Use{Kind: kind, Name: counted.Name, Runs: counted.Runs, First: counted.First, Last: counted.Last}
}

func (s *Service) countOpaque(ctx context.Context, tools []Use) error {
	opaque, err := s.Ledger.Inventory(ctx, ledger.OpaqueTools)
	runs := map[string]int64{}
	for _, each := range opaque {
		runs[each.Name] = each.Runs
	}
	for i := range tools {
		tools[i].OpaqueRuns = runs[tools[i].Name]
	}
	return err
}

// unconfirmedUses lists the sources that have no URN, under their longest names.
func (s *Service) unconfirmedUses(ctx context.Context) (uses []Use, err error) {
	unresolved, err := s.Ledger.Inventory(ctx, ledger.Unresolved)
	if len(unresolved) == 0 || err != nil {
		return nil, err
	}
	tables, err := s.Ledger.Inventory(ctx, ledger.Tables)
	if err != nil {
		return nil, err
	}
	byName := map[string]ledger.Use{}
	var names []string
	for _, table := range tables {
		byName[table.Name] = table
		names = append(names, table.Name)
	}
	spellings := map[string][]string{}
	for _, name := range withoutEndings(names) {
		key := usage.Key(urn.Encode(name))
		spellings[key] = append(spellings[key], name)
	}
	for _, source := range unresolved {
		names := spellings[source.Name]
		if len(names) > 1 {
			for _, name := range names {
				uses = append(uses, useOf("asset", byName[name]))
			}
			continue
		}
		source.Name = cmp.Or(cmp.Or(names...), urn.Display(source.Name))
		uses = append(uses, useOf("asset", source))
	}
	return uses, nil
}

// An Inventory is a page of what runs have used.
type Inventory struct {
	Uses []Use `json:"uses"`
	Page
}

// Inventory returns a page of [Service.Uses]. Its cost is that of them all.
func (s *Service) Inventory(ctx context.Context, kind string, paging Paging) (*Inventory, error) {
	var from int64
	limit, err := paging.open(&from)
	if err != nil || from < 0 {
		return nil, cmp.Or(err, errCursor)
	}
	uses, err := s.Uses(ctx, kind)
	if err != nil {
		return nil, err
	}
	rest := uses[min(from, int64(len(uses))):]
	found := &Inventory{rest[:min(len(rest), limit)], Page{ScanComplete: true}}
	if len(rest) > limit {
		found.continueAt(from + int64(limit))
	}
	return found, nil
}
