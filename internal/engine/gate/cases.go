package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/base/yamlfile"
)

// A Case is a request with the verdict that a team expects on it.
type Case struct {
	Name, Place string
	Verdict     Verdict
	// Rules, unless nil, are exactly those that must hit.
	Rules []string

	request Request
	// call is nil for a case that is made of facts alone.
	call    *Call
	facts   Facts
	unknown []string
}

// ReadCases reads files, and folders' .yaml and .yml files by name.
func ReadCases(paths ...string) (cases []*Case, err error) {
	files, err := yamlFiles(paths)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("cannot read the cases: %w", err)
		}
		more, err := parseCases(file, data)
		if err != nil {
			return nil, err
		}
		cases = append(cases, more...)
	}
	return cases, nil
}

func parseCases(file string, data []byte) (cases []*Case, err error) {
	root, err := yamlfile.Parse(file, data)
	if err != nil {
		return nil, err
	}
	var list yamlfile.Node
	if err := root.Fields("a file of cases", map[string]any{"cases": &list}); err != nil {
		return nil, err
	}
	items, err := list.Items("cases")
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, root.Errorf("there is no case here; see docs/guides/gates.md")
	}
	for _, item := range items {
		c, err := parseCase(item)
		if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	return cases, nil
}

func parseCase(at yamlfile.Node) (*Case, error) {
	c := &Case{Place: at.Place(), request: Request{Kind: KindCall, Effect: Write, Targets: []Target{{}}}, facts: Facts{}}
	var tool, declared string
	var arguments map[string]any
	var facts yamlfile.Node
	r := &c.request
	err := at.Fields("a case", map[string]any{
		"name": &c.Name, "verdict": (*string)(&c.Verdict), "rules": &c.Rules, "tool": &tool, "declared": &declared, "args": &arguments, "actor": &r.Actor,
		"kind": &r.Kind, "operation": &r.Operation, "effect": &r.Effect, "urn": &r.Targets[0].URN, "column": &r.Targets[0].Column,
		"facts": &facts, "unknown": &c.unknown,
	})
	err = cmp.Or(err, checkChoice(at, "verdict", c.Verdict, verdicts), checkChoice(at, "kind", r.Kind, kinds), checkChoice(at, "effect", r.Effect, effects))
	if err != nil {
		return nil, err
	}
	if (r.Kind == KindCall) != (tool != "") || tool != "" && r.Operation+r.Targets[0].URN+r.Targets[0].Column != "" {
		return nil, at.Errorf("a case has either a tool with its args, or the kind change or rights with an operation and a urn")
	}
	if tool != "" {
		c.call = &Call{Actor: r.Actor, Tool: tool, Effect: declared}
		if c.call.Arguments, err = json.Marshal(arguments); err != nil {
			return nil, at.Errorf("args cannot be written as JSON")
		}
	}
	vocabulary := Vocabulary(r.Kind)
	find := func(at yamlfile.Node, name string) (Fact, error) {
		i := slices.IndexFunc(vocabulary, func(f Fact) bool { return f.Name == name })
		if i < 0 {
			return Fact{}, at.Errorf("a %s has no fact %.80q; see counterfoil gate rules --facts", r.Kind, name)
		}
		if _, derived := (scope{identify(Target{}), stated(r, nil)}).ResolveName(name); derived {
			return Fact{}, at.Errorf("%s follows from the request or the packs, and cannot be set", name)
		}
		return vocabulary[i], nil
	}
	for _, name := range c.unknown {
		if _, err := find(at, name); err != nil {
			return nil, err
		}
	}
	return c, facts.Each("facts", func(name string, key, value yamlfile.Node) error {
		fact, err := find(key, name)
		if err != nil {
			return err
		}
		c.facts[name], err = fact.read(func(out any) error { return value.Decode(name, out) })
		return err
	})
}

// Try judges a case, and records nothing. A call's facts come from the catalog
// if there is one. Otherwise the asset exists, and all else is empty.
func (g *Gate) Try(ctx context.Context, c *Case) (j *Judgement, err error) {
	request := c.request
	j = &Judgement{Request: &request}
	if c.call != nil {
		if j, err = g.JudgeCall(ctx, *c.call); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Place, err)
		}
		if g.Catalog != nil && j.Trouble != nil {
			return nil, fmt.Errorf("%s: cannot read the catalog: %w", c.Place, j.Trouble)
		}
		j.Request.Facts["catalog.readable"], j.Trouble = true, nil
	}
	targets := slices.Clone(j.Request.targets())
	for i, target := range targets {
		facts := Facts{}
		if c.call == nil || g.Catalog == nil {
			facts = EmptyFacts(request.Kind, "")
			facts["asset.exists"] = c.call == nil || target.URN != ""
		}
		if c.call != nil {
			maps.Copy(facts, recallFacts(nil))
		}
		for _, layer := range []Facts{j.Request.Facts, target.Facts, c.facts} {
			maps.Copy(facts, layer)
		}
		maps.DeleteFunc(facts, func(name string, _ any) bool { return slices.Contains(c.unknown, name) })
		targets[i].Facts = facts
	}
	j.Request.Facts, j.Request.Targets = nil, targets
	j.Decision = g.Policy.Evaluate(j.Request)
	return j, nil
}

// Met reports whether a decision is the one that the case expects.
func (c *Case) Met(d *Decision) bool {
	return d.Verdict == c.Verdict && (c.Rules == nil || slices.Equal(union(nil, c.Rules), union(nil, d.Rules)))
}
