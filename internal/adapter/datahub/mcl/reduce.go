package mcl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// The aspects that say what is wrong with another entity.
const (
	IncidentAspect  = "incidentInfo"
	AssertionAspect = "assertionRunEvent"
)

// The aspects that hold a dataset's fields and its code.
const (
	SchemaAspect = "schemaMetadata"
	ViewAspect   = "viewProperties"
)

const ownIncidentType = "COUNTERFOIL"

// ignored reports whether nothing about an entity is a change: it is our own, or
// DataHub's bookkeeping, which is deleted by the thousand.
func ignored(entity string) bool {
	kind := urn.Type(entity)
	own := slices.Contains([]string{"incident", "document", "aiAgent", "api"}, kind) && strings.HasPrefix(entity, "urn:li:"+kind+":counterfoil.")
	return own || kind == "dataProcessInstance" || kind == "query" || strings.HasPrefix(kind, "dataHub")
}

// Aspects names the aspects of an entity in which a change can show. Its key
// aspect stands for its existence.
func Aspects(entity string) []string {
	kind := urn.Type(entity)
	switch {
	case ignored(entity):
		return nil
	case kind == "incident":
		return []string{IncidentAspect}
	case kind == "assertion":
		return []string{AssertionAspect}
	case kind == "schemaField":
		return []string{"deprecation", "semanticFieldAnnotation"}
	}
	names := append([]string{urn.KeyAspect(kind), "status", "deprecation", "ownership"}, metadata.DescribingAspects(kind)...)
	if kind == "dataset" {
		names = append(names, SchemaAspect, "editableSchemaMetadata", ViewAspect)
	}
	return names
}

// Deleted returns the observation, without source or position, that an entity is
// gone for good. For an incident or an assertion, that ends what it caused.
func Deleted(entity string) (o change.Observation, matters bool) {
	names := Aspects(entity)
	if len(names) == 0 {
		return o, false
	}
	o = change.Observation{Entity: entity, Aspect: names[0]}
	if o.Aspect == urn.KeyAspect(urn.Type(entity)) {
		o.Before, o.After.Marks = new(change.State), []change.Mark{{Asset: entity, Kind: change.AssetRemoved}}
	}
	return o, true
}

// members are those of any aspect but the schema that matter.
type members struct {
	Removed     bool   `json:"removed"`
	Stage       string `json:"lifecycleStage"`
	Deprecated  bool   `json:"deprecated"`
	Description string `json:"description"`
	Definition  string `json:"definition"`
	Logic       string `json:"viewLogic"`
	Language    string `json:"viewLanguage"`
	Owners      []struct {
		Owner   string `json:"owner"`
		Type    string `json:"type"`
		TypeURN string `json:"typeUrn"`
	} `json:"owners"`
	Edits []struct {
		Path        string `json:"fieldPath"`
		Description string `json:"description"`
	} `json:"editableSchemaFieldInfo"`
}

// Reduce returns the state that a value of one of an entity's [Aspects] stands for.
func Reduce(entity, name string, value []byte) (state change.State, err error) {
	switch name {
	case urn.KeyAspect(urn.Type(entity)):
	case SchemaAspect:
		state, err = reduceSchema(entity, value)
	case IncidentAspect:
		state.Marks, err = reduceIncident(entity, value)
	case AssertionAspect:
		state, _, err = reduceRun(entity, value)
	case "documentInfo":
		state.Marks, err = reduceDocument(entity, value)
	case "metricInfo", "semanticModelInfo", "semanticFieldAnnotation":
		state.Marks, err = reduceSemantics(entity, value)
	default:
		state.Marks, err = reduceMembers(entity, name, value)
	}
	if err != nil {
		return state, fmt.Errorf("aspect %s: %w", name, err)
	}
	order := func(a, b change.Mark) int {
		return cmp.Or(cmp.Compare(a.Asset, b.Asset), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Cause, b.Cause))
	}
	slices.SortStableFunc(state.Marks, order)
	state.Marks = slices.CompactFunc(state.Marks, func(a, b change.Mark) bool { return order(a, b) == 0 })
	return state, nil
}

// shape says where a value is not what DataHub writes, and quotes none of it.
func shape(err error) error {
	var wrong *json.SemanticError
	if errors.As(err, &wrong) && wrong.JSONPointer != "" {
		return fmt.Errorf("%.80q does not have DataHub's shape", wrong.JSONPointer)
	}
	return errors.New("it does not have DataHub's shape")
}

func reduceMembers(entity, name string, value []byte) (marks []change.Mark, err error) {
	var m members
	if err := json.Unmarshal(value, &m); err != nil {
		return nil, shape(err)
	}
	text := func(kind change.Kind, field, text string) {
		text = rewrapped(text)
		if text != "" {
			marks = append(marks, change.Mark{Asset: entity, Kind: kind, Field: field, Digest: change.Digest(text)})
		}
	}
	switch name {
	case "status":
		if m.Removed {
			marks = append(marks, change.Mark{Asset: entity, Kind: change.AssetRemoved, Cause: change.CauseSoftDelete})
		}
		if metadata.IsArchived(m.Stage) {
			marks = append(marks, change.Mark{Asset: entity, Kind: change.AssetRemoved, Cause: change.CauseStage})
		}
		if metadata.IsRetired(m.Stage) {
			marks = append(marks, change.Mark{Asset: entity, Kind: change.Deprecated, Cause: change.CauseStage})
		}
	case "deprecation":
		if m.Deprecated {
			return causeOn(entity, change.Deprecated, change.CauseDeprecation)
		}
	case "ownership":
		owners := map[string]bool{}
		for _, o := range m.Owners {
			if o.Type == "CUSTOM" {
				o.Type = o.TypeURN
			}
			owners[o.Owner+" "+o.Type] = true
		}
		text(change.OwnerChanged, "", strings.Join(slices.Sorted(maps.Keys(owners)), " "))
	case "glossaryTermInfo":
		text(change.DefinitionChanged, "", m.Definition)
	case ViewAspect:
		if code := metadata.ViewDefinition(entity, m.Logic, m.Language); code != nil {
			marks = append(marks, change.Mark{Asset: entity, Kind: change.DefinitionChanged, Digest: cmp.Or(code.Digests(entity))})
		}
	case "editableSchemaMetadata":
		for _, edit := range m.Edits {
			text(change.DescriptionChanged, dotted(edit.Path), edit.Description)
		}
	default:
		text(change.DescriptionChanged, "", m.Description)
	}
	return marks, nil
}

// checkURN refuses what DataHub would, and what a database could not index.
func checkURN(s string) (urn.URN, error) {
	if len(s) > 2000 || strings.ContainsFunc(s, unicode.IsControl) {
		return urn.URN{}, errors.New("a URN is too long or holds a control character")
	}
	return urn.Parse(s)
}

// causeOn marks an asset, or the field of one that a schemaField URN names.
func causeOn(target string, kind change.Kind, cause string) ([]change.Mark, error) {
	mark := change.Mark{Asset: target, Kind: kind, Cause: cause}
	parsed, err := checkURN(target)
	if err == nil && parsed.Type == "schemaField" && len(parsed.Parts) == 2 {
		mark.Asset = parsed.Parts[0]
		mark.Field = dotted(urn.Display(parsed.Parts[1]))
		_, err = checkURN(mark.Asset)
	}
	return []change.Mark{mark}, err
}

func reduceIncident(incident string, value []byte) (marks []change.Mark, err error) {
	var info struct {
		Type       string   `json:"type"`
		CustomType string   `json:"customType"`
		Entities   []string `json:"entities"`
		StartedAt  any      `json:"startedAt"`
		Status     struct {
			State string `json:"state"`
		} `json:"status"`
	}
	if err := json.Unmarshal(value, &info); err != nil {
		return nil, shape(err)
	}
	if info.Status.State == "RESOLVED" || info.CustomType == ownIncidentType {
		return nil, nil
	}
	kind := change.AssertionFailed
	if info.Type == "FRESHNESS" {
		kind = change.FreshnessIncident
	}
	for _, target := range info.Entities {
		mark, err := causeOn(target, kind, incident)
		if err != nil {
			return nil, err
		}
		mark[0].Since = aspect.Time(number(plain(info.StartedAt)))
		marks = append(marks, mark...)
	}
	return marks, nil
}

// reduceRun returns no time for a run that neither passed nor failed.
func reduceRun(assertion string, value []byte) (state change.State, at time.Time, err error) {
	var run struct {
		At     int64  `json:"timestampMillis"`
		Asset  string `json:"asserteeUrn"`
		Result struct {
			Type string `json:"type"`
		} `json:"result"`
	}
	if err := json.Unmarshal(value, &run); err != nil {
		return state, at, shape(err)
	}
	switch run.Result.Type {
	case "FAILURE":
		state.Marks, err = causeOn(run.Asset, change.AssertionFailed, assertion)
	case "SUCCESS":
	default:
		return state, at, nil
	}
	at = aspect.Time(run.At)
	if at.IsZero() {
		return state, at, errors.New("timestampMillis is not a time in milliseconds")
	}
	return state, at, cmp.Or(err, change.CheckTime(at))
}

// Run returns the observation in an assertion's run. One that neither passed nor
// failed is not conclusive, and leaves things as they were.
func Run(assertion string, value []byte) (o change.Observation, conclusive bool, err error) {
	o = change.Observation{Entity: assertion, Aspect: AssertionAspect, Source: change.Sampled}
	if o.After, o.At, err = reduceRun(assertion, value); err != nil {
		return o, false, fmt.Errorf("aspect %s: %w", AssertionAspect, err)
	}
	if len(o.After.Marks) == 0 {
		o.Passed = o.At
	}
	return o, !o.At.IsZero(), nil
}
