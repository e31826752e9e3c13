package gate

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/cel"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/yamlfile"
)

// A pack is one YAML file of rules for one kind of request.
type pack struct {
	name, kind string
	at         yamlfile.Node
	// domains limits the pack, and what it replaces, to the assets in them.
	domains []string
	// replaces names packs and rules that came before.
	replaces  []string
	sensitive []string
	tools     map[string]tool
	// fallbacks gives each group's verdict for when one of its rules is undecidable.
	fallbacks map[string]Verdict
	rules     []*Rule
}

// A Rule gives a verdict when its condition holds.
type Rule struct {
	ID       string  `json:"id"`
	Kind     string  `json:"kind"`
	Pack     string  `json:"pack"`
	Group    string  `json:"group,omitempty"`
	Order    int     `json:"order,omitzero"`
	When     string  `json:"when"`
	Verdict  Verdict `json:"verdict"`
	Severity string  `json:"severity"`
	// Message and Next are as written, with their expressions.
	Message string   `json:"message,omitempty"`
	Next    string   `json:"next,omitempty"`
	Steps   []string `json:"steps,omitempty"`
	Effects
	// The rule holds only in Domains, if there are any, and never in ExceptDomains.
	Domains       []string `json:"domains,omitempty"`
	ExceptDomains []string `json:"except_domains,omitempty"`

	at            yamlfile.Node
	condition     *expression
	message, next template
}

var plainName = lazy.Regexp(`^[\pL\pN][\pL\pN._-]*$`)

func checkName(at yamlfile.Node, what, name string) error {
	if !plainName.MatchString(name) || utf8.RuneCountInString(name) > 80 {
		return at.Errorf("%s must be given, in up to 80 letters, digits, dots and dashes", what)
	}
	return nil
}

func checkChoice[T ~string](at yamlfile.Node, what string, value T, choices []T) error {
	if !slices.Contains(choices, value) {
		return at.Errorf("%s is %.40q; use one of %v", what, value, choices)
	}
	return nil
}

func parsePack(file string, data []byte, left *allowance) (*pack, error) {
	root, err := left.parse(file, data)
	if err != nil {
		return nil, err
	}
	p := &pack{at: root, tools: map[string]tool{}, fallbacks: map[string]Verdict{}}
	var tools, groups, rules yamlfile.Node
	err = root.Fields("a pack", map[string]any{
		"pack": &p.name, "kind": &p.kind, "domains": &p.domains, "replaces": &p.replaces,
		"sensitive": &p.sensitive, "tools": &tools, "groups": &groups, "rules": &rules,
	})
	if err = cmp.Or(err, checkName(root, "pack", p.name), checkChoice(root, "kind", p.kind, kinds)); err != nil {
		return nil, err
	}
	if tools.Given() && p.kind != KindCall {
		return nil, tools.Errorf("only a pack of the kind call can list tools")
	}
	if len(p.domains) > 0 && (tools.Given() || len(p.sensitive) > 0) {
		return nil, root.Errorf("tools and sensitive hold everywhere, so they must be in a pack without domains")
	}
	if err := cmp.Or(tools.Each("tools", p.parseTool), groups.Each("groups", p.parseGroup)); err != nil {
		return nil, err
	}
	items, err := rules.Items("rules")
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		rule, err := p.parseRule(item, left)
		if err != nil {
			return nil, err
		}
		p.rules = append(p.rules, rule)
	}
	return p, nil
}

func (p *pack) parseTool(name string, key, value yamlfile.Node) error {
	var t tool
	err := value.Fields("a tool", map[string]any{"effect": &t.Effect, "targets": &t.Targets, "columns": &t.Columns, "operands": &t.Operands})
	p.tools[name] = t
	return cmp.Or(err, checkChoice(key, "effect", t.Effect, effects))
}

func (p *pack) parseGroup(name string, key, value yamlfile.Node) error {
	var fallback string
	err := value.Fields("a group", map[string]any{"fallback": &fallback})
	p.fallbacks[name] = Verdict(fallback)
	return cmp.Or(err, checkName(key, "a group's name", name), checkChoice(key, "fallback", Verdict(fallback), verdicts))
}

func (p *pack) parseRule(at yamlfile.Node, left *allowance) (r *Rule, err error) {
	r = &Rule{Kind: p.kind, Pack: p.name, Domains: p.domains, Severity: "medium", at: at}
	var when, verdict, severity, message, next, order yamlfile.Node
	err = at.Fields("a rule", map[string]any{
		"id": &r.ID, "when": &when, "verdict": &verdict, "severity": &severity, "message": &message, "next": &next,
		"group": &r.Group, "order": &order, "steps": &r.Steps, "redact": &r.Redact, "tags": &r.Tags, "gaps": &r.Gaps,
		"withhold": &r.Withhold, "keep": &r.Keep, "incident": &r.Incident, "justify": &r.Justify, "approvers": &r.Approvers,
	})
	err = cmp.Or(err, when.Decode("when", &r.When), verdict.Decode("verdict", (*string)(&r.Verdict)), severity.Decode("severity", &r.Severity),
		message.Decode("message", &r.Message), next.Decode("next", &r.Next), order.Decode("order", &r.Order), checkName(at, "a rule's id", r.ID))
	switch {
	case err != nil:
		return nil, err
	case r.When == "" || !verdict.Given():
		return nil, at.Errorf("the rule %s needs a when and a verdict", r.ID)
	case (r.Group != "") != order.Given():
		return nil, at.Errorf("the rule %s needs both a group and an order, or neither", r.ID)
	case r.Group == "" && len(r.Steps) > 0:
		return nil, at.Errorf("the rule %s has steps, so it must be in a group, where only the first match counts", r.ID)
	case r.Approvers < 0 || r.Approvers > 16:
		return nil, at.Errorf("approvers must be from 1 to 16")
	}
	err = cmp.Or(checkChoice(verdict, "verdict", r.Verdict, verdicts), checkChoice(severity, "severity", r.Severity, severities))
	for _, name := range slices.Concat(r.Steps, r.Tags, r.Gaps) {
		err = cmp.Or(err, checkName(at, "each step, tag and gap", name))
	}
	for _, step := range r.Steps {
		err = cmp.Or(err, checkChoice(at, "a step", step, steps[p.kind]))
	}
	if err != nil {
		return nil, err
	}
	if err := left.takeExpressions(at, 1+strings.Count(r.Message, "{{")+strings.Count(r.Next, "{{")); err != nil {
		return nil, err
	}
	if r.condition, err = compile(p.kind, r.When, when, cel.BoolType); err != nil {
		return nil, err
	}
	if r.message, err = compileTemplate(p.kind, cmp.Or(r.Message, "The rule applies."), message); err != nil {
		return nil, err
	}
	r.next, err = compileTemplate(p.kind, r.Next, next)
	return r, err
}

// steps are those that the rules of each kind can ask for.
var steps = map[string][]string{KindChange: changeSteps, KindRights: rightsSteps}
