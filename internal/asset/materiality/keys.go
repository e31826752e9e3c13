package materiality

import (
	"encoding/hex"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// This file has all that the rules ask of the commitment key.

// KeyID tells commitment keys apart, and gives nothing of them away.
func KeyID(key *dbom.CommitmentKey) string {
	tag := key.Tag("key id", "")
	return hex.EncodeToString(tag[:8])
}

// ColumnKeysUnder returns the digest of each column that the rules can look for in a query.
// With them as [Terms.ColumnKeys], the rules need no key.
func (s *Subject) ColumnKeysUnder(key *dbom.CommitmentKey) map[string]string {
	if !s.FollowsLinks() {
		return nil
	}
	digests := map[string]string{}
	add := func(fields ...string) {
		for _, field := range fields {
			if name := usage.ColumnName(field); field != "" && digests[name] == "" {
				digests[name] = key.Column(name)
			}
		}
	}
	for i := range s.Changes {
		add(s.Changes[i].Field)
	}
	if s.Reach != nil {
		for _, d := range s.Reach.Downstream {
			add(d.Columns...)
		}
		for _, columns := range s.Reach.Generated {
			add(columns...)
		}
	}
	return digests
}

// neverNames reports whether the digests of a query's identifiers prove that a field is not among them.
func (s *Subject) neverNames(run *usage.Run, item *dbom.Item, field string) bool {
	if !s.FollowsLinks() || item.KeyCoverage != "complete" {
		return false
	}
	name := usage.ColumnName(field)
	if s.ColumnKeys != nil {
		return s.ColumnKeys[name] != "" && !slices.Contains(item.Keys, s.ColumnKeys[name])
	}
	return !slices.Contains(item.Keys, s.Key.Column(name)) && run.KeyedBy(s.Key)
}

// underOtherKey reports whether a run's digests cannot be compared with those of a recall.
func (s *Subject) underOtherKey(run *usage.Run) bool {
	return s.Recall != nil && s.Recall.Key != "" && s.ColumnKeys == nil && (s.Recall.Key != KeyID(s.Key) || !run.KeyedBy(s.Key))
}
