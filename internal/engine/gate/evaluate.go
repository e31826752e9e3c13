package gate

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
)

// Evaluate judges a request, with no clock, network or model. The strictest hit
// of any target gives the verdict, and the effects of all hits add up.
func (p *Policy) Evaluate(request *Request) *Decision {
	d := &Decision{Verdict: Allow, Severity: severities[0], Rules: []string{}, Hits: []Hit{}, Policy: p.Digest(request.Kind)}
	m := new(meter)
	given := stated(request, p.sensitive)
	for index, target := range request.targets() {
		facts := scope{given, identify(target), target.Facts, request.Facts}
		for rules := p.rules; len(rules) > 0; {
			n := 1
			for rules[0].Group != "" && n < len(rules) && rules[n].Group == rules[0].Group && rules[n].Kind == rules[0].Kind {
				n++
			}
			if rules[0].Kind == request.Kind {
				if hit := p.firstMatch(rules[:n], facts, m); hit != nil {
					hit.Index, hit.Target, hit.Column = index, target.URN, target.Column
					d.add(hit)
				}
			}
			rules = rules[n:]
		}
	}
	return d
}

func stated(r *Request, sensitive []string) Facts {
	return Facts{"actor.name": r.Actor, "request.operation": r.Operation, "request.effect": r.Effect, "policy.sensitive": sensitive}
}

// targets gives a request that names no asset an empty one, so that rules about
// the request alone are still tried.
func (r *Request) targets() []Target {
	if len(r.Targets) > 0 {
		return r.Targets
	}
	return []Target{{Facts: absent()}}
}

func (d *Decision) add(hit *Hit) {
	d.Verdict = higher(verdicts, d.Verdict, hit.Verdict)
	d.Severity = higher(severities, d.Severity, hit.Severity)
	d.Effects.add(hit.Effects)
	d.Hits = append(d.Hits, *hit)
	if !slices.Contains(d.Rules, hit.Rule) {
		d.Rules = append(d.Rules, hit.Rule)
	}
}

// firstMatch tries a group, or a rule that stands alone.
func (p *Policy) firstMatch(rules []*Rule, facts scope, m *meter) *Hit {
	for i, r := range rules {
		switch holds, unknown := r.test(facts, m); holds {
		case yes:
			hit := r.hit()
			hit.Message = r.message.render(facts, m)
			hit.Next = r.next.render(facts, m)
			hit.Steps = r.Steps
			return hit
		case undecidable:
			return p.undecided(rules[i:], unknown, facts, m)
		case tooCostly:
			hit := p.undecided(rules[i:], nil, facts, m)
			hit.Message = "The rule's condition costs too much to evaluate for this request, so it counts as met."
			hit.Next = "Split the request, or have the operator simplify the rules."
			return hit
		}
	}
	return nil
}

// undecided is at least as strict as any rule that might be the first match.
func (p *Policy) undecided(rules []*Rule, unknown []string, facts scope, m *meter) *Hit {
	hit := rules[0].hit()
	hit.Undecided, hit.Unknown = true, unknown
	hit.Verdict = higher(verdicts, hit.Verdict, p.fallbacks[groupName{rules[0].Kind, rules[0].Group}])
	for _, r := range rules[1:] {
		holds, _ := r.test(facts, m)
		if holds != no {
			hit.Verdict = higher(verdicts, hit.Verdict, r.Verdict)
			hit.Severity = higher(severities, hit.Severity, r.Severity)
			hit.add(r.Effects)
		}
		if holds == yes {
			break
		}
	}
	if len(unknown) == 0 {
		hit.add(Effects{Gaps: []string{GapRuleError}})
		hit.Message, hit.Next = "The rule's condition fails on these facts, so it counts as met.", "Have the operator correct the rule, for example with has() before a key is read."
		return hit
	}
	hit.add(Effects{Gaps: []string{GapUnknownFact}})
	hit.Message = "The rule cannot be ruled out, for want of " + strings.Join(unknown, ", ") + "."
	hit.Next = "Try again when the catalog can answer; counterfoil doctor checks it."
	return hit
}

func (r *Rule) hit() *Hit {
	return &Hit{Rule: r.ID, Group: r.Group, Verdict: r.Verdict, Severity: r.Severity, Effects: r.Effects}
}

type truth int

const (
	no truth = iota
	yes
	undecidable
	// tooCostly is undecidable for having reached a limit.
	tooCostly
)

// test also returns the unknown facts that make a rule undecidable.
func (r *Rule) test(facts scope, m *meter) (_ truth, unknown []string) {
	if len(r.Domains)+len(r.ExceptDomains) > 0 {
		value, known := facts.ResolveName("asset.domains")
		domains, _ := value.([]string)
		if !known {
			unknown = []string{"asset.domains"}
		} else if len(among(domains, r.ExceptDomains)) > 0 || len(r.Domains) > 0 && len(among(domains, r.Domains)) == 0 {
			return no, nil
		}
	}
	switch value, err := m.eval(r.condition, facts); {
	case errors.Is(err, errTooCostly):
		return tooCostly, nil
	case value == types.False:
		return no, nil
	case value == types.True && unknown == nil:
		return yes, nil
	case value == types.True:
		return undecidable, unknown
	}
	for _, name := range r.condition.facts {
		if _, known := facts.ResolveName(name); !known {
			unknown = union(unknown, []string{name})
		}
	}
	return undecidable, unknown
}
