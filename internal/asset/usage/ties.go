package usage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// A Link is a way in which one run rests on another. The names are signed into campaigns.
type Link string

// The links, from the most to the least telling.
const (
	Conversation  Link = "conversation"
	History       Link = "history"
	SharedHistory Link = "shared-history"
	SpanLink      Link = "span-link"
	Follows       Link = "follows"
	FollowsRef    Link = "follows-ref"
	Cites         Link = "cites"
	SameTrace     Link = "same-trace"
	Written       Link = "written"
)

// A Topic is what two linked runs have in common, such as one conversation. The index
// finds runs by its Link and Key.
type Topic struct {
	Link Link
	Key  string
	// Detail tells apart the topics that the index does not.
	Detail string
}

// A Tie is a topic with a time, in microseconds. A run rests on another if it takes a
// topic no earlier than the other gives it.
type Tie struct {
	Topic
	At int64
}

// Ties are all that can link a run to others.
type Ties struct {
	Gives, Takes []Tie
	// Spans are those of the run and around it, to which a span link can point.
	Spans []string
	// EarlierTurns says that the run's messages show turns from before it.
	EarlierTurns bool
}

// Writes reports whether a dependency was written, whether or not it was also read.
func Writes(item *dbom.Item) bool { return item.Access != "" || item.Role == "output-target" }

// citedReceipt returns the id of the receipt whose Document a dependency is, or "".
func citedReceipt(item *dbom.Item) string {
	digits, ok := strings.CutPrefix(item.URN, urn.ReceiptDocument)
	if !ok || item.Role == "output-target" {
		return ""
	}
	return hashid.Receipt + digits
}

// Ties returns those of the run. It gives its trace to span links with no Detail; they
// take it with the span that they point to.
func (r *Run) Ties() Ties {
	started, ended := r.Started.UnixMicro(), r.Ended.UnixMicro()
	t := Ties{Gives: make([]Tie, 0, 4), Takes: make([]Tie, 0, 4), Spans: append(make([]string, 0, 1+len(r.Items)), r.SpanID)}
	if r.TraceID != "" {
		t.give(SameTrace, r.TraceID, "", ended)
		t.take(SameTrace, r.TraceID, "", started)
		t.give(Follows, r.TraceID, "", started)
		t.give(SpanLink, r.TraceID, "", started)
	}
	t.give(Cites, r.ID, "", started)
	for _, ref := range r.Refs {
		t.give(FollowsRef, ref, "", started)
	}
	for i := range r.Items {
		item := &r.Items[i]
		if item.SpanID != "" && item.Type != dbom.TypeLink {
			t.Spans = append(t.Spans, item.SpanID)
		}
		if item.CallID != "" {
			t.give(History, item.CallID, "", started)
		}
		switch item.Type {
		case dbom.TypeLink:
			t.addLink(item, started, ended)
		case dbom.TypeDependency:
			t.addDependency(r, item)
		}
	}
	if t.EarlierTurns {
		t.shareHistory(started)
	}
	slices.Sort(t.Spans)
	t.Spans = slices.Compact(t.Spans)
	return t
}

func (t *Ties) give(link Link, key, detail string, at int64) {
	t.Gives = append(t.Gives, Tie{Topic{link, key, detail}, at})
}

func (t *Ties) take(link Link, key, detail string, at int64) {
	t.Takes = append(t.Takes, Tie{Topic{link, key, detail}, at})
}

func (t *Ties) addLink(item *dbom.Item, started, ended int64) {
	t.EarlierTurns = t.EarlierTurns || item.Via == dbom.LinkEarlierTurns
	for _, key := range item.Keys {
		switch item.Via {
		case dbom.LinkConversation:
			// A turn can use one that started before it, and one that ended while it ran.
			t.give(Conversation, key, "", started)
			t.take(Conversation, key, "", started)
			t.give(Conversation, key, "ended", ended)
			t.take(Conversation, key, "ended", ended)
		case dbom.LinkHistory:
			t.take(History, key, "", ended)
		case dbom.LinkSpan:
			trace, span, _ := strings.Cut(key, "-")
			t.take(SpanLink, trace, span, ended)
		case dbom.LinkFollows:
			t.take(Follows, key, "", ended)
		case dbom.LinkFollowsRef:
			t.take(FollowsRef, key, "", ended)
		case dbom.LinkAnchor:
			t.Spans = append(t.Spans, key)
		}
	}
}

// shareHistory takes runs whose histories hold the same call for turns of one conversation.
// Nothing else shows that a turn rests on one that called no tool.
func (t *Ties) shareHistory(started int64) {
	for _, tie := range t.Takes {
		if tie.Link == History {
			t.give(SharedHistory, tie.Key, "", started)
			t.take(SharedHistory, tie.Key, "", started)
		}
	}
}

// addDependency ties what is written to what is read. Where either side has no URN, the
// last part of the name decides.
func (t *Ties) addDependency(r *Run, item *dbom.Item) {
	const resolved, unresolved = "resolved", "unresolved"
	if item.Via == "tool-result" || item.Via == "service" {
		return
	}
	if id := citedReceipt(item); id != "" {
		t.take(Cites, id, "", r.Ended.UnixMicro())
		return
	}
	key := cmp.Or(NameKey(item), item.URN)
	if dataset, ok := urn.ParseDataset(item.URN); ok {
		key = Key(dataset.Name)
	}
	if key == "" {
		return
	}
	started, ended := r.TimesOf(item)
	writes := Writes(item)
	if writes {
		t.give(Written, key, cmp.Or(item.URN, unresolved), started.UnixMicro())
	}
	if writes && item.URN != "" {
		t.give(Written, key, resolved, started.UnixMicro())
	}
	if !writes || item.Access == dbom.AccessReadWrite {
		t.take(Written, key, cmp.Or(item.URN, resolved), ended.UnixMicro())
		t.take(Written, key, unresolved, ended.UnixMicro())
	}
}
