package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
)

const (
	tagPrefix      = "urn:li:tag:license-revocation-"
	propertyPrefix = "counterfoil.rights."
	tagsAspect     = "globalTags"
	assetsPerRead  = 100
)

var taggedStatuses = []string{rights.Contained, rights.Escalated, rights.Residual}

// untaggable are the types in lineage to which DataHub gives no tags.
var untaggable = []string{"dataProcessInstance"}

// MarkOutcome marks each asset that the event bears on, and is done only when a
// read leaves nothing to patch. An asset that DataHub refuses holds up no other.
func (w *Writer) MarkOutcome(ctx context.Context, o *rights.Outcome) error {
	assets, _ := o.Concerned()
	byType := map[string][]*rights.AssetOutcome{}
	for i, a := range assets {
		// An allowed branch that broke is residual, and still not the event's to mark.
		if i == 0 || len(a.Steps) > 0 || !slices.Contains(a.Reasons, rights.VerificationFailed) {
			byType[urn.Type(a.URN)] = append(byType[urn.Type(a.URN)], a)
		}
	}
	var refused error
	for entityType, group := range byType {
		for batch := range slices.Chunk(group, assetsPerRead) {
			patches, err := w.patches(ctx, o, entityType, batch)
			if err != nil {
				return err
			}
			for _, p := range patches {
				switch err := w.Client.Patch(ctx, p.asset, p.aspect, p.Patch); {
				case err == nil, errors.Is(err, datahub.ErrNotFound):
				case datahub.Retryable(err):
					return err
				default:
					refused = cmp.Or(refused, err)
				}
			}
			if len(patches) > 0 {
				if patches, err = w.patches(ctx, o, entityType, batch); err != nil {
					return err
				}
			}
			if len(patches) > 0 {
				refused = cmp.Or(refused, fmt.Errorf("%s of %s did not read back as written; check DataHub's version and its log", patches[0].aspect, patches[0].asset))
			}
		}
	}
	return refused
}

type patch struct {
	datahub.Patch
	asset, aspect string
}

// patches reads assets of one type, and returns what would bring them into line.
func (w *Writer) patches(ctx context.Context, o *rights.Outcome, entityType string, assets []*rights.AssetOutcome) (patches []patch, err error) {
	aspects, describing := []string{tagsAspect}, ""
	if names := metadata.DescribingAspects(entityType); len(names) > 0 {
		aspects = append(aspects, names[0])
		describing = names[0]
	}
	urns := make([]string, len(assets))
	for i, a := range assets {
		urns[i] = a.URN
	}
	entities, err := w.Client.Get(ctx, urns, aspects...)
	if err != nil {
		return nil, err
	}
	for _, a := range assets {
		entity, exists := entities[a.URN]
		if !exists || entity.Removed() {
			continue
		}
		var held struct {
			Tags []struct {
				Tag         string `json:"tag"`
				Attribution struct {
					Source string `json:"source"`
				} `json:"attribution"`
			} `json:"tags"`
		}
		stored, described := entity.Aspects[describing]
		var properties struct {
			Values map[string]string `json:"customProperties"`
		}
		if tags := entity.Aspects[tagsAspect].Value; tags != nil && json.Unmarshal(tags, &held) != nil || described && json.Unmarshal(stored.Value, &properties) != nil {
			return nil, fmt.Errorf("DataHub holds %s in a form that cannot be read", a.URN)
		}
		if stale, err := w.overtaken(ctx, o, properties.Values); err != nil {
			return nil, err
		} else if stale {
			continue
		}
		tags := writeback.NewTagPatch()
		wanted := tagPrefix + a.Status
		tagged := !slices.Contains(taggedStatuses, a.Status)
		for _, t := range held.Tags {
			if t.Tag == wanted {
				tagged = true
			} else if slices.ContainsFunc(taggedStatuses, func(status string) bool { return t.Tag == tagPrefix+status }) {
				tags.TakeOff(t.Tag, t.Attribution.Source)
			}
		}
		if !tagged {
			tags.Put(wanted, "")
		}
		if !tags.Empty() && !slices.Contains(untaggable, entityType) {
			patches = append(patches, patch{tags.Patch, a.URN, tagsAspect})
		}
		// Other types' aspects have required members that we could only invent.
		if missing := missingProperties(o, a, properties.Values); len(missing) > 0 && (described || entityType == "dataset") {
			patches = append(patches, patch{datahub.Patch{Add: missing}, a.URN, describing})
		}
	}
	return patches, nil
}

func missingProperties(o *rights.Outcome, a *rights.AssetOutcome, held map[string]string) map[string][]byte {
	missing := map[string][]byte{}
	for name, value := range map[string]string{
		"status": a.Status, "event": o.EventID, "version": strconv.FormatInt(o.Version, 10),
		"plan": o.Plan, "evidence": o.ID, "at": o.Ended.UTC().Format(time.RFC3339),
	} {
		if held[propertyPrefix+name] != value {
			missing[writeback.Pointer("customProperties", propertyPrefix+name)] = plan.Canonical(value)
		}
	}
	return missing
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
