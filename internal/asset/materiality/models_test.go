package materiality_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	m "github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
)

func TestAModelIsFoundAsEachProviderSpellsIt(t *testing.T) {
	for asked, calls := range map[string]map[string]m.Reason{
		"claude-3-5-sonnet": {
			"anthropic/claude-3.5-sonnet": m.UsedModel, "claude-3.5-sonnet:beta": m.UsedModel, "claude-3-5-sonnet[1m]": m.UsedModel,
			"databricks-claude-3-5-sonnet": m.SimilarModel, "jp.anthropic.claude-3-5-sonnet-20241022-v2:0": m.SimilarModel, "claude-3-5-haiku": "",
		},
		"anthropic.claude-3-5-sonnet-20241022-v2:0": {"claude-3-5-sonnet-20241022": m.UsedModel, "claude-3-5-sonnet-20240620": ""},
		"claude-sonnet-4": {"claude-sonnet-4-0": m.UsedModel, "claude-sonnet-4-5": ""},
		"gpt-3.5-turbo":   {"gpt-35-turbo": m.UsedModel},
		"gpt-4o": {
			"acme-gpt-4o-prod": m.SimilarModel, "ft:gpt-4o-2024-08-06:acme::9x": m.SimilarModel,
			"acme-gpt-4o gpt-4o-mini": "", "gpt-4o-mini-prod": "", "gpt-4": "",
		},
		"llama3.1":                   {"llama3.1:8b": m.SimilarModel, "llama3:8b": ""},
		"Meta-Llama-3.1-8B-Instruct": {"llama-3.1-8b-instruct": m.SimilarModel, "llama-3.1-70b-instruct": ""},
		"claude-3-5*":                {"claude-3.5-haiku": m.SimilarModel, "claude-3-7-sonnet": ""},
	} {
		for names, want := range calls {
			assert.Equal(t, want, m.NewModelPattern(asked).Rule(strings.Fields(names)...), "%s for a call of %s", asked, names)
		}
	}
}

func TestVersionsThatMayBeOne(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"2", "v2.0.0"}: true, {"1.4", "1.4.0+build.5"}: true, {"7", "production"}: true, {"3f2a9c1", "3f2a9c1d08"}: true,
		{"1.1", "1.10"}: false, {"1.4+5", "1.4+6"}: false, {"staging", "production"}: false, {"2026010", "20260101"}: false,
	} {
		assert.Equal(t, want, m.MayBeVersion("p@"+pair[0], "p@"+pair[1]), pair)
	}
}
