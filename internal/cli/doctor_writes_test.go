package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

func TestDoctorNamesTokensWithoutScopes(t *testing.T) {
	h := clitest.New(t, "")
	for _, name := range []string{"old-agent", "old-gone", "new-agent"} {
		h.OK(t, "token", "create", name)
	}
	h.OK(t, "token", "create", "old-reader", "--read-only")
	h.OK(t, "token", "revoke", "old-gone")
	_, err := h.SQL(t).Exec(`UPDATE tokens SET scopes = '' WHERE name LIKE 'old-%'`)
	require.NoError(t, err)
	report := h.OK(t, "doctor")
	require.Regexp(t, `warning +tokens +old-agent was made without scopes`, report)
	require.Regexp(t, `ok +tokens .*old-reader`, report)
	require.NotRegexp(t, `old-gone|new-agent`, report)
}

func TestDoctorFailsOnALedgerThatTakesNoWrites(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h := clitest.New(t, database)
		require.Contains(t, h.OK(t, "doctor"), "the ledger takes writes")
		readOnly := `CREATE TRIGGER refuse BEFORE INSERT ON settings BEGIN SELECT RAISE(ABORT, 'read-only'); END`
		if database != "" {
			readOnly = `DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = on', current_database()); END $$`
		}
		_, err := h.SQL(t).Exec(readOnly)
		require.NoError(t, err)
		h.Fails(t, 1, "the ledger takes no writes", "doctor")
	})
}
