package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/store/keyadmin"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// checkKeyServices has each key that a service holds sign something.
func checkKeyServices(_ context.Context, c *checkup) {
	if c.keys == nil {
		return
	}
	for _, signer := range c.keys.Remote() {
		switch err := keyring.Probe(signer); {
		case errors.Is(err, keyring.ErrUnavailable):
			c.unreachable("keys", fmt.Errorf("%s: %w", keyring.Location(signer), err))
		case err != nil:
			c.fail("keys", "%v", err)
		default:
			c.ok("keys", "%s signs", keyring.Location(signer))
		}
	}
}

// checkWitnesses sends the checkpoint, since that is the only request that a witness takes.
func checkWitnesses(ctx context.Context, c *checkup) {
	const check = "witnesses"
	policy, _ := c.app.Config.ReadPolicy() // The check of the keys has reported any error.
	if policy == nil || c.ledger == nil {
		return
	}
	settings := c.app.Config.Witness
	if keyadmin.IsQuorumWeak(policy) {
		c.warn(check, "%s", weakQuorum(policy))
	}
	if len(settings.URLs) < policy.MinWitnesses {
		c.warn(check, "the policy demands %d, and witness.urls names %d; unless another host sends the checkpoints, no new receipt can be exported",
			policy.MinWitnesses, len(settings.URLs))
	}
	if !settings.Enabled() {
		return
	}
	round, err := c.submitCheckpoint(ctx)
	if errors.Is(err, ledger.ErrEmpty) {
		c.ok(check, "there is no checkpoint to send yet")
		return
	}
	if err != nil {
		c.unreachable(check, err)
		return
	}
	for _, answer := range round.Answers {
		switch {
		case answer.Conflict != "":
			c.fail(check, "conflict at %s: %s. %s", safe(answer.URL), describeAnswer(answer), conflictAdvice)
		case answer.Failure != "":
			c.unreachable(check, fmt.Errorf("%s: %s", safe(answer.URL), describeAnswer(answer)))
		default:
			c.ok(check, "%s has %s %s", safe(answer.URL), answerResult(answer), describeAnswer(answer))
		}
	}
}
