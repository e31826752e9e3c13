//go:build integration && nightly

package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
)

// Without the lock, the revision still stops whoever comes second.
func TestAChangeOnAnOldRevisionIsRefused(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a", "b", "c"))
		o.approve(r, "ops")
		_, err := o.Apply(o.Context(), r.ID, plan.Options{})
		require.NoError(o, err)
		require.True(o, o.RefusesRevision(o.Context(), r.ID, 1))
	})
}
