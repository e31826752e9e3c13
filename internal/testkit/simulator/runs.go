package simulator

import (
	"fmt"
	"slices"
	"time"
)

// A Run is one decision of an agent.
type Run struct {
	trace, span uint64
	// above is the span of the request or message that the run handles.
	above      uint64
	ref        string
	start, end time.Duration

	agent agent
	// helper is a sub-agent that writes the answer.
	helper                *agent
	model                 string
	prompt, promptVersion string
	steps                 []*step

	// earlier is the run that this one is tied to, and restsOn is set if it
	// really used that run's result.
	earlier, restsOn *Run
	tie              tie
	conversation     conversation

	damage damage
	// arrives says in which delivery the spans come.
	arrives arrival

	// taint has the faults that the run rests on, and shown those that its spans name.
	taint, shown taint
}

type agent struct{ name, version string }

// A conversation is seen by its id, by the history in its messages, or by both.
type conversation struct {
	attribute, id string
	showsHistory  bool
}

// A tie is how a run came after another.
type tie string

const (
	nextTurn   tie = "next turn"
	spanLink   tie = "span link"
	byTraceID  tie = "dbom.follows"
	byRef      tie = "dbom.follows_ref"
	inOneTrace tie = "same trace"
)

// A damage is what a trace that is not whole lacks.
type damage string

const (
	whole      damage = ""
	opaqueTool damage = "no database spans"
	cutQuery   damage = "queries cut short"
	lostTool   damage = "tool spans lost"
	lostRoot   damage = "agent span lost"
	lostTrace  damage = "trace lost"
	noContent  damage = "no content"
	noNames    damage = "no prompt name or agent version"
)

type arrival int

const (
	early arrival = iota
	late
	// split runs arrive early, but for one span.
	split
)

type stepKind int

const (
	callModel stepKind = iota
	retrieve
	readMemory
	writeMemory
	// The rest are calls of tools.
	query
	calculate
	readTicket
	writeTicket
)

type step struct {
	kind stepKind
	at   time.Duration
	// call is the id of a tool call.
	tool, call string
	asset      *asset
	columns    []string
	documents  []string
	record     record
}

// TraceID and SpanID are those of the agent's span, in hex.
func (r *Run) TraceID() string { return traceID(r.trace).String() }

// SpanID goes with [Run.TraceID].
func (r *Run) SpanID() string { return spanID(r.span).String() }

// Whole reports whether the run's trace shows all that the run did.
func (r *Run) Whole() bool { return r.damage == whole }

// Lost reports whether no span of the run ever arrives.
func (r *Run) Lost() bool { return r.damage == lostTrace }

func (r *Run) isEarlyAndWhole() bool { return r.Whole() && r.arrives == early }

func (r *Run) instructions() string {
	return fmt.Sprintf("You are %s, version %s.", r.prompt, r.promptVersion)
}

// String describes the run and those before it, for the report of a failure.
func (r *Run) String() string {
	var did []string
	for _, s := range r.steps {
		if s.kind != callModel {
			did = append(did, fmt.Sprint(epoch.Add(s.at).Format("Jan 2 15:04:05 "), s.tool, " ", s.sql(), s.record.store, s.documents))
		}
	}
	text := fmt.Sprintf("%s in trace %s at %s: %v, %s, %s@%s, %q, damage %q",
		r.ref, r.TraceID(), epoch.Add(r.start).Format(time.DateTime), r.agent, r.model, r.prompt, r.promptVersion, did, r.damage)
	if r.helper != nil {
		text += fmt.Sprint(", with ", *r.helper)
	}
	if r.earlier != nil {
		text += fmt.Sprintf("\n  by %s %v after %s", r.tie, r.conversation, r.earlier)
	}
	return text
}

// makeEpisode adds a conversation of one or more turns, and the hand-offs that
// follow from them: at most so many runs.
func (w *World) makeEpisode(most int) {
	first := len(w.Runs)
	talk := conversation{}
	turns := pick(w, 1, 1, 1, 1, 2, 3, 3, 5)
	if w.chance(0.005) {
		turns = 20
	}
	if turns > 1 {
		talk.showsHistory = w.chance(0.7)
		if !talk.showsHistory || w.chance(0.7) {
			talk.attribute = pick(w, "gen_ai.conversation.id", "session.id", "dbom.conversation")
			talk.id = fmt.Sprint("chat-", w.next())
		}
	}
	var turn *Run
	for range turns {
		if len(w.Runs)-first == most {
			return
		}
		turn = w.makeRun(turn, nextTurn, talk)
		for last := turn; w.chance(0.15) && len(w.Runs)-first < most; {
			last = w.makeRun(last, pick(w, spanLink, byTraceID, byRef, inOneTrace), conversation{})
		}
	}
}

func (w *World) makeRun(earlier *Run, tie tie, talk conversation) *Run {
	r := &Run{
		trace: w.next(), span: w.next(), above: w.next(), ref: fmt.Sprint("order-", len(w.Runs)), conversation: talk,
		agent: w.pickAgent(), model: pick(w, badModel, "gpt-4o-mini", "gpt-4.1", "claude-sonnet-4", "gemini-2.5-pro"),
		prompt: pick(w, "refunds", "refunds-eu", "triage", "quotes", "returns"), promptVersion: pick(w, "6", "7", "8", "70"),
		start: w.between(0, days*day), arrives: pick(w, early, early, early, late, late, split),
	}
	if w.chance(0.1) {
		r.helper = new(w.pickAgent())
	}
	if earlier != nil {
		r.earlier, r.restsOn, r.tie = earlier, earlier, tie
		r.start = earlier.end + w.between(time.Minute, 3*time.Hour)
	}
	if tie == inOneTrace {
		w.joinTrace(r)
	} else if w.chance(0.015) {
		r.damage = pick(w, opaqueTool, cutQuery, lostTool, lostRoot, lostTrace, noContent, noNames)
	}
	w.makeSteps(r)
	w.Runs = append(w.Runs, r)
	return r
}

// joinTrace puts a run in the trace of the one before it, whose result it may not
// use. If that trace is not whole or comes in parts, the run gets a link instead.
func (w *World) joinTrace(r *Run) {
	if !r.earlier.Whole() || r.earlier.arrives == split {
		r.tie = spanLink
		return
	}
	r.trace, r.above, r.arrives = r.earlier.trace, r.earlier.above, r.earlier.arrives
	r.start = r.earlier.end + time.Second
	if w.chance(0.5) {
		r.restsOn = nil
	}
}

func (w *World) pickAgent() agent {
	return agent{pick(w, "support", "billing", "billing_eu", "pricing", "fraud"), pick(w, "1.0", "2.0", "2.0.1", "3.0")}
}

func (w *World) makeSteps(r *Run) {
	talk := r.conversation
	// Nothing else would show that such a turn took place, or whose it was.
	if r.damage == lostTrace && talk.id != "" && !talk.showsHistory || r.damage == noContent && talk.showsHistory {
		r.damage = opaqueTool
	}
	// A conversation with no id is known by a tool call in its first turn.
	needsCall := talk.showsHistory && talk.id == "" && r.earlier == nil || !r.Whole()

	// Steps are minutes apart, so that a run can start outside a window and act inside it.
	r.end = r.start
	add := func(s step) {
		r.end += w.between(time.Second, 10*time.Minute)
		s.at = r.end + 100*time.Millisecond
		if s.kind >= query {
			s.call = fmt.Sprint("call_", w.next())
		}
		r.steps = append(r.steps, &s)
	}
	customer := w.random.IntN(w.customers)
	memory := func() record { return record{fmt.Sprint("memory-", customer), w.random.IntN(2)} }
	ticket := record{tickets, customer}

	if w.chance(0.02) {
		add(step{kind: readMemory, record: memory()})
	}
	if w.chance(0.25) {
		document := func() string { return fmt.Sprintf("policy-%d.pdf", w.random.IntN(31)) }
		add(step{kind: retrieve, documents: []string{document(), document()}})
	}
	add(step{kind: callModel})
	if needsCall || w.chance(0.7) {
		for range pick(w, 1, 1, 2) {
			add(w.makeQuery())
		}
	}
	if w.chance(0.2) {
		add(step{kind: calculate, tool: pick(w, badTool, "convert_currency_v2", "add_tax")})
	}
	if w.chance(0.005) {
		add(step{kind: readTicket, tool: "read_ticket", record: ticket})
	}
	writes := r.damage != lostTrace
	if writes && w.chance(0.05) {
		add(step{kind: writeTicket, tool: "file_ticket", record: ticket})
	}
	if len(r.toolCalls()) > 0 {
		add(step{kind: callModel})
	}
	if writes && w.chance(0.05) {
		add(step{kind: writeMemory, record: memory()})
	}
	r.end += time.Second
}

func (w *World) makeQuery() step {
	s := step{kind: query, tool: pick(w, "look_up", "run_sql"), asset: pick(w, w.assets...)}
	if w.chance(0.3) {
		// The two sources that go wrong are the most used, with what is built from them.
		s.asset = pick(w, w.assets[:2*len(w.assets)/sources]...)
	}
	s.columns = pick(w, columns[:1], columns[1:2], columns[2:], columns[1:], columns)
	return s
}

func (r *Run) toolCalls() []*step {
	return slices.DeleteFunc(slices.Clone(r.steps), func(s *step) bool { return s.kind < query })
}

// hidesQuery reports whether the trace lacks the table of a query.
func (r *Run) hidesQuery(s *step) bool {
	return s.kind == query && (r.damage == opaqueTool || r.damage == cutQuery)
}

func (s *step) sql() string {
	switch {
	case s.kind == readTicket:
		return "SELECT a FROM " + schema + tickets + " WHERE id = $1"
	case s.kind == writeTicket:
		return "INSERT INTO " + schema + tickets + " (id, a) VALUES ($1, $2)"
	case s.kind != query:
		return ""
	case len(s.columns) == len(columns):
		return "SELECT * FROM " + schema + s.asset.name
	case len(s.columns) == 2:
		return "SELECT " + s.columns[0] + " FROM " + schema + s.asset.name + " WHERE " + s.columns[1] + " > 0"
	}
	return "SELECT " + s.columns[0] + " FROM " + schema + s.asset.name + " WHERE id = 1"
}
