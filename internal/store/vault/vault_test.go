package vault_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/store/vault"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func TestOnlyTheSameRowOpens(t *testing.T) {
	key, other := rt.Must(dbom.NewCommitmentKey(bytes.Repeat([]byte{1}, 32))), rt.Must(dbom.NewCommitmentKey(bytes.Repeat([]byte{2}, 32)))
	sealed := vault.New(key, "note", "1").Seal([]byte("canary"))
	require.NotContains(t, string(sealed), "canary")
	content, err := vault.New(key, "note", "1").Open(sealed)
	require.NoError(t, err)
	require.Equal(t, "canary", string(content))

	for _, box := range []vault.Box{vault.New(key, "note", "2"), vault.New(key, "label", "1"), vault.New(other, "note", "1")} {
		_, err := box.Open(sealed)
		require.ErrorIs(t, err, vault.ErrDamaged)
	}
	_, err = vault.New(key, "note", "1").Open(sealed[:3])
	require.ErrorIs(t, err, vault.ErrDamaged)
}
