package compiler

import (
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// maxAnchors bounds the spans that a receipt lists for others to link to.
const maxAnchors = 256

// addContext adds what holds for the run as a whole: its links to other runs,
// where it paused, its prompts and its subjects.
func (k *compilation) addContext(inOrder []*node) error {
	from := len(k.doc.Items)
	described := make([]*node, 0, 16)
	for _, nodes := range [][]*node{k.run.above, k.run.members} {
		for _, n := range nodes {
			if n.own.context != noContext {
				described = append(described, n)
			}
		}
	}
	k.addLinks(described, inOrder)
	for _, n := range described {
		if n.own.paused {
			k.addTimed(n, dbom.TypePause)
		}
	}
	subjects := subjectsOf(described, k.run.keyed)
	k.addPrompts(described)
	if len(subjects) > 0 {
		k.doc.Items = append(k.doc.Items, dbom.Item{Type: dbom.TypeSubject, SpanID: k.doc.Header.SpanID, Keys: subjects})
	}
	return k.finishItems(k.doc.Items[from:])
}

func subjectsOf(groups ...[]*node) (subjects []string) {
	for _, nodes := range groups {
		for _, n := range nodes {
			subjects = append(subjects, n.own.subjects...)
		}
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

func (k *compilation) addTimed(n *node, itemType string) *dbom.Item {
	k.doc.Items = append(k.doc.Items, dbom.Item{
		Type: itemType, SpanID: n.span.String(), Started: time.Unix(0, n.start).UTC(), Ended: time.Unix(0, n.end).UTC(),
	})
	return &k.doc.Items[len(k.doc.Items)-1]
}

func (k *compilation) addLinks(described, inOrder []*node) {
	link := func(via string, keys []string) {
		k.doc.Items = append(k.doc.Items, dbom.Item{Type: dbom.TypeLink, SpanID: k.doc.Header.SpanID, Via: via, Keys: sortedSet(keys)})
	}
	var conversations, links, follows, followsRefs, history []string
	for i, n := range described {
		if i > 0 && n.own.context == described[i-1].own.context {
			continue
		}
		conversations, links = append(conversations, n.own.conversations...), append(links, n.own.links...)
		follows, followsRefs = append(follows, n.own.follows...), append(followsRefs, n.own.followsRefs...)
	}
	for _, n := range inOrder {
		for _, id := range n.history {
			if !k.made[id] {
				k.made[id] = true // It need not be listed again.
				history = append(history, id.String())
			}
		}
	}
	for _, each := range []struct {
		via  string
		keys []string
	}{
		{dbom.LinkConversation, conversations}, {dbom.LinkSpan, links}, {dbom.LinkFollows, follows},
		{dbom.LinkFollowsRef, followsRefs}, {dbom.LinkHistory, history}, {dbom.LinkAnchor, k.anchors()},
	} {
		if len(each.keys) > 0 {
			link(each.via, each.keys)
		}
	}
	if k.earlierTurns {
		link(dbom.LinkEarlierTurns, nil)
	}
}

// anchors returns the spans above the run, and those within it that send a
// request or a message and have no item.
func (k *compilation) anchors() (ids []string) {
	for n := k.run.tree.find(k.run.id); n != nil && !n.parent.IsEmpty() && len(ids) < maxAnchors; n = n.up {
		ids = append(ids, n.parent.String())
	}
	for _, n := range k.nodes {
		hasNoItem := n.kind == dialect.KindPlain || n.kind == dialect.KindService && n.peer == "" && !n.readsNothing
		if n.outgoing && hasNoItem && len(ids) < maxAnchors {
			ids = append(ids, n.hexID())
		}
	}
	return ids
}

// addPrompts adds an item for each model call that names a prompt. Other spans
// get one only for a prompt that neither a model call nor the span above names,
// since some instrumentations copy it to every span.
func (k *compilation) addPrompts(described []*node) {
	type prompt struct{ name, version string }
	of := func(n *node) prompt { return prompt{n.own.prompt.text, n.own.promptVersion} }
	described = slices.DeleteFunc(described, func(n *node) bool { return n.own.prompt.isZero() && n.own.promptVersion == "" })
	if len(described) == 0 {
		return
	}
	used := map[prompt]bool{}
	for _, n := range described {
		used[of(n)] = used[of(n)] || n.kind == dialect.KindModel
	}
	for _, n := range described {
		repeated := used[of(n)] || n.up != nil && of(n.up) == of(n)
		if n.kind == dialect.KindModel || !repeated || !n.own.prompt.committed.IsZero() {
			item := k.addTimed(n, dbom.TypePrompt)
			item.Name, item.NameCommitment, item.Version = n.own.prompt.text, n.own.prompt.committed, n.own.promptVersion
		}
	}
}
