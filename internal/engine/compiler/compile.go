package compiler

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
	"sort"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// compiling is a node's state while its run is compiled.
type compiling struct {
	// owner is the nearest agent or tool above that has an item.
	owner *node
	// aside is set below a tool or a judge, where nothing gives the run's answer.
	aside bool
	// agentName is set if the span has an agent item.
	agentName name
	outcome   dialect.Status
	// explained is set if something below a call shows what data it used.
	explained bool
	// failedQuery is set if a query below a tool failed and none succeeded.
	failedQuery, goodQuery bool
	// searched is set if one of the span's queries may have given documents.
	searched bool
	// listsDocuments is set if a retrieval or another tool is below, which accounts for its own.
	listsDocuments bool
	// lastRequest is the latest request to a model's API that a model call accounts for.
	lastRequest *node
	// cited is the evidence that other spans state about this one.
	cited []dependency
	// host is the tool that made this query or request, though it is beside it in the tree.
	host *node
	// callsOut is set if a tool reached a service or an agent that shows nothing of itself.
	callsOut bool
	// remoteCall is set for such a service or agent.
	remoteCall bool
	// holdsReport is set if a second report of a call is below.
	holdsReport bool
	// served is the report of this call by the server that ran it.
	served *node
	// leave is the span that says who allowed or refused a tool call.
	leave *node
	// spanless are the tool calls that a model asked for and that have no span.
	spanless []*node
	// asker is that model, for each of them.
	asker *node
	// betweenCalls is set if the application ran such a call before the next model call.
	betweenCalls bool
	// asked is the request that a tool's span answers.
	asked *request
	// taken is set for a tool's span once it is paired with a model call.
	taken bool
	// next is the model call that followed this one in the same agent.
	next *node
	id   string
}

// A compilation turns one run into one document.
type compilation struct {
	*Compiler
	run     *Run
	catalog Catalog
	doc     *dbom.Document
	gaps    dialect.GapSet
	// nodes are the run's spans without duplicates, parents first.
	nodes []*node
	// cutAt is the length at which this run's values are cut, if any is.
	cutAt int64
	// ran maps the text of each query that a database span shows to that span.
	ran map[tag]*node
	// calls are the model calls in order of start, and models those that were offered tools.
	calls, models []*node
	// otherAgents are those that only calls name.
	otherAgents []string
	// assets has the index of the latest item for each asset, among spans that have many.
	assets  map[[3]string]int
	scratch []byte
	order   byBytes
	// sessions has the states that earlier queries may have left a connection in,
	// by platform. sessionOrder lists its keys.
	sessions     map[string][]sqlscan.Session
	sessionOrder []string
	// made has the ids of the run's own calls.
	made map[tag]bool
	// earlierTurns is set if the run's messages show turns from before it.
	earlierTurns bool
	// values stand for what the run's agents and workflows were started with.
	values map[tag]bool
}

// Compile returns the document for a run, ready to be sealed. With a nil
// catalog, tables stay names. The error for a run that contradicts itself is a
// [*ContradictionError].
func (c *Compiler) Compile(run *Run, catalog Catalog) (*dbom.Document, error) {
	if run.problem != "" {
		return nil, &ContradictionError{run.tree.id, run.id, run.problem}
	}
	k := &compilation{Compiler: c, run: run, catalog: catalog, doc: documents.Get().(*dbom.Document), gaps: run.gaps}
	inOrder := k.begin()
	k.header()
	k.nameAgents()
	k.calls = modelCalls(inOrder)
	k.attribute(inOrder, k.matchRequests(inOrder))
	k.findUnrecordedModels(inOrder)
	k.survey()
	k.doc.Items = slices.Grow(k.doc.Items, k.countItems())
	for _, n := range inOrder {
		if n.kind == dialect.KindModel && len(n.offered) > 0 {
			k.models = append(k.models, n)
		}
	}
	for _, n := range inOrder {
		if err := k.addItems(n); err != nil {
			return nil, err
		}
	}
	if err := k.addContext(inOrder); err != nil {
		return nil, err
	}
	if err := k.addOutput(inOrder); err != nil {
		return nil, err
	}
	k.doc.Header.Gaps = k.gaps.Codes()
	return k.doc, nil
}

// countItems returns about how many items the run will have. They are large, so
// both room to spare and growing are costly.
func (k *compilation) countItems() int {
	items := 2 // the output, and a link or the subject
	for _, n := range k.nodes {
		if !n.agentName.isZero() || n.kind.IsCall() && n.kind != dialect.KindQuery {
			items++
		}
		items += len(n.dependencies) + len(n.evaluations) + 2*len(n.spanless)
		for i := range n.queries {
			if n.kind == dialect.KindQuery || k.ran[n.queries[i].text] == nil {
				items += len(n.queries[i].Tables)
			}
		}
	}
	return items
}

// begin clears what an earlier compilation left, and returns the nodes by start.
func (k *compilation) begin() (inOrder []*node) {
	k.nodes = make([]*node, 0, len(k.run.members))
	for _, n := range k.run.members {
		n.compiling = compiling{outcome: n.status}
		if n.sameAs == nil {
			k.nodes = append(k.nodes, n)
		}
	}
	inOrder = slices.Clone(k.nodes)
	slices.SortFunc(inOrder, byStart)
	return inOrder
}

// callerOf returns the call or agent of this run that n was made for, if any.
func (k *compilation) callerOf(n *node) *node {
	if n.host != nil {
		return n.host
	}
	if n.caller == nil || n.caller.survivor().run != k.run {
		return nil
	}
	return n.caller.survivor()
}

// survey passes up to each call what the spans below it show.
func (k *compilation) survey() {
	for _, n := range slices.Backward(k.run.members) {
		k.cutAt = max(k.cutAt, n.own.cutAt)
		if n.sameAs == nil {
			k.surveyEvidence(n)
		}
		for _, call := range n.spanless {
			k.surveyEvidence(call)
		}
		caller := k.callerOf(n)
		// Frameworks also put steps around and within a call that repeat its attributes.
		if n.unread && (n.kind != dialect.KindStep || !n.holdsCall && (caller == nil || !caller.kind.IsCall())) {
			k.gaps |= dialect.GapUnknownSpan
		}
		if caller == nil {
			continue
		}
		if n.own.decision != "" && caller.kind == dialect.KindTool {
			caller.leave = n
		}
		switch {
		case n.sameAs != nil:
		case n.kind == dialect.KindOutcome && caller.outcome != dialect.StatusError:
			caller.outcome = n.status
		case n.kind == dialect.KindQuery && n.status == dialect.StatusError:
			caller.failedQuery = true
		case n.kind == dialect.KindQuery:
			caller.goodQuery = true
		}
		caller.listsDocuments = caller.listsDocuments || n.listsDocuments || n.sameAs == nil && (n.kind == dialect.KindRetrieval || n.kind == dialect.KindTool)
		// A call below a tool, a sub-agent's too, is judged on its own.
		caller.explained = caller.explained || n.sameAs == nil && (n.explained || n.kind == dialect.KindAgent && n.holdsCall ||
			n.kind.IsCall() && n.kind != dialect.KindModel && n.kind != dialect.KindQuery)
	}
	for _, n := range k.nodes {
		n.failedQuery = n.failedQuery && !n.goodQuery
		if n.kind == dialect.KindTool && n.outcome == dialect.StatusUnknown && n.failedQuery {
			n.outcome = dialect.StatusError
		}
	}
}

func (k *compilation) surveyEvidence(n *node) {
	if shown := n.evidence(); shown != n.Fact {
		k.gaps |= shown.gaps
		n.explained = n.explained || len(shown.dependencies) > 0 || slices.ContainsFunc(shown.queries, func(q query) bool { return len(q.Tables) > 0 })
	}
	if n.argumentsCut && n.input.IsZero() && n.evidence().input.IsZero() {
		k.gaps |= dialect.GapTruncatedContent
	}
	for i := range n.queries {
		n.explained = n.explained || len(n.queries[i].Tables) > 0
		if n.kind == dialect.KindQuery {
			if k.ran == nil {
				k.ran = map[tag]*node{}
			}
			k.ran[n.queries[i].text] = n
		}
	}
	for _, dep := range n.dependencies {
		if user := k.user(n, &dep); user != n {
			user.cited = append(user.cited, dep)
			user.explained = true
		} else {
			n.explained = true
		}
	}
}

// user returns the span that used a dependency which n states.
func (k *compilation) user(n *node, dep *dependency) *node {
	if !dep.span.IsEmpty() {
		if user := k.run.tree.find(dep.span); user != nil && user.survivor().run == k.run {
			return user.survivor()
		}
	}
	return n
}

func (k *compilation) header() {
	run, top := k.run, k.run.root
	h := &k.doc.Header
	*h = dbom.Header{
		Kind: dbom.KindRun, Profile: run.profile(), TraceID: run.tree.id.String(), SpanID: run.id.String(),
		Started: time.Unix(0, run.start).UTC(), Ended: time.Unix(0, run.end).UTC(), Status: dbom.StatusUnknown,
	}
	if top != nil {
		h.Status = top.status.String()
	} else {
		top = k.nodes[slices.IndexFunc(k.nodes, func(n *node) bool { return n.span == run.id })]
	}
	h.Service, h.Environment = top.service, top.environment
	for _, n := range slices.Concat(k.nodes, run.keyed, run.above) {
		h.Refs = append(h.Refs, n.refs...)
	}
	slices.Sort(h.Refs)
	h.Refs = slices.Compact(h.Refs)
}

// addItems adds a span's items in the order of their types' names.
func (k *compilation) addItems(n *node) error {
	from := len(k.doc.Items)
	if !n.agentName.isZero() {
		item := k.addCall(n, dbom.TypeAgent, k.publicName(n, n.agentName))
		item.Version, item.Instructions = n.version, n.instructions
	} else if other := k.otherAgent(n); !other.isZero() {
		k.addCall(n, dbom.TypeAgent, other)
	}
	k.addDependencies(n)
	for _, call := range n.spanless {
		k.addDependencies(call)
	}
	for _, e := range n.evaluations {
		item := k.add(n, dbom.TypeEvaluation)
		item.Name, item.NameCommitment, item.Score, item.Label = e.name.text, e.name.committed, e.score, e.label
	}
	switch n.kind {
	case dialect.KindModel:
		item := k.addCall(n, dbom.TypeModel, n.name)
		if n.name.isZero() {
			item.Name = n.responseModel
		}
		item.ResponseModel, item.Provider = n.responseModel, n.provider
		item.InputTokens, item.OutputTokens, item.CachedTokens = n.inputTokens, n.outputTokens, n.cachedTokens
		item.Instructions, item.CallID = n.instructions, n.call.String()
	case dialect.KindRetrieval:
		item := k.addCall(n, dbom.TypeRetrieval, n.name)
		item.Keys, item.KeyCoverage = sortedSet(n.documents), cmp.Or(n.documentCoverage, coverageNone)
		// A memory is a part of nothing, so its id is all the name that it has.
		if !slices.ContainsFunc(n.dependencies, func(dep dependency) bool { return dep.via == dialect.ViaMemory }) {
			item.Via = n.documentsBy
		}
	}
	k.addSearch(n)
	for _, call := range n.spanless {
		k.addSearch(call)
	}
	if n.kind == dialect.KindTool {
		k.addTool(n)
	}
	for _, call := range n.spanless {
		k.addTool(call).Via = dialect.ViaMessage
	}
	return k.finishItems(k.doc.Items[from:])
}

func (k *compilation) addTool(n *node) *dbom.Item {
	item := k.addCall(n, dbom.TypeTool, n.name)
	item.Effect = cmp.Or(n.effect, k.tools[n.name.text].Effect, dialect.EffectUnknown)
	item.Schema, item.CallID = k.toolSchema(n), n.call.String()
	if n.asked != nil {
		item.CallID = cmp.Or(n.asked.call, n.call).String() // Later messages have the model's id.
	}
	leave := cmp.Or(n.leave, n).own
	item.Decision, item.DecidedBy = leave.decision, leave.decidedBy
	return item
}

// sortedSet returns a sorted copy with no repeats.
func sortedSet(values []string) []string {
	values = slices.Clone(values)
	slices.Sort(values)
	return slices.Compact(values)
}

func (k *compilation) add(n *node, itemType string) *dbom.Item {
	// The room beyond the items is zero, so the new one need not be copied there.
	k.doc.Items = slices.Grow(k.doc.Items, 1)[:len(k.doc.Items)+1]
	item := &k.doc.Items[len(k.doc.Items)-1]
	item.Type, item.SpanID = itemType, n.hexID()
	if owner := cmp.Or(n.host, n.owner); owner != nil {
		item.Parent = owner.hexID()
	}
	return item
}

func (n *node) hexID() string {
	if n.id == "" {
		n.id = n.span.String()
	}
	return n.id
}

func (k *compilation) addCall(n *node, itemType string, called name) *dbom.Item {
	item := k.add(n, itemType)
	item.Name, item.NameCommitment = called.text, called.committed
	item.Started = time.Unix(0, n.start).UTC()
	item.Ended = time.Unix(0, n.end).UTC()
	item.Status = n.outcome.String()
	if itemType == dbom.TypeAgent {
		return item
	}
	item.Input, item.Output = n.input, n.output
	if !n.embedding && (n.input.IsZero() || n.output.IsZero() && n.outcome == dialect.StatusOK && n.asker == nil) {
		k.gaps |= dialect.GapNoContent
	}
	return item
}

// finishItems salts one span's items and orders those of a type by their bytes.
func (k *compilation) finishItems(items []dbom.Item) error {
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].Type == items[0].Type {
			n++
		}
		if err := k.saltAndSort(items[:n]); err != nil {
			return err
		}
		items = items[n:]
	}
	return nil
}

// byBytes sorts items in place, which are too large to copy about.
type byBytes struct {
	items []dbom.Item
	bytes [][]byte
}

func (k *compilation) saltAndSort(items []dbom.Item) (err error) {
	if len(items) == 1 {
		return k.key.Salt(k.run.tree.id, k.run.id, &items[0])
	}
	order := &k.order
	order.items, order.bytes = items, order.bytes[:0]
	k.scratch = slices.Grow(k.scratch[:0], 1024)
	for i := range items {
		from := len(k.scratch)
		if k.scratch, err = k.key.AppendSalted(k.scratch, k.run.tree.id, k.run.id, &items[i]); err != nil {
			return err
		}
		order.bytes = append(order.bytes, k.scratch[from:])
	}
	sort.Sort(order)
	return nil
}

func (o *byBytes) Len() int           { return len(o.items) }
func (o *byBytes) Less(i, j int) bool { return bytes.Compare(o.bytes[i], o.bytes[j]) < 0 }
func (o *byBytes) Swap(i, j int) {
	o.items[i], o.items[j], o.bytes[i], o.bytes[j] = o.items[j], o.items[i], o.bytes[j], o.bytes[i]
}

// toolSchema returns the tool's own schema, or the one that the last model
// before it was offered.
func (k *compilation) toolSchema(n *node) string {
	if n.schema != "" || len(k.models) == 0 || n.name.text == "" {
		return n.schema
	}
	tool := k.toolTags.get(n.name.text, func() tag { return k.tag(purposeTool, n.name.text) })
	before, _ := slices.BinarySearchFunc(k.models, n.start+1, func(m *node, start int64) int { return cmp.Compare(m.start, start) })
	for _, model := range slices.Backward(k.models[max(0, before-maxConcurrent):before]) {
		for _, offered := range model.offered {
			if offered.tool == tool {
				return hex.EncodeToString(offered.digest[:])
			}
		}
	}
	return ""
}

// addOutput adds the run's answer: that of its top span, or else that of its
// last agent or model call that no tool is waiting for.
func (k *compilation) addOutput(inOrder []*node) error {
	from := k.run.root
	succeeded := from == nil && k.gaps&dialect.GapMissingParent == 0 || from != nil && from.status == dialect.StatusOK
	if from == nil || from.output.IsZero() && from.text.IsZero() {
		from = lastAnswer(inOrder)
		if !succeeded {
			return nil
		}
	}
	if from == nil || from.output.IsZero() && from.text.IsZero() {
		if k.run.root != nil {
			k.gaps |= dialect.GapNoContent
		}
		return nil
	}
	k.doc.Items = append(k.doc.Items, dbom.Item{Type: dbom.TypeOutput, SpanID: from.hexID(), Value: from.output, Text: from.text})
	return k.finishItems(k.doc.Items[len(k.doc.Items)-1:])
}

func lastAnswer(inOrder []*node) *node {
	var last *node
	for _, n := range inOrder {
		hasOutput := !n.output.IsZero() || !n.text.IsZero()
		switch {
		case n.aside:
		case n.kind == dialect.KindModel && n.caller != nil && n.caller.kind == dialect.KindModel && !follows(n.Fact, n.caller.Fact):
			// an earlier attempt, or a guardrail
		case n.kind == dialect.KindAgent && hasOutput && (last == nil || n.end >= last.end):
			last = n
		// Start order, since ADK's model spans also cover the tools that they ask for.
		case n.kind == dialect.KindModel && !n.embedding && (last == nil || last.kind == dialect.KindModel || n.start > last.end):
			last = n
		}
	}
	if last == nil || last.status != dialect.StatusOK {
		return nil
	}
	// A streamed call can end before its reply, which the step around it then has.
	if step := last.up; last.output.IsZero() && last.text.IsZero() && step != nil && step.kind == dialect.KindStep {
		return step
	}
	return last
}
