package cli

import (
	"context"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
)

// checkTokens names the working tokens that were made before there were scopes.
func checkTokens(ctx context.Context, c *checkup) {
	const check = "tokens"
	if c.ledger == nil {
		return
	}
	tokens, err := auth.ListTokens(ctx, c.ledger)
	if err != nil {
		c.unreachable(check, err)
		return
	}
	var readers []string
	for _, token := range tokens {
		switch {
		case !token.Unscoped || !token.Revoked.IsZero():
		case token.ReadOnly:
			readers = append(readers, safe(token.Name))
		default:
			c.warn(check, "%s was made without scopes, so it has them all (%s); replace it with counterfoil token create NAME --scope SCOPE, and revoke it",
				safe(token.Name), token.Scopes)
		}
	}
	if len(readers) > 0 {
		c.ok(check, "made without scopes, and can only read: %s", strings.Join(readers, ", "))
	}
}
