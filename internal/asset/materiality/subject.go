package materiality

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// Terms are all that the rules go by, besides a run.
type Terms struct {
	// Rules is the version to apply.
	Rules int
	// Asset is the one that the Changes are to. It is empty if something else is recalled.
	Asset   string
	Changes []Cause
	Recall  *statement.Recall
	// Sources maps each entity downstream of the asset to the next one on a path back to it.
	Sources map[string]string
	// Reach is nil if lineage has no bearing or is turned off. Outage is set if the catalog gave no answer.
	Reach  *statement.Reach
	Outage bool
	// RebuiltAt, if set, is when a person said that the tables downstream were rebuilt.
	RebuiltAt time.Time
	// Key may be nil. Without it, no digest clears a run.
	Key *dbom.CommitmentKey
	// ColumnKeys, unless it is nil, stands in for the Key. It has the digests that a campaign
	// sealed, and every run is taken to have been made under the same key.
	ColumnKeys map[string]string
}

// A Subject is what runs are assessed against.
type Subject struct {
	Terms
	// byName has the asset and those downstream, and catalogued the datasets in the Reach,
	// which are many and seldom asked for.
	byName     map[string][]string
	catalogued func() map[string][]string
	// downstreamUntil is the latest time at which something downstream may still be bad.
	downstreamUntil time.Time
	model           ModelPattern
}

// NewSubject prepares terms for use.
func NewSubject(terms Terms) *Subject {
	s := &Subject{Terms: terms}
	s.byName = groupByName(s.Assets())
	if s.Recall != nil {
		s.model = NewModelPattern(s.Recall.Model)
	}
	if s.Reach == nil {
		return s
	}
	s.catalogued = sync.OnceValue(func() map[string][]string { return groupByName(slices.Concat(s.Reach.Traced, s.Reach.Untraced)) })
	for _, d := range s.Reach.Downstream {
		s.downstreamUntil = later(s.downstreamUntil, d.UnknownUntil)
	}
	return s
}

func groupByName(entities []string) map[string][]string {
	byName := map[string][]string{}
	for _, entity := range entities {
		if dataset, ok := urn.ParseDataset(entity); ok {
			byName[usage.Key(dataset.Name)] = append(byName[usage.Key(dataset.Name)], entity)
		}
	}
	return byName
}

// FollowsLinks reports whether the rules are of a version that knows links, the times of
// calls and the origins of tables.
func (s *Subject) FollowsLinks() bool { return s.Rules >= 2 }

// Assets returns the changed asset, then its siblings and those downstream of it.
func (s *Subject) Assets() []string {
	if s.Asset == "" {
		return nil
	}
	return slices.Concat([]string{s.Asset}, s.siblings(), slices.Sorted(maps.Keys(s.Sources)))
}

func (s *Subject) siblings() []string {
	if s.Reach == nil {
		return nil
	}
	return s.Reach.Siblings
}

// Names returns each [usage.NameKey] under which a dependency can match.
func (s *Subject) Names() []string { return slices.Sorted(maps.Keys(s.byName)) }

// Concerns reports whether a run used the cause, or something downstream, at about its time.
func (s *Subject) Concerns(run *usage.Run) bool {
	if run.Started.After(s.Horizon()) || s.FollowsLinks() && run.Ended.Before(s.Start()) {
		return false
	}
	for i := range run.Items {
		item := &run.Items[i]
		if s.Asset == "" && s.recalledUse(run, item) != "" || item.Type == dbom.TypeDependency && s.matches(item) != nil {
			return true
		}
	}
	return s.Asset == "" && s.recalledRun(run) != ""
}

// path leads from the changed asset to one downstream of it.
func (s *Subject) path(to string) []string {
	path := []string{to}
	for to != s.Asset && len(path) <= len(s.Sources) {
		to = s.Sources[to]
		path = append(path, to)
	}
	slices.Reverse(path)
	return path
}

// matches returns the subject's assets that a dependency is, or may be.
func (s *Subject) matches(item *dbom.Item) []string {
	switch {
	case item.URN == "":
		datasets := namedBy(item, s.byName)
		for i, dataset := range datasets {
			if slices.Contains(s.siblings(), dataset) {
				datasets[i] = s.Asset
			}
		}
		return datasets
	case slices.Contains(s.siblings(), item.URN):
		return []string{s.Asset}
	case item.URN == s.Asset || s.Sources[item.URN] != "":
		return []string{item.URN}
	}
	return nil
}

// namedBy returns the datasets that a dependency with no URN may be.
func namedBy(item *dbom.Item, byName map[string][]string) (datasets []string) {
	for _, entity := range byName[usage.NameKey(item)] {
		if dataset, _ := urn.ParseDataset(entity); sameEnding(urn.Encode(usage.Name(item)), dataset.Name) {
			datasets = append(datasets, entity)
		}
	}
	return datasets
}

// sameEnding compares the parts that two dotted names both have, from the right.
func sameEnding(a, b string) bool {
	as := strings.Split(a, ".")
	bs := strings.Split(b, ".")
	for i := 1; i <= min(len(as), len(bs)); i++ {
		// database..table leaves the schema open.
		if part := as[len(as)-i]; part != "" && !strings.EqualFold(part, bs[len(bs)-i]) {
			return false
		}
	}
	return true
}
