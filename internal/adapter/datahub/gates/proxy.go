// Package gates writes the verdicts and outcomes of the three gates to DataHub.
package gates

import (
	"context"
	"errors"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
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
	return finalIfDropped(writeback.SetTags(ctx, w.Client, []string{asset}, func(string) string { return tag }, plan))
}

// finalIfDropped keeps an asset that DataHub will not mark from holding up the jobs of others.
func finalIfDropped(err error) error {
	if errors.Is(err, writeback.ErrDropped) {
		return retry.Permanent(err)
	}
	return err
}

// RegisterAgent implements [proxy.Marker]. It puts the agent where publication would.
func (w *Writer) RegisterAgent(ctx context.Context, name string, datasets, owners []string) error {
	for _, result := range w.Client.RegisterAgent(ctx, name, datasets) {
		if result.Err != nil || len(owners) == 0 {
			return result.Err
		}
		err := writeback.Amend(ctx, w.Client, "ownership", []string{result.URN}, func(_ string, ownership writeback.Object) bool {
			return addOwners(ownership, owners)
		})
		if err != nil {
			return finalIfDropped(err)
		}
	}
	return nil
}

// addOwners leaves alone whoever is an owner already, in any role.
func addOwners(ownership writeback.Object, owners []string) bool {
	held := ownership.List("owners")
	for _, owner := range owners {
		if !slices.ContainsFunc(held, func(o writeback.Object) bool { return o.Text("owner") == owner }) {
			held = append(held, writeback.ObjectOf(map[string]any{"owner": owner, "type": "TECHNICAL_OWNER"}))
		}
	}
	return ownership.Set("owners", held)
}
