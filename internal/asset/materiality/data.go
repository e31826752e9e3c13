package materiality

import (
	"cmp"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/set"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// This file has the rules for a change to an asset.

const (
	viaResult  = "tool-result"
	roleTarget = "output-target"
)

func hiddenDependency(run *usage.Run) Finding {
	found := Because(HiddenDependency)
	found.Gaps = usage.HidingGaps(run.Gaps)
	if i := slices.IndexFunc(run.Items, func(item dbom.Item) bool { return usage.Nameless(&item) }); found.Gaps == nil && i >= 0 {
		found.Item = new(run.Indexes[i])
	}
	return found
}

func (s *Subject) worstUse(run *usage.Run) (worst Finding) {
	for i := range run.Items {
		item := &run.Items[i]
		if item.Type != dbom.TypeDependency {
			continue
		}
		for _, asset := range s.matches(item) {
			for j := range s.Changes {
				c := &s.Changes[j]
				reason := s.useRule(run, item, asset, c)
				if !reason.State().Outranks(worst.State) {
					continue
				}
				worst = Finding{State: reason.State(), Reason: reason, Change: c.Kind, Field: c.Field, Item: new(run.Indexes[i]), Used: cmp.Or(item.URN, usage.Name(item))}
				if asset != s.Asset {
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

// useRule is for a dependency on one of the subject's assets.
func (s *Subject) useRule(run *usage.Run, item *dbom.Item, asset string, c *Cause) Reason {
	started, ended := run.Started, run.Ended
	if s.FollowsLinks() {
		started, ended = run.TimesOf(item)
	}
	if asset != s.Asset {
		return s.upstreamRule(run, item, asset, c, started, ended)
	}
	if excuse := s.excuse(c, started, ended, time.Time{}); excuse != "" {
		return excuse
	}
	reason := s.directRule(run, item, c)
	if s.FollowsLinks() && reason.State() == Stale && c.unproven(ended) {
		return BeforeFailure
	}
	return reason
}

func (s *Subject) onlyWritten(item *dbom.Item) bool {
	return item.Role == roleTarget && (!s.FollowsLinks() || item.Access != dbom.AccessReadWrite)
}

// upstreamRule is for a dependency that is downstream of the change.
func (s *Subject) upstreamRule(run *usage.Run, item *dbom.Item, asset string, c *Cause, started, ended time.Time) Reason {
	var d statement.Descendant
	if s.Reach != nil {
		d = s.Reach.Downstream[asset]
	}
	excuse := s.excuse(c, started, ended, d.UnknownUntil)
	switch {
	case !Travels(c.Kind) || slices.ContainsFunc(d.Apart, func(p statement.Period) bool { return p.Holds(started, ended) }):
		return ""
	case excuse != "":
		return excuse
	case item.Via == viaResult:
		return OnlyShown
	case s.onlyWritten(item):
		return OnlyWritten
	case d.Narrowed && !slices.ContainsFunc(d.Columns, func(column string) bool { return s.mayUse(run, item, column) }):
		return ColumnsUnreached
	case !started.After(c.end()):
		return UpstreamChanged
	case !started.After(d.BadUntil):
		return NotRebuilt
	}
	return RebuildUnknown
}

// directRule is for a dependency on the changed asset. The first row that
// applies decides.
func (s *Subject) directRule(run *usage.Run, item *dbom.Item, c *Cause) Reason {
	unlisted := c.Field != "" && !s.uses(item, c.Field)
	complete := unlisted && s.rulesOut(item, c.Field)
	unused := complete || unlisted && s.neverNames(run, item, c.Field)
	needsRole := c.Kind == change.DefinitionChanged || c.Kind == change.FreshnessIncident
	// A dataset's definition is its SQL, which decides what every reader gets.
	redefined := s.FollowsLinks() && c.Kind == change.DefinitionChanged && urn.Type(s.Asset) == "dataset"
	switch {
	case item.Via == viaResult:
		return OnlyShown
	case s.onlyWritten(item) && !c.Kind.OfField() && c.Kind != change.AssetRemoved:
		return OnlyWritten
	case complete && mayBeMisread(run.Items, item, c):
		return ColumnsFromLater
	case unused && s.mayUseGenerated(run, item, c):
		return GeneratedColumn
	case unused:
		return FieldUnused
	case item.URN == "":
		return NameMatch
	case unlisted && isMention(run.Items, item):
		return OnlyNamed
	case unlisted:
		return ColumnsIncomplete
	case item.State != "observed":
		return NotObserved
	case s.onlyWritten(item):
		return TargetChanged
	case item.Status == dbom.StatusError:
		return QueryFailed
	case c.Kind == change.FieldAdded:
		return FieldIsNew
	case needsRole && (item.Role == "constraint" || item.Role == "policy"):
		return ConstraintChanged
	case needsRole && !redefined:
		return RoleUnproven
	case c.Field != "":
		return UsedFieldChanged
	}
	return UsedAssetChanged
}

// unknownOrigin looks for a table that the run read, and that may be built from the asset
// for all that the catalog says.
func (s *Subject) unknownOrigin(run *usage.Run) Finding {
	if s.Reach == nil && !s.Outage {
		return Finding{}
	}
	for i := range run.Items {
		item := &run.Items[i]
		if item.Type != dbom.TypeDependency || item.Via == viaResult || s.onlyWritten(item) || s.traced(item) {
			continue
		}
		if started, ended := run.TimesOf(item); s.excuseAll(started, ended, s.untracedUntil()) == "" {
			return Finding{State: Unknown, Reason: UnknownOrigin, Item: new(run.Indexes[i]), Used: cmp.Or(item.URN, item.Table)}
		}
	}
	return Finding{}
}

// traced reports whether a dependency is the asset, no table, or one of known origins.
func (s *Subject) traced(item *dbom.Item) bool {
	isTable := urn.Type(item.URN) == "dataset" || item.URN == "" && item.Table != ""
	if !isTable || slices.Contains(s.matches(item), s.Asset) {
		return true
	}
	if s.Outage {
		return false
	}
	untraced := func(dataset string) bool { return set.InSorted(s.Reach.Untraced, dataset) }
	if item.URN == "" {
		datasets := namedBy(item, s.catalogued())
		return !slices.ContainsFunc(datasets, untraced) && (datasets != nil || s.SourceTables().HasDependency(item))
	}
	// Until a table that is new to the ledger has been looked up, its schema shows that a catalog has it.
	return set.InSorted(s.Reach.Traced, item.URN) || !untraced(item.URN) && (item.Schema != "" && !s.Reach.NamesOnly || s.SourceTables().HasDependency(item))
}

// SourceTables returns the tables that are taken to be built from no other.
func (s *Subject) SourceTables() usage.SourceTables {
	if s.Reach == nil {
		return nil
	}
	return s.Reach.SourceTables
}

// isMention reports whether a dependency is a bare URN in a tool's arguments, in a
// run that shows in full how it queried that asset. Such a call is most often a
// look into the catalog, and says as little about columns as an opaque tool.
func isMention(all []dbom.Item, item *dbom.Item) bool {
	return item.Via == "tool-argument" && len(item.Columns) == 0 && slices.ContainsFunc(all, func(other dbom.Item) bool {
		return other.URN == item.URN && other.ColumnCoverage == "complete" && other.Role != roleTarget
	})
}

// mayBeMisread catches a run that was compiled once its column was gone from the
// catalog. A name in its SQL may then have been put down to another table.
func mayBeMisread(all []dbom.Item, item *dbom.Item, c *Cause) bool {
	gone := c.Kind == change.FieldRemoved || c.Kind == change.FieldRenamed
	if !gone || item.Schema == "" || c.Before == "" || item.Schema == c.Before || item.Via == "recorded" {
		return false
	}
	return slices.ContainsFunc(all, func(other dbom.Item) bool { return other.SpanID == item.SpanID && lists(&other, c.Field) })
}
