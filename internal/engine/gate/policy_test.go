package gate_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func write(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func withPacks(t *testing.T, packs ...string) *gate.Gate {
	t.Helper()
	for i, text := range packs {
		packs[i] = write(t, "team.yaml", text)
	}
	g := shop()
	var err error
	if g.Policy, err = gate.Load(packs...); err != nil {
		t.Fatal(err)
	}
	return g
}

const top = "pack: team\nkind: call\n"

func TestMistakesFailAtLoadWithFileAndLine(t *testing.T) {
	t.Parallel()
	const rule, grouped = top + "rules:\n  - id: mine\n", top + "groups: {g: {fallback: review}}\nrules:\n"
	for text, want := range map[string]string{
		"":                                            ": the file is empty",
		top + "rulez: []":                             `:3: a pack has no "rulez"`,
		top + "kind: call":                            `:3: "kind" is given twice`,
		top + "---\n" + top:                           ":3: a second YAML document",
		top + "rules:\n\t- id: x":                     ":4: found character",
		"pack: team\nkind: cal":                       `:1: kind is "cal"`,
		"pack: calls\nkind: call":                     ":1: there is already a pack calls",
		top + "replaces: nothing":                     `:1: it replaces "nothing"`,
		top + "tools:\n  drop: {effect: erase}":       `:4: effect is "erase"`,
		rule + "    when: 'true'":                     ":4: the rule mine needs a when and a verdict",
		rule + "    when: 'true'\n    verdict: block": `:6: verdict is "block"`,
		rule + "    verdict: deny\n    when: asset.lables == []":                             ":6: undeclared reference to 'asset.lables'",
		rule + "    verdict: deny\n    when: |\n      true &&\n      asset.owner == []":      ":8: undeclared reference to 'asset.owner'",
		rule + "    verdict: deny\n    when: lineage.total > '3'":                            ":6: found no matching overload",
		rule + "    verdict: deny\n    when: lineage.total":                                  ":6: the condition gives a int",
		rule + "    verdict: deny\n    when: has(asset.labels)":                              ":6: undeclared reference to 'asset'",
		rule + "    verdict: deny\n    when: asset.name.matches('(')":                        ":6: invalid matches argument",
		rule + "    verdict: deny\n    when: !asset.exists && true":                          "in quotes",
		rule + "    verdict: deny\n    when: 'true'\n    message: 'See {{asset.nmae}}'":      ":7: undeclared reference to 'asset.nmae'",
		rule + "    verdict: deny\n    when: !asset.exists (true)":                           ":6: when starts with !",
		rule + "    verdict: deny\n    when: 'true'\n    incident: often":                    ":7: incident must be true or false",
		rule + "    verdict: deny\n    when: 'true'\n    group: g\n    order: 1":             `:4: no pack declares the group "g"`,
		top + "rules:\n  - {id: pii-read-redact, when: 'true', verdict: allow}":              ":4: the id pii-read-redact is taken by the rule at packs/calls.yaml:",
		grouped + "  - {id: a, when: 'true', verdict: deny, group: g}":                       ":5: the rule a needs both a group and an order",
		grouped + "  - {id: a, when: 'true', verdict: deny, group: g, order: 1, steps: [x]}": `:5: a step is "x"`,
		grouped + "  - {id: a, when: 'true', verdict: deny, group: g, order: 1}\n" +
			"  - {id: b, when: 'true', verdict: deny, group: g, order: 1}": ":6: the order 1 in the group g is taken by a",
		"pack: team\nkind: rights\ngroups: {g: {fallback: deny}, h: {fallback: deny}}\nrules:\n" +
			"  - {id: a, when: 'true', verdict: review, group: g, order: 1, steps: [purge]}\n" +
			"  - {id: b, when: 'true', verdict: review, group: h, order: 1, steps: [purge]}": "only one group can have steps",
	} {
		if _, err := gate.Load(write(t, "team.yaml", text)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "team.yaml:") {
			t.Errorf("%s\ngave %v\nwant %s", text, err, want)
		}
	}
}

func TestPacksAreAddedOrSubstituted(t *testing.T) {
	t.Parallel()
	added := withPacks(t, top+`
sensitive: [Tier 2]
tools: {peek: {effect: read, targets: [what]}}
rules:
  - {id: no-appends, when: "has(call.arguments.operation) && call.arguments.operation == 'append'", verdict: deny}`)
	expect(t, added, describing("fct_orders"), "review [5 6 7]")
	expect(t, added, call("update_description", args{"entity_urn": table("order_items"), "operation": "append"}), "deny []")
	expect(t, added, call("peek", args{"what": table("order_items")}), "redact [1]")

	expect(t, withPacks(t, top+"replaces: [tier1-mutation-review]"), describing("fct_orders"), "review [5 7]")
	expect(t, withPacks(t, top+"replaces: calls"), describing("support_tickets"), "allow []")
	copied := withPacks(t, string(rt.Must(gate.BuiltIn("calls")))+"replaces: calls\n").Policy
	if copied.Digest(gate.KindCall) != builtIn.Digest(gate.KindCall) {
		t.Error("a copy of the built-in pack is another policy")
	}
}

func TestAPackCanHoldInOneDomain(t *testing.T) {
	t.Parallel()
	g := withPacks(t, top+`
domains: [finance]
replaces: [dashboard-downstream-notice]
rules:
  - {id: dashboard-downstream-notice, when: "lineage.nearest.within(1, ['dashboard', 'chart'])", verdict: deny}`)
	expect(t, g, describing("dim_customers"), "review [6 7 8]")
	j := expect(t, g, describing("revenue_daily"), "deny [8]")
	if len(j.Decision.Hits) != 1 {
		t.Errorf("the replaced rule hit too: %v", j.Decision.Hits)
	}
	// Only a rule about reads that needs lineage makes a read pay for it.
	expect(t, g, call("get_entities", args{"urns": table("revenue_daily")}), "deny [8]")
	_, j = judge(t, g, describing("dim_customers"))
	delete(j.Request.Targets[0].Facts, "asset.domains")
	if d := g.Policy.Evaluate(j.Request); d.Verdict != gate.Deny {
		t.Errorf("in an unknown domain: %s", d.Verdict)
	}
}

func TestTheDigestCoversRulesButNotProse(t *testing.T) {
	t.Parallel()
	digest := func(rest string) *gate.Policy {
		return withPacks(t, top+"rules:\n  - {id: a, when: asset.deprecated, "+rest+"}").Policy
	}
	first := digest("verdict: warn, message: One.")
	if first.Digest(gate.KindCall) != digest("verdict: warn, message: Two.").Digest(gate.KindCall) ||
		first.Digest(gate.KindCall) == digest("verdict: deny, message: One.").Digest(gate.KindCall) ||
		first.Digest(gate.KindCall) == digest("verdict: warn, redact: [iban]").Digest(gate.KindCall) ||
		first.Digest(gate.KindRights) != builtIn.Digest(gate.KindRights) {
		t.Error("the digests do not follow the rules")
	}
}

const groupPack = `
pack: team
kind: rights
replaces: REPLACED
groups: {remedy: {fallback: review}}
rules:
  - {id: last, group: remedy, order: 9, when: 'true', verdict: warn}
  - {id: alone, when: asset.deprecated, verdict: redact, redact: [b], approvers: 2}
  - {id: first, group: remedy, order: 1, when: lineage.direct == 0, verdict: allow}
  - {id: second, group: remedy, order: 2, when: lineage.total > 5, verdict: deny, steps: [purge], redact: [a], incident: true}
`

func groups(t *testing.T) *gate.Policy {
	replaced := "rights"
	if len(builtIn.Rules(gate.KindRights)) == 0 {
		replaced = "[]"
	}
	return withPacks(t, strings.Replace(groupPack, "REPLACED", replaced, 1)).Policy
}

func TestAGroupYieldsItsFirstMatchAndEffectsAddUp(t *testing.T) {
	t.Parallel()
	policy := groups(t)
	for _, c := range []struct {
		facts gate.Facts
		want  string
	}{
		{gate.Facts{"lineage.direct": 0, "lineage.total": 9, "asset.deprecated": false}, "allow [first] [] {[] false [] [] [] false false 0}"},
		{gate.Facts{"lineage.direct": 1, "lineage.total": 9, "asset.deprecated": true}, "deny [second alone] [purge] {[a b] false [] [] [] true false 2}"},
		{gate.Facts{"lineage.direct": 1, "lineage.total": 1, "asset.deprecated": true}, "redact [last alone] [] {[b] false [] [] [] false false 2}"},
		{gate.Facts{"lineage.total": 1, "asset.deprecated": false}, "review [first] [] {[] false [] [] [unknown-fact] false false 0}"},
		{gate.Facts{"lineage.total": 9, "asset.deprecated": false}, "deny [first] [] {[a] false [] [] [unknown-fact] true false 0}"},
	} {
		d := policy.Evaluate(&gate.Request{Kind: gate.KindRights, Targets: []gate.Target{{Facts: c.facts}}})
		if got := fmt.Sprintf("%s %v %v %v", d.Verdict, d.Rules, d.Hits[0].Steps, d.Effects); got != c.want {
			t.Errorf("%v: got %s, want %s", c.facts, got, c.want)
		}
	}
}

func TestARuleThatFailsCountsAsAHit(t *testing.T) {
	t.Parallel()
	g := withPacks(t, top+"rules:\n  - {id: a, when: call.arguments.missing == 1, verdict: deny}")
	if d := expect(t, g, call("search", nil), "deny []").Decision; !slices.Equal(d.Gaps, []string{gate.GapRuleError}) {
		t.Error(d.Gaps)
	}
}

func TestUnknownFactsNeverRelaxAVerdict(t *testing.T) {
	t.Parallel()
	policies := []*gate.Policy{builtIn, groups(t)}
	order := []gate.Verdict{gate.Allow, gate.Warn, gate.Redact, gate.Review, gate.Deny}
	words := rapid.SampledFrom([]string{"", "PII", "Tier1", "PROD", "dataset", "model", "cache", "api", "mlModel", "dashboard", "training"})
	rapid.Check(t, func(t *rapid.T) {
		request := &gate.Request{
			Kind:      rapid.SampledFrom([]string{gate.KindCall, gate.KindChange, gate.KindRights}).Draw(t, "kind"),
			Effect:    rapid.SampledFrom([]string{gate.Read, gate.Write, gate.Remove}).Draw(t, "effect"),
			Operation: rapid.SampledFrom([]string{"update_description", "add_tags", "other"}).Draw(t, "operation"),
		}
		facts, fewer := gate.Facts{}, gate.Facts{}
		for _, fact := range gate.Vocabulary(request.Kind) {
			switch facts[fact.Name] = fact.Empty; fact.Empty.(type) {
			case bool:
				facts[fact.Name] = rapid.Bool().Draw(t, fact.Name)
			case int:
				facts[fact.Name] = rapid.IntRange(0, 100).Draw(t, fact.Name)
			case string:
				facts[fact.Name] = words.Draw(t, fact.Name)
			case []string:
				facts[fact.Name] = rapid.SliceOfN(words, 0, 2).Draw(t, fact.Name)
			case map[string]int:
				facts[fact.Name] = rapid.MapOfN(words, rapid.IntRange(1, 3), 0, 2).Draw(t, fact.Name)
			}
			if rapid.IntRange(0, 4).Draw(t, "kept") > 0 {
				fewer[fact.Name] = facts[fact.Name]
			}
		}
		policy := rapid.SampledFrom(policies).Draw(t, "policy")
		request.Targets = []gate.Target{{URN: table("a"), Facts: maps.Clone(facts)}}
		known := policy.Evaluate(request)
		request.Targets[0].Facts = fewer
		if unknown := policy.Evaluate(request); slices.Index(order, unknown.Verdict) < slices.Index(order, known.Verdict) || len(unknown.Redact) < len(known.Redact) {
			t.Fatalf("%s with all facts, and %s with fewer", known.Verdict, unknown.Verdict)
		}
	})
}

func FuzzPacksAndCases(f *testing.F) {
	f.Add(groupPack)
	f.Add(top + "tools: {a: &x {effect: read}, b: *x}\nrules: [{id: a, when: 'true', verdict: deny, message: '{{lineage.nearest}} {{[1]}}'}]")
	f.Add("cases: [{tool: search, args: {a: 1}, facts: {asset.labels: [PII]}, unknown: asset.exists, verdict: deny}]")
	f.Fuzz(func(t *testing.T, text string) {
		path := write(t, "team.yaml", text)
		policy, err := gate.Load(path)
		if err == nil {
			policy.Evaluate(&gate.Request{Kind: gate.KindCall})
		} else if !strings.Contains(err.Error(), "team.yaml") {
			t.Errorf("the error names no file: %v", err)
		}
		cases, _ := gate.ReadCases(path)
		for _, c := range cases {
			_, _ = (&gate.Gate{Policy: builtIn}).Try(t.Context(), c)
		}
	})
}
