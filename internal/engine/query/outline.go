package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

// The bounds on an outline: the branches of lineage that are named, and the agents
// that are named on the changed asset and on each branch.
const maxBranches, maxDirectAgents, maxBranchAgents = 4, 3, 1

// Outline is BlastRadius for a picture. Where that would have to leave groups out,
// this merges them: agents into one node, and assets into the first of their branch.
func (s *Service) Outline(ctx context.Context, id string) (*Graph, error) {
	c, findings, complete, err := s.sample(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Graph{c.ID, outline(&c.Summary, findings), complete}, nil
}

// Outline draws the findings of this page, with all the others that it counts as a rest.
func (w *WhatIf) Outline() *Graph {
	return &Graph{Nodes: outline(&w.Summary, w.Findings), ScanComplete: w.ScanComplete && !w.Truncated}
}

// A pile is the findings that have one key.
type pile struct {
	key      string
	findings []*impact.Finding
}

// piles sorts findings by a key, the largest pile first.
func piles(findings []*impact.Finding, key func(*impact.Finding) string) (sorted []pile) {
	byKey := map[string][]*impact.Finding{}
	for _, f := range findings {
		byKey[key(f)] = append(byKey[key(f)], f)
	}
	for _, name := range slices.Sorted(maps.Keys(byKey)) {
		sorted = append(sorted, pile{name, byKey[name]})
	}
	slices.SortStableFunc(sorted, func(a, b pile) int { return len(b.findings) - len(a.findings) })
	return sorted
}

func merge(some []pile) (findings []*impact.Finding) {
	for _, p := range some {
		findings = append(findings, p.findings...)
	}
	return findings
}

func outline(c *impact.Summary, findings []impact.Finding) []Node {
	if len(groupFindings(findings)) <= maxSingles {
		return draw(c, findings)
	}
	// With no findings, a drawing is the root and a rest for each state.
	bare := draw(c, nil)
	root, d := bare[0], new(drawing)
	root.Count, root.State = 0, ""
	d.add(-1, root)
	var direct, downstream []*impact.Finding
	drawn := map[materiality.State]int{}
	for i := range findings {
		drawn[findings[i].State]++
		if len(findings[i].Path) < 2 {
			direct = append(direct, &findings[i])
		} else {
			downstream = append(downstream, &findings[i])
		}
	}
	d.addAgents(0, direct, maxDirectAgents)
	branches := piles(downstream, func(f *impact.Finding) string { return f.Path[1] })
	for i, branch := range branches {
		if i == maxBranches && len(branches) > i+1 {
			node := Node{Kind: NodeAsset, Label: fmt.Sprint(len(branches)-i, " more branches"), Detail: "of lineage"}
			d.addAgents(d.add(0, node), merge(branches[i:]), 0)
			break
		}
		node := Node{Kind: NodeAsset, Label: ShortName(branch.key), Asset: branch.key}
		if beyond := slices.DeleteFunc(piles(branch.findings, usedAsset), func(p pile) bool { return p.key == branch.key }); len(beyond) > 0 {
			node.Detail = fmt.Sprint("and ", len(beyond), " further down")
		}
		d.addAgents(d.add(0, node), branch.findings, maxBranchAgents)
	}
	for _, rest := range bare[1:] {
		rest.Count -= drawn[rest.State]
		if rest.Count > 0 {
			d.add(0, rest)
		}
	}
	return d.nodes
}

// addAgents names, in each state, up to so many agents that have a tenth of its
// runs, and adds one node for the others.
func (d *drawing) addAgents(parent int, findings []*impact.Finding, most int) {
	for _, state := range worstFirst {
		inState := slices.DeleteFunc(slices.Clone(findings), func(f *impact.Finding) bool { return f.State != state })
		agents := piles(inState, func(f *impact.Finding) string { return f.Agent })
		for i, agent := range agents {
			if left := len(agents) - i; left > 1 && (i >= most || 10*len(agent.findings) < len(inState)) {
				label := fmt.Sprint(left, " agents")
				if i > 0 {
					label = fmt.Sprint(left, " other agents")
				}
				d.addGroup(parent, Node{Label: label}, merge(agents[i:]))
				break
			}
			d.addGroup(parent, Node{Label: cmp.Or(agent.key, "an unnamed agent"), Agent: agent.key}, agent.findings)
		}
	}
}

func (d *drawing) addGroup(parent int, node Node, findings []*impact.Finding) {
	node.Kind = NodeGroup
	node.State = findings[0].State
	node.Count = len(findings)
	node.Asset = usedAsset(findings[0])
	for _, f := range findings {
		if f.Quarantined {
			node.Quarantined++
		}
		if usedAsset(f) != node.Asset {
			node.Asset = ""
		}
	}
	d.add(parent, node)
}
