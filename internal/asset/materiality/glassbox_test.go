package materiality_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	m "github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

type glassBoxEvent struct {
	Entity     string    `json:"entity_urn"`
	Field      string    `json:"schema_field_urn"`
	Kind       string    `json:"kind"`
	State      string    `json:"state"`
	Role       string    `json:"role"`
	ObservedAt time.Time `json:"observed_at"`
	OccurredAt time.Time `json:"occurred_at"`
}

func (e glassBoxEvent) column() string {
	if e.Field == "" {
		return ""
	}
	return rt.Must(urn.Parse(e.Field)).Parts[1]
}

func TestGlassBoxCases(t *testing.T) {
	var fixtures struct {
		Cases []struct {
			ID         string        `json:"case_id"`
			Dependency glassBoxEvent `json:"dependency"`
			Change     glassBoxEvent `json:"change"`
			Lineage    struct {
				Coverage string `json:"coverage"`
				Wildcard bool   `json:"wildcard_query"`
			} `json:"lineage"`
		} `json:"cases"`
	}
	data := rt.Must(os.ReadFile(filepath.Join(testenv.Shared(t, "glassbox"), "ablation-fixtures.v1.json")))
	if err := json.Unmarshal(data, &fixtures); err != nil {
		t.Fatal(err)
	}
	kinds := map[string]change.Kind{
		"SCHEMA_FIELD_TYPE_CHANGED": change.FieldRetyped, "SCHEMA_FIELD_ADDED": change.FieldAdded,
		"GLOSSARY_DEFINITION_CHANGED": change.DefinitionChanged, "FRESHNESS_INCIDENT": change.FreshnessIncident,
	}
	original := map[string]m.State{
		"used-field-type-change": m.Stale, "unrelated-field-same-asset": m.Unaffected, "matching-post-change-snapshot": m.Unaffected,
		"other-asset-change": m.Unaffected, "trace-alias-collision": m.Unaffected, "semantic-constraint-change": m.Stale,
		"semantic-reference-unproven": m.AtRisk, "freshness-requirement-unrecorded": m.AtRisk, "wildcard-field-ambiguity": m.AtRisk,
		"unresolved-runtime-context": m.Unknown, "declared-but-not-observed-asset": m.Unaffected, "new-field-non-wildcard": m.Unaffected,
	}
	if len(fixtures.Cases) != len(original) {
		t.Fatalf("%d cases", len(fixtures.Cases))
	}
	for _, c := range fixtures.Cases {
		d := c.Dependency
		item := dbom.Item{Type: dbom.TypeDependency, URN: d.Entity, Via: "recorded", State: strings.ToLower(d.State), Role: strings.ToLower(d.Role)}
		item.Columns = strings.Fields(d.column())
		if c.Lineage.Coverage == "COMPLETE" && !c.Lineage.Wildcard {
			item.ColumnCoverage = "complete"
		}
		if d.ObservedAt.IsZero() {
			d.ObservedAt = c.Change.OccurredAt
		}
		happened := change.Change{Asset: c.Change.Entity, Kind: kinds[c.Change.Kind], Field: c.Change.column(), OccurredAt: c.Change.OccurredAt}
		if err := happened.Validate(); err != nil {
			t.Fatal(err)
		}
		got := assess(m.NewSubject(m.Terms{Rules: 1, Asset: happened.Asset, Changes: []m.Cause{{Change: happened}}}), runAt(d.ObservedAt, nil, item))
		if got.State != original[c.ID] {
			t.Errorf("%s: %s for %s, and the original gives %s", c.ID, got.State, got.Reason, original[c.ID])
		}
	}
}
