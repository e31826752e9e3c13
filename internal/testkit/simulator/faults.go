package simulator

import (
	"slices"
	"time"
)

// A taint is a set of faults.
type taint uint16

const (
	wrongColumn taint = 1 << iota
	failedCheck
	wrongModel
	wrongPrompt
	wrongInstructions
	wrongTool
	wrongAgent
	wrongDocument
	wrongDecision
	wrongRef
)

// A Fault is one thing that was wrong.
type Fault struct {
	Name string
	// Recall has the arguments of counterfoil recall that state it. If it is
	// empty, only [World.Events] tell of the fault.
	Recall []string
	// Run is set if the id of its receipt must follow those arguments.
	Run *Run

	taint taint
}

// Tainted reports whether the run's decision rests on the fault, however indirectly.
func (r *Run) Tainted(f Fault) bool { return r.taint&f.taint != 0 }

// Shows reports whether the run's own spans name the fault's cause while it was
// wrong. That is the most that a search of the traces can find.
func (r *Run) Shows(f Fault) bool { return r.shown&f.taint != 0 }

type window struct{ from, until time.Duration }

func (w window) has(at time.Duration) bool { return w.from <= at && at < w.until }

func (w window) flags() []string {
	return []string{"--from", epoch.Add(w.from).Format(time.RFC3339), "--until", epoch.Add(w.until).Format(time.RFC3339)}
}

// What is wrong, and when.
const (
	badColumnTable, badColumn   = "source_0", "a"
	badCheckTable               = "source_1"
	badModel                    = "gpt-4o"
	badPrompt, badPromptVersion = "refunds", "7"
	badInstructions             = "You are triage, version 6."
	badTool                     = "convert_currency"
	badAgent, badAgentVersion   = "billing", "2.0"
	badDocument                 = "policy-3.pdf"
)

var (
	columnWindow   = window{3*day + 9*time.Hour, 5*day + 14*time.Hour}
	checkWindow    = window{6*day + 8*time.Hour, 8*day + 15*time.Hour} // neither end is the time of a check
	modelWindow    = window{4*day + 10*time.Hour, 7 * day}
	toolWindow     = window{2 * day, 9*day + 30*time.Minute}
	documentWindow = window{day, 10 * day}
)

func (w *World) plantFaults() {
	var followed []*Run
	for _, run := range w.Runs {
		if earlier := run.restsOn; earlier != nil && earlier.isEarlyAndWhole() && !slices.Contains(followed, earlier) && len(followed) < 2 {
			followed = append(followed, earlier)
		}
		if run.isEarlyAndWhole() && run.instructions() == badInstructions && run.helper == nil {
			w.example = run
		}
	}
	w.badDecision, w.badRef = followed[0], followed[1]
	w.badDecision.taint, w.badDecision.shown = wrongDecision, wrongDecision
	w.badRef.taint, w.badRef.shown = wrongRef, wrongRef

	during := func(when window, cause ...string) []string { return append(cause, when.flags()...) }
	w.Faults = []Fault{
		{Name: "column", taint: wrongColumn, Recall: during(columnWindow, "--asset", schema+badColumnTable, "--field", badColumn)},
		{Name: "failed check", taint: failedCheck},
		{Name: "model", taint: wrongModel, Recall: during(modelWindow, "--model", badModel)},
		{Name: "prompt", taint: wrongPrompt, Recall: []string{"--prompt", badPrompt + "@" + badPromptVersion}},
		{Name: "instructions", taint: wrongInstructions, Recall: []string{"--prompt-of"}, Run: w.example},
		{Name: "tool", taint: wrongTool, Recall: during(toolWindow, "--tool", badTool)},
		{Name: "agent", taint: wrongAgent, Recall: []string{"--agent", badAgent + "@" + badAgentVersion}},
		{Name: "document", taint: wrongDocument, Recall: during(documentWindow, "--document", badDocument)},
		{Name: "decision", taint: wrongDecision, Recall: []string{"--decision"}, Run: w.badDecision},
		{Name: "ref", taint: wrongRef, Recall: []string{"--ref", w.badRef.ref}},
	}
}

func (t taint) when(condition bool) taint {
	if condition {
		return t
	}
	return 0
}

// inherit starts a run with what it was handed, and with the faults of its agents.
func (r *Run) inherit() {
	if r.restsOn != nil {
		r.taint |= r.restsOn.taint
	}
	bad := agent{badAgent, badAgentVersion}
	r.use(wrongAgent.when(r.agent == bad), r.damage != lostRoot && r.damage != noNames)
	r.use(wrongAgent.when(r.helper != nil && *r.helper == bad), r.damage != noNames)
}

// use taints a run with faults that it met itself.
func (r *Run) use(t taint, shown bool) {
	r.taint |= t
	r.shown |= t.when(shown)
}

// A record is one entry of a memory store, or one row of the tickets.
type record struct {
	store string
	key   int
}

// take does one step. records has the taint of all that runs have written.
func (r *Run) take(s *step, records map[record]taint) {
	switch s.kind {
	case callModel:
		r.use(wrongModel.when(r.model == badModel && modelWindow.has(s.at)), true)
		r.use(wrongPrompt.when(r.prompt == badPrompt && r.promptVersion == badPromptVersion), r.damage != noNames)
		r.use(wrongInstructions.when(r.instructions() == badInstructions), r.damage != noContent)
	case retrieve:
		r.use(wrongDocument.when(slices.Contains(s.documents, badDocument) && documentWindow.has(s.at)), r.damage != noContent)
	case calculate:
		r.use(wrongTool.when(s.tool == badTool && toolWindow.has(s.at)), true)
	case query:
		for _, column := range s.columns {
			r.use(s.asset.read(column, s.at), s.asset.parent == nil && !r.hidesQuery(s))
		}
	case readMemory, readTicket:
		r.taint |= records[s.record]
	case writeMemory, writeTicket:
		records[s.record] |= r.taint
	}
}
