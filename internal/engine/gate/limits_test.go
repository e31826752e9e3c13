package gate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
)

func loadTexts(t *testing.T, packs ...string) (*gate.Policy, error) {
	dir := t.TempDir()
	for i, rules := range packs {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), fmt.Appendf(nil, "pack: p%d\nkind: call\nrules:\n%s", i, rules), 0o600))
	}
	return gate.Load(dir)
}

func denyWhen(condition string) string {
	return fmt.Sprintf("- {id: mine, verdict: deny, when: %q}\n", condition)
}

func nestedAll(list string, depth int) string {
	return strings.Repeat(list+".all(x, ", depth) + "x == x" + strings.Repeat(")", depth)
}

func TestPacksOverALimitAreRefused(t *testing.T) {
	padded := denyWhen("true") + "# " + strings.Repeat("x", 600<<10)
	repeated := "- &r {id: a, verdict: warn, when: 'true', redact: [" + strings.Repeat("column,", 1000) + "]}\n" + strings.Repeat("- *r\n", 1000)
	for name, test := range map[string]struct {
		packs  []string
		saying string
	}{
		"one large file":    {[]string{padded + padded}, "over 1 MiB"},
		"two files":         {[]string{padded, padded}, "over 1 MiB"},
		"aliases":           {[]string{repeated}, "over 1 MiB"},
		"a cycle":           {[]string{"- &r [*r]"}, "over 1 MiB"},
		"many expressions":  {[]string{"- {id: a, verdict: warn, when: 'true', message: '" + strings.Repeat("{{1}}", 5000) + "'}"}, "5000 expressions"},
		"loops on literals": {[]string{denyWhen(nestedAll("[1,2,3,4,5,6]", 10))}, "0.yaml:4: the expression could cost"},
		"loops on facts":    {[]string{denyWhen(nestedAll("asset.labels", 10))}, "could cost"},
		"loops in a message": {
			[]string{"- {id: a, verdict: warn, when: 'true', message: '{{" + nestedAll("asset.labels", 10) + "}}'}"}, "could cost",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadTexts(t, test.packs...)
			require.ErrorContains(t, err, test.saying)
		})
	}
}

func TestOrdinaryRulesAreWithinTheLimits(t *testing.T) {
	for _, condition := range []string{
		nestedAll("asset.labels", 3),
		`call.arguments.exists(k, string(call.arguments[k]).lowerAscii().matches('drop\\s+table|truncate'))`,
		`asset.owners.exists(o, o.split(':').exists(part, part.lowerAscii().contains(actor.name.replace('-', '_'))))`,
		`asset.labels.map(l, l.upperAscii()).filter(l, l in asset.tags).join(',').size() > 3`,
		`asset.labels.among(policy.sensitive).exists(l, asset.properties.exists(k, asset.properties[k].trim().endsWith(l)))`,
		`call.arguments.urns.all(u, u.startsWith('urn:') && u.substring(4).indexOf(asset.name) > 0)`,
	} {
		_, err := loadTexts(t, denyWhen(condition))
		require.NoError(t, err, condition)
	}
}

func TestARuleThatCostsTooMuchCountsAsMet(t *testing.T) {
	judge := func(condition string, labels, targets int) (hits []gate.Hit, d *gate.Decision) {
		policy, err := loadTexts(t, denyWhen(condition))
		require.NoError(t, err)
		facts := gate.EmptyFacts(gate.KindCall, "")
		facts["asset.owners"] = slices.Repeat([]string{"a"}, labels)
		d = policy.Evaluate(&gate.Request{Kind: gate.KindCall, Effect: gate.Read, Facts: facts, Targets: make([]gate.Target, targets)})
		return slices.DeleteFunc(d.Hits, func(hit gate.Hit) bool { return hit.Rule != "mine" }), d
	}
	never := "!" + nestedAll("asset.owners", 2)
	hits, _ := judge(never, 10, 100)
	require.Empty(t, hits)

	for _, condition := range []string{never, "asset.owners.exists(o, !asset.owners.hasAny(asset.owners))"} {
		hits, d := judge(condition, 600, 1)
		require.Len(t, hits, 1)
		require.Equal(t, gate.Deny, d.Verdict)
		require.Contains(t, d.Gaps, gate.GapRuleError)
		require.Contains(t, hits[0].Message, "costs too much")
	}

	hits, _ = judge("!asset.owners.hasAny(asset.owners)", 300, 100)
	require.NotEmpty(t, hits, "each target is within the limit, and the request is not")
	require.Positive(t, hits[0].Index)
}
