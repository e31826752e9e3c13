package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

// The bounds on an outline: the branches of lineage that are named, and the agents
// that are named on the changed asset and on each branch.
const maxBranches, maxDirectAgents, maxBranchAgents = 4, 3, 1

// maxFollowing bounds the nodes of runs that rest on others.
const maxFollowing = 14

// Outline is [Service.BlastRadius] for a picture of all of some findings. Where that
// would have to leave groups out, this merges them: agents into one node, and assets into
// the first of their branch. A run that rests on another is drawn after that one.
func Outline(c *impact.Summary, findings *impact.FindingList) *Graph {
	steps, d := samplesOf(findings), newDrawing(c)
	if groups := groupFindings(steps[0]); len(groups) <= maxSingles {
		d.addGroups(groups)
	} else {
		d.addMerged(steps[0])
	}
	room := len(d.nodes) + maxFollowing
	for _, following := range steps[1:] {
		d.addFollowing(following, findings.Len() <= maxSingles, room)
	}
	d.addRests(c)
	return &Graph{Nodes: d.nodes, ScanComplete: true}
}

// A pile is the findings that have one key.
type pile struct {
	key      string
	findings []*sample
}

// piles sorts findings by a key, the largest pile first.
func piles(findings []*sample, key func(*sample) string) (sorted []pile) {
	byKey := map[string][]*sample{}
	for _, f := range findings {
		byKey[key(f)] = append(byKey[key(f)], f)
	}
	for _, name := range slices.Sorted(maps.Keys(byKey)) {
		sorted = append(sorted, pile{name, byKey[name]})
	}
	slices.SortStableFunc(sorted, func(a, b pile) int { return total(b.findings) - total(a.findings) })
	return sorted
}

func merge(some []pile) (findings []*sample) {
	for _, p := range some {
		findings = append(findings, p.findings...)
	}
	return findings
}

// StepOf returns the [Node.Step] of a finding, which is 0 if it rests on no other run.
func StepOf(f *impact.Finding) int { return min(len(f.Chain), 2) }

// addFollowing draws runs of one step after those that they rest on, until the drawing has so many nodes.
func (d *drawing) addFollowing(findings []*sample, singly bool, room int) {
	parentOf := func(f *sample) int {
		if second := f.second.holder(); d.nodes[second].Step == 1 {
			return second
		}
		if first := f.first.holder(); d.nodes[first].Step == 0 {
			return first
		}
		return 0
	}
	for _, p := range piles(findings, func(f *sample) string {
		if singly {
			return f.Receipt
		}
		return fmt.Sprint(parentOf(f), " ", f.State, " ", f.Agent)
	}) {
		if len(d.nodes) >= room {
			return
		}
		f := p.findings[0]
		node := Node{Label: cmp.Or(f.Agent, "an unnamed agent"), Agent: f.Agent, Step: StepOf(f.Finding), Detail: f.Reason.Meaning(), Link: lastLink(f)}
		if slices.ContainsFunc(p.findings, func(other *sample) bool { return lastLink(other) != node.Link }) {
			node.Link = ""
		}
		d.addGroup(parentOf(f), node, p.findings)
	}
}

func lastLink(f *sample) usage.Link {
	if len(f.Links) == 0 {
		return ""
	}
	return f.Links[len(f.Links)-1]
}

// addMerged draws findings that fall into too many groups.
func (d *drawing) addMerged(findings []*sample) {
	var direct, downstream []*sample
	for _, f := range findings {
		if len(f.Path) < 2 {
			direct = append(direct, f)
		} else {
			downstream = append(downstream, f)
		}
	}
	d.addAgents(0, direct, maxDirectAgents)
	branches := piles(downstream, func(f *sample) string { return f.Path[1] })
	for i, branch := range branches {
		if i == maxBranches && len(branches) > i+1 {
			node := Node{Kind: NodeAsset, Label: fmt.Sprint(len(branches)-i, " more branches"), Detail: "of lineage"}
			d.addAgents(d.add(0, node), merge(branches[i:]), 0)
			break
		}
		node := Node{Kind: NodeAsset, Label: ShortName(branch.key), Asset: branch.key}
		used := piles(branch.findings, func(f *sample) string { return UsedAsset(f.Finding) })
		if beyond := slices.DeleteFunc(used, func(p pile) bool { return p.key == branch.key }); len(beyond) > 0 {
			node.Detail = fmt.Sprint("and ", len(beyond), " further down")
		}
		d.addAgents(d.add(0, node), branch.findings, maxBranchAgents)
	}
}

// addAgents names, in each state, up to so many agents that have a tenth of its
// runs, and adds one node for the others.
func (d *drawing) addAgents(parent int, findings []*sample, most int) {
	for _, state := range worstFirst {
		inState := slices.DeleteFunc(slices.Clone(findings), func(f *sample) bool { return f.State != state })
		agents := piles(inState, func(f *sample) string { return f.Agent })
		for i, agent := range agents {
			if left := len(agents) - i; left > 1 && (i >= most || 10*total(agent.findings) < total(inState)) {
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
