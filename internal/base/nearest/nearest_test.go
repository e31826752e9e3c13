package nearest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/base/nearest"
)

func TestNames(t *testing.T) {
	known := []string{"commerce.orders", "commerce.customers", "openai/gpt-4o", "gpt-4o-mini", "größe", "", "commerce.orders"}
	for name, want := range map[string][]string{
		"ODRERS":         {"commerce.orders"},
		"comerce.orders": {"commerce.orders"},
		"gpt4o":          {"openai/gpt-4o"},
		"GRÖSE":          {"größe"},
	} {
		require.Equal(t, want, nearest.Names(name, known), name)
	}
	require.Len(t, nearest.Names("zzzzzz", known), 5, "with no likely slip, it shows what there is")
}

func TestHint(t *testing.T) {
	require.Empty(t, nearest.Hint("a", nil))
	require.Equal(t, `; the nearest is "a\x1b"`, nearest.Hint("a", []string{"a\x1b"}))
	require.Equal(t, `; the nearest are "ab", "ac"`, nearest.Hint("a", []string{"ac", "ab"}))
}
