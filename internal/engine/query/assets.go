package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/nearest"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// ErrUnknownAsset is wrapped by the [InputError] about a name that means nothing.
var ErrUnknownAsset = errors.New("neither the catalog nor the ledger knows the asset")

// maxCandidates bounds the assets that an error lists.
const maxCandidates = 20

// A namedAsset is what a name turned out to mean.
type namedAsset struct {
	urn string
	// name is set if runs call it so and no catalog confirmed it.
	name    string
	isTable bool
}

// ResolveAsset returns the URN of the one asset that a name means: a URN, or a table
// as people name it, in any letter case. A table that only queries have named gets
// the URN that its platform would give it. It is an [InputError] if several assets
// fit, or none.
func (s *Service) ResolveAsset(ctx context.Context, name string) (string, error) {
	asset, err := s.resolveAsset(ctx, name)
	return asset.urn, err
}

// optionalAsset is ResolveAsset for a filter that may be left out.
func (s *Service) optionalAsset(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	return s.ResolveAsset(ctx, name)
}

func (s *Service) resolveAsset(ctx context.Context, name string) (namedAsset, error) {
	name = strings.TrimSpace(name)
	if name == "" {
		return namedAsset{}, BadInput("name an asset, such as commerce.orders")
	}
	if err := checkNames(name); err != nil {
		return namedAsset{}, err
	}
	if urn.Type(name) != "" {
		return s.resolveURN(ctx, name)
	}
	found, known, err := s.called(ctx, name)
	if err != nil {
		return namedAsset{}, err
	}
	return s.only(ctx, name, found, known)
}

// AssetsCalled returns the URNs of all that a name can mean, for someone to choose from.
func (s *Service) AssetsCalled(ctx context.Context, name string) (assets []string, err error) {
	found, _, err := s.called(ctx, strings.TrimSpace(name))
	for _, each := range found {
		assets = append(assets, each.urn)
	}
	return assets, err
}

// called returns the assets that have a name, and the URNs of all that are known.
func (s *Service) called(ctx context.Context, name string) (found []namedAsset, known []string, err error) {
	if known, err = s.knownAssets(ctx); err != nil {
		return nil, nil, err
	}
	table := unquoted.Replace(name)
	fitting, err := s.everSeen().Distinct(ctx, slices.DeleteFunc(slices.Clone(known), func(asset string) bool {
		return !endAlike(ShortName(asset), table) && !strings.EqualFold(ShortName(asset), name) && !strings.EqualFold(asset, name)
	}))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the catalog: %w; give the asset's exact URN", err)
	}
	for _, asset := range fitting {
		found = append(found, namedAsset{urn: asset})
	}
	found, err = s.addSpelled(ctx, found, table)
	return found, known, err
}

// unquoted takes SQL's quotes off the parts of a name.
var unquoted = strings.NewReplacer(`"`, "", "`", "", "[", "", "]", "")

// endAlike reports whether one dotted name is the end of the other, in any case.
func endAlike(a, b string) bool {
	a = "." + strings.ToLower(a)
	b = "." + strings.ToLower(b)
	return strings.HasSuffix(a, b) || strings.HasSuffix(b, a)
}

func (s *Service) resolveURN(ctx context.Context, asset string) (namedAsset, error) {
	_, malformed := urn.Parse(asset)
	if malformed == nil {
		known, err := s.knowsURN(ctx, asset)
		if known || err != nil {
			return namedAsset{urn: asset}, err
		}
	}
	known, err := s.knownAssets(ctx)
	if err != nil {
		return namedAsset{}, err
	}
	var found []namedAsset
	for _, each := range known {
		if strings.EqualFold(each, asset) {
			found = append(found, namedAsset{urn: each})
		}
	}
	if found == nil && malformed != nil {
		return namedAsset{}, BadInput("%w; a table's name, such as commerce.orders, will do too", malformed)
	}
	if dataset, ok := urn.ParseDataset(asset); ok && found == nil {
		spelled, err := s.addSpelled(ctx, nil, urn.Display(dataset.Name))
		if err != nil {
			return namedAsset{}, err
		}
		// The rules match a table that has no URN by its name alone.
		if i := slices.IndexFunc(spelled, func(each namedAsset) bool { return each.name != "" }); i >= 0 {
			return namedAsset{asset, spelled[i].name, spelled[i].isTable}, nil
		}
	}
	return s.only(ctx, asset, found, known)
}

// knowsURN reports whether a receipt, a change or the catalog names an asset just so.
func (s *Service) knowsURN(ctx context.Context, asset string) (bool, error) {
	places, _, err := s.Ledger.Page(ctx, ledger.Filter{Asset: asset, Limit: 1}, ledger.End, 1)
	if len(places) > 0 || err != nil {
		return true, err
	}
	if s.inCatalog(ctx, asset) {
		return true, nil
	}
	campaigns, err := impact.Campaigns(ctx, s.Ledger, impact.Selection{Asset: asset, Limit: 1})
	if len(campaigns) > 0 || err != nil {
		return true, err
	}
	sets, err := feed.LatestSets(ctx, s.Ledger, asset, 1)
	return len(sets) > 0, err
}

// everSeen returns the catalog, if there is one, with all the lineage that the ledger has kept.
func (s *Service) everSeen() *catalog.Catalog {
	return feed.History(s.Ledger, s.Catalog).Between(time.Time{}, time.Time{})
}

// inCatalog is also true during an outage, which whoever walks the lineage reports.
func (s *Service) inCatalog(ctx context.Context, asset string) bool {
	ever := s.everSeen()
	ctx, cancel := context.WithTimeout(ctx, CatalogTimeout)
	defer cancel()
	exists, err := ever.Exists(ctx, asset)
	if exists[asset] || err != nil {
		return true
	}
	// What was removed is still named by what was built from it.
	downstream, err := ever.Downstream(ctx, asset)
	return len(downstream) > 0 || err != nil
}

// knownAssets returns the sorted URNs of the catalog's datasets and of all that runs used.
func (s *Service) knownAssets(ctx context.Context) ([]string, error) {
	assets, err := s.Ledger.Names(ctx, ledger.Assets)
	if err != nil {
		return nil, err
	}
	datasets, err := s.everSeen().Datasets(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the catalog's tables: %w; give the asset's exact URN", err)
	}
	assets = append(assets, datasets...)
	slices.Sort(assets)
	return slices.Compact(assets), nil
}

// addSpelled adds what runs have called by a name, unless it may be one of found.
func (s *Service) addSpelled(ctx context.Context, found []namedAsset, name string) ([]namedAsset, error) {
	tables, err := s.Ledger.Names(ctx, ledger.Tables)
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(table string) bool { return !endAlike(table, name) })
	// The longest name says the most, and stands for its endings.
	slices.SortStableFunc(tables, func(a, b string) int { return len(b) - len(a) })
	for _, table := range tables {
		if slices.ContainsFunc(found, func(each namedAsset) bool { return endAlike(ShortName(each.urn), table) }) {
			continue
		}
		asset, err := s.latestCalled(ctx, table)
		if err != nil {
			return nil, err
		}
		if asset.urn != "" && !slices.Contains(found, asset) {
			found = append(found, asset)
		}
	}
	if found != nil {
		return found, nil
	}
	// A source that is no table, such as an index or a memory store, has only a key.
	keys, err := s.Ledger.Names(ctx, ledger.Unresolved)
	if slices.Contains(keys, usage.Key(urn.Encode(name))) {
		return s.unresolvedCalled(ctx, name)
	}
	return nil, err
}

// latestCalled returns what the latest run that spelled a table just so meant by it.
func (s *Service) latestCalled(ctx context.Context, table string) (namedAsset, error) {
	for record, err := range s.Ledger.Records(ctx, ledger.Filter{Table: table, Newest: true, Limit: DefaultLimit}) {
		if err != nil {
			return namedAsset{}, err
		}
		run, err := record.Parse()
		if err != nil {
			return namedAsset{}, err
		}
		for _, item := range run.Items() {
			if strings.EqualFold(item.Table, table) {
				return assetOf(&item), nil
			}
		}
	}
	return namedAsset{}, nil
}

// unresolvedCalled looks among the latest runs for a source with a name and no URN.
func (s *Service) unresolvedCalled(ctx context.Context, name string) ([]namedAsset, error) {
	seqs, err := s.Ledger.LatestUsers(ctx, nil, []string{usage.Key(urn.Encode(name))}, ledger.End.Seq, readBudget)
	if err != nil {
		return nil, err
	}
	records, err := s.Ledger.RunsAt(ctx, seqs)
	if err != nil {
		return nil, err
	}
	found := map[string]namedAsset{}
	for _, record := range records {
		run, err := record.Parse()
		if err != nil {
			return nil, err
		}
		for _, item := range run.Items() {
			if usage.NameKey(&item) != "" && endAlike(usage.Name(&item), name) {
				found[strings.ToLower(usage.Name(&item))] = assetOf(&item)
			}
		}
	}
	return slices.Collect(maps.Values(found)), nil
}

func assetOf(item *dbom.Item) namedAsset {
	if item.URN != "" {
		return namedAsset{urn: item.URN}
	}
	name := strings.ToLower(usage.Name(item))
	platform := urn.Encode(cmp.Or(catalog.PlatformOf(item.Platform), "unknown"))
	return namedAsset{urn.Dataset{Platform: platform, Name: urn.Encode(name), Environment: "PROD"}.String(), name, item.Table != ""}
}

// only returns the one asset that was found, or says why there is not one.
func (s *Service) only(ctx context.Context, name string, found []namedAsset, known []string) (namedAsset, error) {
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) > 1 {
		return namedAsset{}, ambiguous(name, found)
	}
	names, err := s.Ledger.Names(ctx, ledger.Tables)
	if err != nil {
		return namedAsset{}, err
	}
	for _, asset := range known {
		names = append(names, ShortName(asset))
	}
	hint := cmp.Or(nearest.Hint(ShortName(name), withoutEndings(names)), "; compile traces first, or name a catalog with --catalog")
	return namedAsset{}, BadInput("%w %.600q%s", ErrUnknownAsset, name, hint)
}

func ambiguous(name string, found []namedAsset) error {
	lines := make([]string, len(found))
	for i, each := range found {
		lines[i] = fmt.Sprintf("\n  %q", each.urn)
	}
	slices.Sort(lines)
	return BadInput("%.600q can mean %d assets; give more of its name, or its URN:%s", name, len(lines), strings.Join(lines[:min(len(lines), maxCandidates)], ""))
}

// withoutEndings leaves out each name that is only the end of another.
func withoutEndings(names []string) []string {
	endings := map[string]bool{}
	for _, name := range names {
		for _, ending, more := strings.Cut(strings.ToLower(name), "."); more; _, ending, more = strings.Cut(ending, ".") {
			endings[ending] = true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return endings[strings.ToLower(name)] })
}
