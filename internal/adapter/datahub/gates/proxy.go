// Package gates writes the verdicts and outcomes of the three gates to DataHub.
package gates

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Writer is the marker of each gate.
type Writer struct {
	Client *datahub.Client
	Ledger *ledger.Ledger
}

// AddTag implements [proxy.Marker].
func (w *Writer) AddTag(ctx context.Context, asset, tag, plan string) error {
	if urn.Type(tag) != "tag" {
		tag = urn.New("tag", tag)
	}
	tags := writeback.NewTagPatch()
	tags.Put(tag, plan)
	return w.add(ctx, asset, tagsAspect, "tags.tag", tag, tags.Patch)
}

// RegisterAgent implements [proxy.Marker]. It puts the agent where publication would.
func (w *Writer) RegisterAgent(ctx context.Context, name string, datasets, owners []string) error {
	const role = "TECHNICAL_OWNER"
	for _, result := range w.Client.RegisterAgent(ctx, name, datasets) {
		if result.Err != nil {
			return result.Err
		}
		for _, owner := range owners {
			err := w.add(ctx, result.URN, "ownership", "owners.owner", owner, datahub.Patch{
				Keys: map[string][]string{"owners": {"owner", "type"}},
				Add:  map[string][]byte{writeback.Pointer("owners", owner, role): plan.Canonical(map[string]string{"owner": owner, "type": role})},
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// add patches an entity that exists, and reads back that its aspect has a URN at a path.
func (w *Writer) add(ctx context.Context, entity, name, path, added string, patch datahub.Patch) error {
	err := w.Client.Patch(ctx, entity, name, patch)
	if errors.Is(err, datahub.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	stored, err := w.Client.Get(ctx, []string{entity}, name)
	if err != nil {
		return err
	}
	var value any
	_ = json.Unmarshal(stored[entity].Aspects[name].Value, &value) // An absent aspect names nothing.
	if !slices.Contains(aspect.Strings(value, path), added) {
		return retry.Permanent(fmt.Errorf("DataHub accepted a patch, but %s of %s did not read back as written", name, entity))
	}
	return nil
}
