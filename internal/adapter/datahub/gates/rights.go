package gates

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
)

const (
	tagPrefix        = "urn:li:tag:license-revocation-"
	propertyPrefix   = "counterfoil.rights."
	propertiesAspect = "structuredProperties"
	assetsPerRead    = 100
)

var taggedStatuses = []string{rights.Contained, rights.Escalated, rights.Residual}

// These are the types in lineage to which DataHub gives no tags, and no structured properties.
var (
	untaggable   = []string{"dataProcessInstance"}
	unstructured = []string{"dataProcessInstance", "mlModelDeployment", "service", "dataProcess"}
)

// propertyMeanings describe the properties that make up a mark.
var propertyMeanings = map[string]string{
	"status":   "Where the asset stands after the last change of rights that bore on it.",
	"event":    "The id of that change of rights.",
	"version":  "The version of that change of rights.",
	"plan":     "The plan that was carried out for it.",
	"evidence": "The signed receipt of the outcome.",
	"at":       "When the plan was carried out.",
}

// MarkOutcome marks each asset that the event bears on, and is done only when a
// read leaves nothing to write. An asset that DataHub refuses holds up no other.
func (w *Writer) MarkOutcome(ctx context.Context, o *rights.Outcome) error {
	assets, _ := o.Concerned()
	statuses, byType := map[string]string{}, map[string][]string{}
	for i, a := range assets {
		// An allowed branch whose probe failed is residual, but the event does not bear on it, so it gets no mark.
		if i == 0 || len(a.Steps) > 0 || !slices.Contains(a.Reasons, rights.VerificationFailed) {
			statuses[a.URN] = a.Status
			byType[urn.Type(a.URN)] = append(byType[urn.Type(a.URN)], a.URN)
		}
	}
	var batches [][]string
	for _, entityType := range slices.Sorted(maps.Keys(byType)) {
		batches = slices.AppendSeq(batches, slices.Chunk(byType[entityType], assetsPerRead))
	}
	var refused error
	for i := 0; i < len(batches); i++ {
		switch err := w.mark(ctx, o, batches[i], statuses); {
		case err == nil:
		case !retry.IsPermanent(err) && !errors.Is(err, writeback.ErrDropped):
			return err
		case len(batches[i]) > 1:
			// DataHub refuses a whole batch for one of its entities.
			batches = slices.AppendSeq(batches, slices.Chunk(batches[i], 1))
		default:
			refused = cmp.Or(refused, err)
		}
	}
	return refused
}

// mark brings assets of one type into line. Connectors restate custom properties at each
// ingestion, so those hold the mark only where a type has no structured ones.
func (w *Writer) mark(ctx context.Context, o *rights.Outcome, assets []string, statuses map[string]string) error {
	entityType := urn.Type(assets[0])
	describing := metadata.DescribingAspects(entityType)
	describing = describing[:min(len(describing), 1)]
	assets, err := w.toMark(ctx, o, assets, describing)
	if len(assets) == 0 {
		return err
	}
	if !slices.Contains(untaggable, entityType) {
		if err := w.tag(ctx, assets, statuses); err != nil {
			return err
		}
	}
	structured := !slices.Contains(unstructured, entityType)
	if structured {
		if err := w.defineProperties(ctx, entityType); err != nil {
			return err
		}
		err := writeback.Amend(ctx, w.Client, propertiesAspect, assets, func(asset string, aspect writeback.Object) bool {
			return setStructured(aspect, markOf(o, statuses[asset]))
		})
		if err != nil {
			return err
		}
	}
	if len(describing) == 0 {
		return nil
	}
	return writeback.Amend(ctx, w.Client, describing[0], assets, func(asset string, aspect writeback.Object) bool {
		held := customProperties(aspect)
		wanted := maps.Clone(held)
		// An earlier release's mark would contradict this one.
		maps.DeleteFunc(wanted, func(name, _ string) bool { return strings.HasPrefix(name, propertyPrefix) })
		// An absent aspect has required members that we could only invent.
		if !structured && len(aspect) > 0 {
			maps.Copy(wanted, markOf(o, statuses[asset]))
		}
		return !maps.Equal(wanted, held) && aspect.Set("customProperties", wanted)
	})
}

// toMark leaves out the assets that DataHub lacks, and those whose mark must stay.
func (w *Writer) toMark(ctx context.Context, o *rights.Outcome, assets, describing []string) (left []string, err error) {
	aspects := slices.Concat(describing, []string{propertiesAspect})
	entities, err := w.Client.Get(ctx, assets, aspects...)
	if err != nil {
		return nil, err
	}
	for _, asset := range assets {
		entity, exists := entities[asset]
		if !exists || entity.Removed() {
			continue
		}
		held := map[string]string{}
		for _, name := range aspects {
			var aspect writeback.Object
			_ = json.Unmarshal(entity.Aspects[name].Value, &aspect) // An absent aspect holds no mark.
			maps.Copy(held, customProperties(aspect))
			maps.Copy(held, structuredProperties(aspect))
		}
		stale, err := w.overtaken(ctx, o, held)
		if err != nil {
			return nil, err
		}
		if !stale {
			left = append(left, asset)
		}
	}
	return left, nil
}

func (w *Writer) tag(ctx context.Context, assets []string, statuses map[string]string) error {
	tags := map[string]string{}
	for _, status := range taggedStatuses {
		tags[status] = tagPrefix + status
	}
	return writeback.SetTags(ctx, w.Client, assets, func(asset string) string { return tags[statuses[asset]] }, "", slices.Collect(maps.Values(tags))...)
}

// defineProperties lets entities of a type hold the mark, which DataHub refuses otherwise.
func (w *Writer) defineProperties(ctx context.Context, entityType string) error {
	names := map[string]string{}
	for name := range propertyMeanings {
		names[propertyURN(propertyPrefix+name)] = name
	}
	holder := "urn:li:entityType:datahub." + entityType
	return writeback.Converge(ctx, w.Client, "propertyDefinition", slices.Sorted(maps.Keys(names)), func(property string, definition writeback.Object) bool {
		if len(definition) == 0 {
			name := names[property]
			definition.SetAll(map[string]any{
				"qualifiedName": propertyPrefix + name, "displayName": "Rights: " + name, "description": propertyMeanings[name],
				"valueType": "urn:li:dataType:datahub.string", "cardinality": "SINGLE",
			})
		}
		var holders []string
		definition.Get("entityTypes", &holders)
		return !slices.Contains(holders, holder) && definition.Set("entityTypes", append(holders, holder))
	})
}

func propertyURN(name string) string { return "urn:li:structuredProperty:" + name }

func markOf(o *rights.Outcome, status string) map[string]string {
	mark := map[string]string{}
	for name, value := range map[string]string{
		"status": status, "event": o.EventID, "version": strconv.FormatInt(o.Version, 10),
		"plan": o.Plan, "evidence": o.ID, "at": o.Ended.UTC().Format(time.RFC3339),
	} {
		mark[propertyPrefix+name] = value
	}
	return mark
}

func customProperties(aspect writeback.Object) map[string]string {
	var properties map[string]string
	aspect.Get("customProperties", &properties)
	if properties == nil {
		return map[string]string{}
	}
	return properties
}

// structuredProperties returns the first value of each that holds text, by name.
func structuredProperties(aspect writeback.Object) map[string]string {
	properties := map[string]string{}
	for _, property := range aspect.List("properties") {
		if values := property.List("values"); len(values) > 0 {
			properties[strings.TrimPrefix(property.Text("propertyUrn"), propertyURN(""))] = values[0].Text("string")
		}
	}
	return properties
}

func setStructured(aspect writeback.Object, mark map[string]string) (changed bool) {
	held, properties := structuredProperties(aspect), aspect.List("properties")
	for _, name := range slices.Sorted(maps.Keys(mark)) {
		if held[name] == mark[name] {
			continue
		}
		properties = slices.DeleteFunc(properties, func(p writeback.Object) bool { return p.Text("propertyUrn") == propertyURN(name) })
		properties = append(properties, writeback.ObjectOf(map[string]any{"propertyUrn": propertyURN(name), "values": []map[string]string{{"string": mark[name]}}}))
		changed = true
	}
	return changed && aspect.Set("properties", properties)
}

// overtaken reports whether an asset is marked with an outcome that has more
// right to be there: a later one, or for an undo that of another event.
func (w *Writer) overtaken(ctx context.Context, o *rights.Outcome, properties map[string]string) (bool, error) {
	other := properties[propertyPrefix+"evidence"]
	if other == "" || other == o.ID {
		return false, nil
	}
	stored, err := w.Ledger.Get(ctx, o.ID, other)
	if err != nil || stored[other] == nil {
		return false, err
	}
	same := properties[propertyPrefix+"event"] == o.EventID && properties[propertyPrefix+"version"] == strconv.FormatInt(o.Version, 10)
	return stored[other].Seq > stored[o.ID].Seq || o.Undoes != "" && !same, nil
}
