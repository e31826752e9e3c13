package compiler

import (
	"slices"
	"sort"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// nameAgents decides which spans are agents and which agent or tool each span
// belongs to.
func (k *compilation) nameAgents() {
	root := k.run.root
	wrapper := root != nil && k.isWrapper(root)
	var first *node
	for _, n := range k.run.members {
		if up := n.up; up != nil && up.survivor().run == k.run {
			up = up.survivor()
			n.aside = up.aside || up.judges && up != root || up.kind == dialect.KindTool && !dialect.IsHandoff(up.name.text)
			n.owner = up.owner
			if up.kind == dialect.KindTool || !up.agentName.isZero() {
				n.owner = up
			}
		} else if root != nil && n != root && !root.agentName.isZero() {
			n.owner = root
		}
		if n.sameAs != nil {
			continue
		}
		if n != root || !wrapper {
			n.agentName = agentName(n, n == root)
		}
		if !n.agentName.isZero() && n.owner == nil && (first == nil || byStart(n, first) < 0) {
			first = n
		}
	}
	if first != nil {
		k.doc.Header.Agent = k.publicName(first, first.agentName).text
	} else if i := slices.IndexFunc(k.nodes, func(n *node) bool { return n.agent != "" && n.owner == nil }); i >= 0 && root == nil {
		k.doc.Header.Agent = k.publicName(k.nodes[i], name{text: k.nodes[i].agent}).text
	}
}

// isWrapper reports whether the top span only holds agents, whatever it is called.
func (k *compilation) isWrapper(root *node) bool {
	if root.agent != "" || !root.guessed {
		return false
	}
	return slices.ContainsFunc(k.nodes, func(n *node) bool {
		realAgent := n.kind == dialect.KindAgent && !n.guessed && k.publicName(n, n.name).text != "" || n.kind.CanBeRun() && n.agent != ""
		return realAgent && n.holdsCall && (n.caller == root || n.caller == root.caller)
	})
}

// agentName returns the name under which a span is an agent of its own.
func agentName(n *node, isRoot bool) name {
	var found name
	switch {
	case !n.kind.CanBeRun():
	case !n.name.isZero() && !n.guessed:
		found = n.name
	case n.agent != "" && n.holdsCall:
		found.text = n.agent
	// OpenInference marks even an output parser as an agent, if its name has that word.
	case isRoot || n.kind == dialect.KindAgent && n.holdsCall:
		found = n.name
	}
	// A client and a server can both report one agent, and a graph's nodes all name theirs.
	above := n.owner
	for n.kind != dialect.KindAgent && above != nil && above.kind == dialect.KindTool {
		above = above.owner
	}
	if above != nil && found.text != "" && sameSpelling(above.agentName.text, found.text) && !isOtherVersion(n, above) {
		return name{}
	}
	return found
}

// isOtherVersion reports whether an agent called another version of itself,
// which a recall of that version must find.
func isOtherVersion(n, above *node) bool {
	return n.kind == dialect.KindAgent && n.version != "" && above.version != "" && n.version != above.version
}

// otherAgent returns the agent that a call says it works for, the first time, if no span stands for that agent.
func (k *compilation) otherAgent(n *node) name {
	if n.agent == "" || n.kind != dialect.KindModel && n.kind != dialect.KindTool || n.owner != nil && n.owner.agentName.text == n.agent {
		return name{}
	}
	if slices.Contains(k.otherAgents, n.agent) {
		return name{}
	}
	k.otherAgents = append(k.otherAgents, n.agent)
	other := k.publicName(n, name{text: n.agent})
	listed := other.text == k.doc.Header.Agent || slices.ContainsFunc(k.nodes, func(each *node) bool {
		return sameSpelling(each.agentName.text, n.agent) || !each.agentName.isZero() && k.publicName(each, each.agentName).text == other.text
	})
	if listed {
		return name{}
	}
	return other
}

// isHandoff reports whether a tool only passed control to another agent. One that is named so did
// not, if the same agent went on with the same instructions: transfer_to_account moves money.
func (k *compilation) isHandoff(tool *Fact) bool {
	if !dialect.IsHandoff(tool.name.text) {
		return false
	}
	next := sort.Search(len(k.calls), func(i int) bool { return k.calls[i].start > tool.start })
	if next == 0 || next == len(k.calls) {
		return true
	}
	before, after := k.calls[next-1], k.calls[next]
	return before.owner != after.owner || before.agent != after.agent || before.instructions != after.instructions
}
