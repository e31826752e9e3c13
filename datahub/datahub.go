// Package datahub publishes receipts to DataHub as Documents.
//
// Start with [New] and [Client.Publish]. DataHub can answer 200 to a write that
// it dropped and 500 to one that it stored, so a receipt counts as published
// only when its values have been read back. Publishing is idempotent and the
// client keeps no state about it: after any failure or crash, publish again.
//
// Documents need DataHub 1.4 or later.
package datahub

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

type (
	// Config says how to reach DataHub. Only its URL is required.
	Config = datahub.Config
	// PublishOptions change how Documents appear.
	PublishOptions = datahub.PublishOptions
	// A Result gives an entity's URN, its [State], and the cause of a failure.
	Result = datahub.Result
	// A State says how far the publication of one receipt or agent got.
	State = datahub.State
)

// The states of a [Result].
const (
	// Published means that the values were written, and then read back equal.
	Published = datahub.Published
	// Unchanged means that DataHub already held the values.
	Unchanged = datahub.Unchanged
	// FailedForNow means that the values are not confirmed. Try again later.
	FailedForNow = datahub.FailedForNow
	// FailedForGood means that the values were refused, and would be again.
	FailedForGood = datahub.FailedForGood
)

// BatchSize is how many receipts [Client.Publish] handles in one pass. Callers
// that pass fewer at a time make more requests for each receipt.
const BatchSize = datahub.BatchSize

// A Client publishes to one DataHub. It is safe for concurrent use.
type Client struct{ client *datahub.Client }

// New checks config and returns a client. It does not connect.
func New(config Config) (*Client, error) {
	client, err := datahub.New(config)
	if err != nil {
		return nil, err
	}
	return &Client{client}, nil
}

// Publish makes DataHub hold a Document for each receipt, and returns one result
// for each, in order. A receipt that DataHub refuses does not hold up the others.
// Publishing again repairs what has drifted, and keeps what others have added.
func (c *Client) Publish(ctx context.Context, receipts []*receipt.Receipt, options PublishOptions) []Result {
	return c.client.Publish(ctx, receipts, options)
}

// Unpublish deletes the Documents of the receipts with the given ids, and
// confirms that they are gone. Those that were never published are skipped.
func (c *Client) Unpublish(ctx context.Context, receiptIDs ...string) error {
	return c.client.Unpublish(ctx, receiptIDs...)
}

// RegisterAgents makes DataHub hold an aiAgent for each agent that the receipts
// name, with the datasets that it read as its upstreams, and with its tools and
// models. It returns one result for each agent, and none where the server has no aiAgent.
func (c *Client) RegisterAgents(ctx context.Context, receipts []*receipt.Receipt) []Result {
	return c.client.RegisterAgents(ctx, receipts)
}

// DocumentURN returns the URN of the Document for the receipt with the given id.
func DocumentURN(receiptID string) string { return datahub.DocumentURN(receiptID) }

// Retryable reports whether the call that returned err can succeed later with the
// same arguments: after an outage, or once a token or the URL has been put right.
func Retryable(err error) bool { return datahub.Retryable(err) }
