package materiality

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// Forever is later than any run.
var Forever = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// A Cause is a change with what is known of its end.
type Cause struct {
	change.Change
	// Until is when a passing cause ended, if it has.
	Until time.Time `json:"until,omitzero"`
}

// Material reports whether a kind of change can affect any decision.
func Material(kind change.Kind) bool {
	return kind != change.OwnerChanged && kind != change.DescriptionChanged
}

// lasts reports whether the change is a condition, which taints later runs too.
func (c *Cause) lasts() bool {
	switch c.Kind {
	case change.Deprecated, change.AssertionFailed, change.FreshnessIncident, change.DocumentSuperseded, change.RightsRevoked:
		return true
	}
	return c.Cause != ""
}

// horizon returns the latest start of a run that the change can affect.
func (c *Cause) horizon() time.Time {
	switch {
	case !c.Until.IsZero():
		return c.Until
	case c.lasts():
		return Forever
	}
	return c.OccurredAt
}

// excuse returns why the change cannot affect a run, whatever it used, or "".
func (c *Cause) excuse(run *dbom.Header) Reason {
	switch {
	case !Material(c.Kind):
		return NotMaterial
	// Rebuilding an asset without what was revoked does nothing for earlier runs.
	case !c.Until.IsZero() && (run.Started.After(c.Until) || run.Ended.Before(c.OccurredAt) && c.Kind != change.RightsRevoked):
		return CauseEnded
	case run.Started.After(c.horizon()):
		return RanAfterChange
	}
	return ""
}

// Travels reports whether a kind of change bears on what is built from the asset.
// A new field does not: if it reaches another schema, that is a change of its own.
func Travels(kind change.Kind) bool { return Material(kind) && kind != change.FieldAdded }

// A Subject is what runs are assessed against.
type Subject struct {
	asset   string
	changes []Cause
	sources map[string]string
	byName  map[string][]string
}

// NewSubject takes changes to one asset. Sources maps each entity downstream of
// it to the next one on a path back to it.
func NewSubject(asset string, changes []Cause, sources map[string]string) *Subject {
	s := &Subject{asset, changes, sources, map[string][]string{}}
	for _, entity := range s.Assets() {
		if dataset, ok := urn.ParseDataset(entity); ok {
			s.byName[usage.Key(dataset.Name)] = append(s.byName[usage.Key(dataset.Name)], entity)
		}
	}
	return s
}

// Assets returns the changed asset, then those downstream of it.
func (s *Subject) Assets() []string {
	return append([]string{s.asset}, slices.Sorted(maps.Keys(s.sources))...)
}

// Names returns each [NameKey] under which a dependency can match.
func (s *Subject) Names() []string { return slices.Sorted(maps.Keys(s.byName)) }

// Horizon returns the latest start of a run that can be affected.
func (s *Subject) Horizon() (latest time.Time) {
	for i := range s.changes {
		if horizon := s.changes[i].horizon(); horizon.After(latest) {
			latest = horizon
		}
	}
	return latest
}

// Reaches reports whether a run with this header can be affected.
func (s *Subject) Reaches(run *dbom.Header) bool {
	return slices.ContainsFunc(s.changes, func(c Cause) bool { return c.excuse(run) == "" })
}

// path leads from the changed asset to one downstream of it.
func (s *Subject) path(to string) []string {
	path := []string{to}
	for to != s.asset && len(path) <= len(s.sources) {
		to = s.sources[to]
		path = append(path, to)
	}
	slices.Reverse(path)
	return path
}

// matches returns the subject's assets that a dependency is, or may be.
func (s *Subject) matches(item *dbom.Item) (assets []string) {
	if item.URN != "" {
		if item.URN == s.asset || s.sources[item.URN] != "" {
			return []string{item.URN}
		}
		return nil
	}
	for _, entity := range s.byName[usage.NameKey(item)] {
		if dataset, _ := urn.ParseDataset(entity); sameEnding(urn.Encode(usage.Name(item)), dataset.Name) {
			assets = append(assets, entity)
		}
	}
	return assets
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
