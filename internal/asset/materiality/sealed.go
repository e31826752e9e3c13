package materiality

import (
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// This file reads what a campaign has sealed back into the rules' own terms.

// CausesOf returns a campaign's changes.
func CausesOf(sealed []statement.Change) []Cause {
	causes := make([]Cause, len(sealed))
	for i, each := range sealed {
		causes[i] = Cause{Until: each.Until, Change: change.Change{
			Asset: each.Asset, Kind: change.Kind(each.Kind), Field: each.Field, RenamedTo: each.RenamedTo, OccurredAt: each.OccurredAt,
			Before: each.Before, After: each.After, Cause: each.Cause, Since: each.Since, OldType: each.OldType, NewType: each.NewType,
		}}
	}
	return causes
}

// FindingOf returns a finding's state, rule and evidence.
func FindingOf(sealed statement.Finding) Finding {
	return Finding{
		State: State(sealed.State), Reason: Reason(sealed.Reason), Change: change.Kind(sealed.Change),
		Field: sealed.Field, Item: sealed.Dependency, Used: sealed.Used, Path: sealed.Path, Gaps: sealed.Gaps,
		Chain: sealed.Chain, Links: statement.Convert[usage.Link](sealed.Links), Origin: Reason(sealed.Origin), Skipped: sealed.Skipped,
	}
}

// StatesOf returns the states with some names. It is never nil.
func StatesOf(names []string) []State { return append([]State{}, statement.Convert[State](names)...) }
