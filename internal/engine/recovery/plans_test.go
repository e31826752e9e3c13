package recovery_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/derivedtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func (m *team) quarantined() string {
	run := m.compile(m.trace(time.Now().Add(-3 * time.Hour)))
	m.retype("net_total", time.Now().Add(-2*time.Hour))
	return run
}

func TestABrokenRulePackStopsNoDecision(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "")
	run := m.quarantined()
	m.write(filepath.Join(m.Dir, "pack.yaml"), []byte("rulse: []\n"))
	m.write(filepath.Join(m.Dir, "config.yaml"), []byte("gate:\n  packs: [pack.yaml]\n"))
	m.Fails(t, 2, "pack.yaml", "gate", "rules")

	m.OK(t, "reject", m.plan("recover", run, "--accept", "Perhaps.").Plan, "--key", m.approver)
	m.OK(t, "apply", m.approved(run, "--accept", "canary-5c20e4"))
	require.Regexp(t, `(?s)finished.*rejected`, m.OK(t, "plans"))
	require.False(t, derivedtest.OnDisk(t, m.Home, "canary-5c20e4"))
}

func TestADryRunAssessesPendingChangesFirst(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "")
	run := m.quarantined()
	id := m.approved(run, "--link", m.compile(m.trace(time.Now().Add(-time.Hour))))
	m.OK(t, "apply", id, "--dry-run")

	set := rt.Must(change.NewSet(change.Change{Asset: datahubtest.Orders, Kind: change.AssetRemoved, OccurredAt: time.Now()}))
	rt.Must(feed.AddSets(t.Context(), dbtest.Ledger(t, m.Dir, m.Database), "test", set))
	m.Fails(t, 1, "plan-changed", "apply", id, "--dry-run")
}
