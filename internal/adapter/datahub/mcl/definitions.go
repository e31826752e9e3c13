package mcl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

// A document is what matters of a documentInfo.
type document struct {
	Status struct {
		State string `json:"state"`
	} `json:"status"`
	Contents struct {
		Text string `json:"text"`
	} `json:"contents"`
	Properties map[string]any `json:"customProperties"`
}

func reduceDocument(entity string, value []byte) ([]change.Mark, error) {
	var d document
	if err := json.Unmarshal(value, &d); err != nil {
		return nil, shape(err)
	}
	marks := []change.Mark{{Asset: entity, Kind: change.DefinitionChanged, Digest: change.Digest(rewrapped(d.Contents.Text))}}
	if d.Status.State == "UNPUBLISHED" {
		marks = append(marks, change.Mark{Asset: entity, Kind: change.AssetRemoved, Cause: change.CauseUnpublished})
	}
	for _, key := range []string{"superseded_by", "counterfoil.superseded_by", "glassbox.superseded_by"} {
		if successor, _ := d.Properties[key].(string); rewrapped(successor) != "" {
			marks = append(marks, change.Mark{Asset: entity, Kind: change.DocumentSuperseded, Digest: change.Digest(rewrapped(successor))})
		}
	}
	return marks, nil
}

func rewrapped(text string) string { return strings.Join(strings.Fields(text), " ") }

// semantics are what defines a metric, a semantic model or a field of one.
type semantics struct {
	Expression struct {
		Dialects []struct {
			Expression string `json:"expression"`
		} `json:"dialects"`
	} `json:"expression"`
	Aggregation string `json:"aggregationFunction"`
	Native      string `json:"nativeDefinition"`
	Joins       []struct {
		From        string   `json:"from"`
		FromColumns []string `json:"fromColumns"`
		To          string   `json:"to"`
		ToColumns   []string `json:"toColumns"`
	} `json:"relationships"`
	Description string `json:"description"`
}

func reduceSemantics(entity string, value []byte) ([]change.Mark, error) {
	var s semantics
	if err := json.Unmarshal(value, &s); err != nil {
		return nil, shape(err)
	}
	parts := []string{s.Aggregation, rewrapped(s.Native)}
	for _, each := range s.Expression.Dialects {
		parts = append(parts, rewrapped(each.Expression))
	}
	for _, join := range s.Joins {
		parts = append(parts, fmt.Sprint(join))
	}
	slices.Sort(parts)
	marks, err := causeOn(entity, change.DefinitionChanged, "")
	marks[0].Digest = change.Digest(strings.Join(slices.Compact(parts), "\n"))
	if text := rewrapped(s.Description); text != "" {
		marks = append(marks, change.Mark{Asset: entity, Kind: change.DescriptionChanged, Digest: change.Digest(text)})
	}
	return marks, err
}
