package materiality

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Finding is a state with its rule and its evidence.
type Finding struct {
	State  State  `json:"state"`
	Reason Reason `json:"reason"`
	// Change and Field say which of the subject's changes decided.
	Change change.Kind `json:"change,omitempty"`
	Field  string      `json:"field,omitempty"`
	// Item is the index of the dependency that decided, and Used its URN or name.
	Item *int   `json:"item,omitzero"`
	Used string `json:"used,omitempty"`
	// Path is the lineage from the changed asset to the one that was used.
	Path []string `json:"path,omitempty"`
	// Gaps are those of the run that can hide a dependency.
	Gaps []string `json:"gaps,omitempty"`
}

// Because returns a finding that needs no evidence.
func Because(reason Reason) Finding { return Finding{State: reason.State(), Reason: reason} }

// Quarantines reports whether the finding quarantines a run, where those states do.
func (f *Finding) Quarantines(states []State) bool {
	return f.Reason != OnlyShown && slices.Contains(states, f.State)
}

// A dependency is an item with its index.
type dependency struct {
	dbom.Item
	index int
}

func blindSpot(run *receipt.Receipt, dependencies []dependency) Finding {
	header := run.Header()
	if run.Shown() < header.Size {
		return Because(ItemsWithheld)
	}
	found := Because(HiddenDependency)
	found.Gaps = usage.HidingGaps(header.Gaps)
	if found.Gaps != nil {
		return found
	}
	for i := range dependencies {
		if usage.Nameless(&dependencies[i].Item) {
			found.Item = new(dependencies[i].index)
			return found
		}
	}
	return Finding{}
}

// Assess returns the worst that any of the subject's changes means for a run.
// Started takes the place of the start that the run claims. Replaced says that a
// later receipt amends or supersedes it.
func (s *Subject) Assess(run *receipt.Receipt, started time.Time, replaced bool) Finding {
	if replaced {
		return Because(Replaced)
	}
	header := run.Header()
	header.Started = started
	var worst Finding
	var reaching []*Cause
	for i := range s.changes {
		c := &s.changes[i]
		if excuse := c.excuse(&header); excuse == "" {
			reaching = append(reaching, c)
		} else if worst.Reason == "" {
			worst = Finding{State: Unaffected, Reason: excuse, Change: c.Kind, Field: c.Field}
		}
	}
	var dependencies []dependency
	if reaching != nil {
		for index, item := range run.Items() {
			if item.Type == dbom.TypeDependency {
				dependencies = append(dependencies, dependency{item, index})
			}
		}
		worst = s.worstUse(dependencies, reaching)
	}
	// One match proves that a run was affected, and only a whole view that it was not.
	if !worst.State.Affected() && (reaching != nil || run.Shown() < header.Size) {
		if blind := blindSpot(run, dependencies); blind.Reason != "" {
			return blind
		}
	}
	return worst
}

func (s *Subject) worstUse(dependencies []dependency, changes []*Cause) (worst Finding) {
	for i := range dependencies {
		item, index := &dependencies[i].Item, dependencies[i].index
		for _, asset := range s.matches(item) {
			for _, c := range changes {
				reason := upstreamRule(item, c)
				if asset == s.asset {
					reason = directRule(dependencies, item, c)
				}
				if !reason.State().Outranks(worst.State) {
					continue
				}
				worst = Finding{State: reason.State(), Reason: reason, Change: c.Kind, Field: c.Field, Item: new(index), Used: cmp.Or(item.URN, usage.Name(item))}
				if asset != s.asset {
					worst.Path = s.path(asset)
				}
			}
		}
	}
	if worst.Reason == "" {
		return Because(NotADependency)
	}
	return worst
}

const (
	viaResult  = "tool-result"
	roleTarget = "output-target"
)

// upstreamRule is for a dependency that is downstream of the change.
func upstreamRule(item *dbom.Item, c *Cause) Reason {
	switch {
	case !Travels(c.Kind):
		return ""
	case item.Via == viaResult:
		return OnlyShown
	case item.Role == roleTarget:
		return OnlyWritten
	}
	return UpstreamChanged
}

// directRule is for a dependency on the changed asset. The first row that
// applies decides.
func directRule(all []dependency, item *dbom.Item, c *Cause) Reason {
	unlisted := c.Field != "" && !lists(item, c.Field)
	complete := item.ColumnCoverage == "complete"
	needsRole := c.Kind == change.DefinitionChanged || c.Kind == change.FreshnessIncident
	switch {
	case item.Via == viaResult:
		return OnlyShown
	case item.Role == roleTarget && !c.Kind.OfField() && c.Kind != change.AssetRemoved:
		return OnlyWritten
	case unlisted && complete && mayBeMisread(all, item, c):
		return ColumnsFromLater
	case unlisted && complete:
		return FieldUnused
	case item.URN == "":
		return NameMatch
	case unlisted && isMention(all, item):
		return OnlyNamed
	case unlisted:
		return ColumnsIncomplete
	case item.State != "observed":
		return NotObserved
	case item.Role == roleTarget:
		return TargetChanged
	case item.Status == dbom.StatusError:
		return QueryFailed
	case c.Kind == change.FieldAdded:
		return FieldIsNew
	case needsRole && (item.Role == "constraint" || item.Role == "policy"):
		return ConstraintChanged
	case needsRole:
		return RoleUnproven
	case c.Field != "":
		return UsedFieldChanged
	}
	return UsedAssetChanged
}

// lists reports whether a dependency has the field among its columns, or a part
// of it, or something that it is a part of.
func lists(item *dbom.Item, field string) bool {
	return slices.ContainsFunc(item.Columns, func(column string) bool { return within(field, column) || within(column, field) })
}

func within(path, parent string) bool {
	return strings.EqualFold(path, parent) || len(path) > len(parent) && path[len(parent)] == '.' && strings.EqualFold(path[:len(parent)], parent)
}

// isMention reports whether a dependency is a bare URN in a tool's arguments, in a
// run that shows in full how it queried that asset. Such a call is most often a
// look into the catalog, and says as little about columns as an opaque tool.
func isMention(all []dependency, item *dbom.Item) bool {
	return item.Via == "tool-argument" && len(item.Columns) == 0 && slices.ContainsFunc(all, func(other dependency) bool {
		return other.URN == item.URN && other.ColumnCoverage == "complete" && other.Role != roleTarget
	})
}

// mayBeMisread catches a run that was compiled once its column was gone from the
// catalog. A name in its SQL may then have been put down to another table.
func mayBeMisread(all []dependency, item *dbom.Item, c *Cause) bool {
	gone := c.Kind == change.FieldRemoved || c.Kind == change.FieldRenamed
	if !gone || item.Schema == "" || c.Before == "" || item.Schema == c.Before || item.Via == "recorded" {
		return false
	}
	return slices.ContainsFunc(all, func(other dependency) bool { return other.SpanID == item.SpanID && lists(&other.Item, c.Field) })
}
