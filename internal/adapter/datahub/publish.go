package datahub

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// BatchSize is how many receipts [Client.Publish] handles in one pass. Callers
// that pass fewer at a time make more requests for each receipt.
const BatchSize = 500

// PublishOptions change how Documents appear.
type PublishOptions struct {
	// Searchable shows the Documents in DataHub's global search.
	Searchable bool
	// Unrelated keeps the Documents off the pages of their assets. DataHub lists an
	// asset's newest Documents first, so receipts soon hide those that people wrote.
	Unrelated bool
}

// DocumentURN returns the URN of the Document for the receipt with the given id.
func DocumentURN(receiptID string) string {
	return urn.ReceiptDocument + urn.Encode(hashid.Digits(receiptID))
}

// Publish makes DataHub hold a Document for each receipt, and returns one result
// for each, in order. A receipt that DataHub refuses does not hold up the others.
//
// Unless options say otherwise, a Document is related to those of the receipt's assets
// that exist. Publishing again repairs what has drifted, and keeps whatever else has been
// added: other properties, related assets, subtypes, tags and owners.
func (c *Client) Publish(ctx context.Context, receipts []*receipt.Receipt, options PublishOptions) []Result {
	results := make([]Result, 0, len(receipts))
	for batch := range slices.Chunk(receipts, BatchSize) {
		documents, exists, err := newDocuments(ctx, batch, options, c.Exists)
		results = append(results, c.hold(ctx, documents, exists, err)...)
	}
	return results
}

// hold makes DataHub hold documents, unless looking for their assets has ended in err.
func (c *Client) hold(ctx context.Context, documents []*document, exists map[string]bool, err error) []Result {
	aspects, model := []string{"documentInfo", "subTypes", "documentSettings"}, ""
	if err == nil && len(documents) > 0 {
		model, err = c.embeddingModel(ctx)
	}
	if model != "" {
		aspects = append(aspects, "semanticContent")
	}
	goals := make([]*goal, len(documents))
	distinct := map[string]*goal{}
	var open []*goal
	for i, d := range documents {
		d.model = model
		if distinct[d.urn] == nil {
			distinct[d.urn] = &goal{urn: d.urn, missing: func(e Entity) (map[string]Aspect, error) { return d.missing(e, exists) }}
			open = append(open, distinct[d.urn])
		}
		goals[i] = distinct[d.urn]
	}
	if err != nil {
		postpone(open, err)
	} else {
		c.reconcile(ctx, open, aspects...)
	}
	return resultsOf(goals)
}

// An ExistsFunc reports which of the given assets are in a catalog, as
// [Client.Exists] does.
type ExistsFunc func(ctx context.Context, urns ...string) (map[string]bool, error)

// newDocuments renders receipts, and asks which of their assets exist.
func newDocuments(ctx context.Context, receipts []*receipt.Receipt, options PublishOptions, exists ExistsFunc) ([]*document, map[string]bool, error) {
	documents := make([]*document, len(receipts))
	var assets []string
	for i, r := range receipts {
		documents[i] = newDocument(r, options)
		assets = append(assets, documents[i].assets...)
	}
	existing, err := exists(ctx, assets...)
	return documents, existing, err
}

// Payloads returns, for each receipt, the entity that a first publication
// writes, as JSON for OpenAPI v3. It writes nothing, and needs no server if
// exists needs none.
func Payloads(ctx context.Context, receipts []*receipt.Receipt, options PublishOptions, exists ExistsFunc) ([][]byte, error) {
	documents, existing, err := newDocuments(ctx, receipts, options, exists)
	if err != nil {
		return nil, err
	}
	payloads := make([][]byte, len(documents))
	for i, d := range documents {
		aspects, err := d.missing(Entity{}, existing)
		if err != nil {
			return nil, err
		}
		if payloads[i], err = json.Marshal(Entity{d.urn, aspects}.wire(), json.Deterministic(true)); err != nil {
			return nil, err
		}
	}
	return payloads, nil
}

// Unpublish deletes the Documents of the receipts with the given ids, and
// confirms that they are gone. Those that were never published are skipped.
func (c *Client) Unpublish(ctx context.Context, receiptIDs ...string) error {
	urns := make([]string, len(receiptIDs))
	for i, id := range receiptIDs {
		urns[i] = DocumentURN(id)
	}
	return c.Delete(ctx, urns...)
}
