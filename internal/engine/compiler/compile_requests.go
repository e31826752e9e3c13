package compiler

import (
	"cmp"
	"slices"
	"sort"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A matcher pairs the tool calls that models asked for with the tools' spans.
type matcher struct {
	*compilation
	// tools are in order of start.
	tools []*node
	byID  map[tag][]*node
	// answered has the ids that some model's input holds.
	answered map[tag]bool
	paused   bool
}

// matchRequests accounts for every tool call that a model asked for. It returns
// the run's tool calls in order of start, with or without a span.
func (k *compilation) matchRequests(inOrder []*node) []*node {
	m := matcher{compilation: k, byID: map[tag][]*node{}, answered: map[tag]bool{}}
	k.made = make(map[tag]bool, len(inOrder))
	m.tools = make([]*node, 0, 8)
	models := make([]*node, 0, 8)
	var loops []*node
	last := map[*node]*node{}
	for _, n := range inOrder {
		m.paused = m.paused || n.paused
		k.made[n.call] = true
		for _, id := range n.history {
			m.answered[id] = true
		}
		switch {
		case n.kind == dialect.KindTool:
			m.tools = append(m.tools, n)
			m.byID[n.call] = append(m.byID[n.call], n)
		case n.kind == dialect.KindModel && !n.embedding:
			models = append(models, n)
			if before := last[n.owner]; before != nil && n.start+slack >= before.end {
				before.next = n
			}
			last[n.owner] = n
		case len(n.requests) > 0:
			loops = append(loops, n)
		}
	}
	spanless := m.pair(models, false)
	spanless = append(spanless, m.pair(loops, true)...)
	for _, n := range inOrder {
		for i := range slices.Backward(n.recalled) {
			m.recall(n, &n.recalled[i])
		}
	}
	m.checkSilentModels(models)
	m.checkHistories(models)
	if spanless == nil {
		return m.tools
	}
	all := slices.Concat(m.tools, spanless)
	slices.SortStableFunc(all, byStart)
	return all
}

// pair returns the requests that have no span. A span that sums up a loop counts
// only for the calls that no other span names.
func (m *matcher) pair(models []*node, summaries bool) (spanless []*node) {
	type asked struct {
		model *node
		*request
	}
	var open []asked
	for _, model := range models {
		for i := range model.requests {
			r := &model.requests[i]
			if summaries && !r.hosted && (r.call == tag{} || m.made[r.call]) || summaries && r.call != (tag{}) && m.made[r.call] {
				continue
			}
			m.made[r.call] = true
			if r.call == (tag{}) || !m.take(m.byID[r.call], model, r) {
				open = append(open, asked{model, r})
			}
		}
	}
	// Some frameworks give a tool's span no id, or one of their own.
	for _, each := range open {
		if !each.hosted && m.take(m.tools, each.model, each.request) {
			continue
		}
		if call := m.withoutSpan(each.model, each.request); call != nil {
			each.model.spanless = append(each.model.spanless, call)
			spanless = append(spanless, call)
		}
	}
	return spanless
}

// take pairs a request with the first free span of that tool since the model
// began. A nil request fits any tool.
func (m *matcher) take(tools []*node, model *node, r *request) bool {
	from, _ := slices.BinarySearchFunc(tools, model.start-slack, func(n *node, start int64) int { return cmp.Compare(n.start, start) })
	for _, tool := range tools[from:min(len(tools), from+16*maxConcurrent)] {
		byID := r != nil && sameCallID(tool.Fact, &r.Fact)
		if next := model.next; !byID && next != nil && tool.start > next.end {
			return false
		}
		if tool.taken || r != nil && !byID && !sameTool(tool.Fact, &r.Fact) {
			continue
		}
		tool.taken = true
		if r != nil {
			tool.asked = r
		}
		return true
	}
	return false
}

// recall pairs a call that n reports afterwards with the last free span of that tool before it.
func (m *matcher) recall(n *node, r *request) {
	started := sort.Search(len(m.tools), func(i int) bool { return m.tools[i].start > n.start+slack })
	for _, tool := range slices.Backward(m.tools[max(0, started-maxConcurrent):started]) {
		if tool.asked != nil && sameCallID(&tool.asked.Fact, &r.Fact) {
			return
		}
		otherID := tool.call != r.call && tool.call != tag{} && r.call != tag{}
		if tool.asked == nil && tool.owner == n.owner && !otherID && sameTool(tool.Fact, &r.Fact) {
			tool.asked, m.made[r.call] = r, true
			return
		}
	}
}

// sameTool allows for frameworks that rewrite a name to suit the provider.
func sameTool(a, b *Fact) bool {
	return sameTarget(a, b) || slices.Equal(dialect.Words(a.name.text), dialect.Words(b.name.text))
}

// withoutSpan returns the call that a request stands for, or nil if it was none.
func (m *matcher) withoutSpan(model *node, r *request) *node {
	next := model.next
	f := r.Fact
	f.start, f.end, f.status = model.start, model.end, dialect.StatusUnknown
	switch {
	case r.hosted:
	case m.isHandoff(&f), dialect.IsOutputTool(r.name.text) && len(r.queries) == 0:
		return nil
	case m.paused && next == nil:
		return nil // It waits for a person, and a later run makes it.
	}
	// The application ran it between this model call and the next.
	if !r.hosted && next != nil {
		f.start, f.end = model.end, max(model.end, next.start)
	}
	if r.call != (tag{}) && m.answered[r.call] {
		f.status = dialect.StatusOK
	}
	m.gaps |= f.gaps
	call := &node{Fact: &f, own: &f, up: model.up, caller: model.caller, run: model.run}
	call.compiling = compiling{owner: model.owner, outcome: f.status, asker: model, betweenCalls: !r.hosted && next != nil}
	return call
}

// checkSilentModels leaves a gap for a model call that asked for a tool without
// saying which, unless a tool's span follows it. One that shows neither its
// output nor why it ended may have, if its agent then called the model again.
func (m *matcher) checkSilentModels(models []*node) {
	for _, model := range models {
		// An agent that has no span in this trace goes on in another.
		goesOn := model.next != nil || m.run.root == nil && model.agent != "" && len(models) == 1
		unseen := model.output.IsZero() && !model.finished && model.status == dialect.StatusOK && goesOn
		if len(model.requests) > 0 || !model.wantsTool && !unseen || m.paused && model.next == nil {
			continue
		}
		if !m.take(m.tools, model, nil) {
			m.gaps |= dialect.GapUnrecordedCall
		}
	}
}

// checkHistories reads the models' inputs for what the run did not do itself.
// In an agent's first input, that is earlier turns. If it appears only later,
// it is a call of this run that left no span.
func (m *matcher) checkHistories(models []*node) {
	type thread struct {
		owner        *node
		instructions string
	}
	opened := map[thread]bool{}
	foreign := map[tag]bool{}
	var answers, lastHistory int64
	unexplained := 0
	for i, model := range models {
		first := !opened[thread{model.owner, model.instructions}]
		opened[thread{model.owner, model.instructions}] = !first || !model.input.IsZero()
		earlier := model.turns > answers || i == 0 && model.replies
		for _, id := range model.history {
			lastHistory = model.start
			if m.made[id] || foreign[id] {
				continue
			}
			foreign[id] = true
			earlier = earlier || first
			if !first {
				unexplained++
			}
		}
		if earlier && !m.opensWithExamples(model) {
			m.earlierTurns = true
		}
		if len(model.requests) == 0 && !model.wantsTool && !model.aside {
			answers++
		}
	}
	// Only a call that began before an input can be in it.
	for _, tool := range m.tools {
		m.earlierTurns = m.earlierTurns || tool.replies && len(models) == 0
		// A tool's span may lack the id that the messages have.
		if tool.start <= lastHistory+slack && !m.answered[tool.call] && (tool.asked == nil || !m.answered[tool.asked.call]) {
			unexplained--
		}
	}
	for _, model := range models {
		for _, call := range model.spanless {
			if model.start < lastHistory && !m.answered[call.call] {
				unexplained--
			}
		}
	}
	if unexplained > 0 {
		m.gaps |= dialect.GapUnrecordedCall
	}
}

func (k *compilation) opensWithExamples(model *node) bool {
	agent := k.doc.Header.Agent
	if owner := model.owner; owner != nil && !owner.agentName.isZero() {
		agent = k.publicName(owner, owner.agentName).text
	}
	return k.agents[agent].OpensWithExamples
}

// evidence returns the report of a tool call whose arguments count: its own
// span's, or else the model's.
func (n *node) evidence() *Fact {
	if n.asked != nil && n.input.IsZero() && len(n.queries)+len(n.dependencies) == 0 {
		return &n.asked.Fact
	}
	return n.Fact
}
