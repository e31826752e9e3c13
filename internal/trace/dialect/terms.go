package dialect

import "github.com/counterfoil-dev/counterfoil/dbom"

// A Kind is the part that a span plays. Kinds are stored in facts: add to the end only.
type Kind uint8

const (
	KindPlain Kind = iota
	KindAgent
	// KindChain is a workflow, chain or wrapper, which can be a run.
	KindChain
	// KindStep is a part of some run, and a run only if it names or holds an agent.
	KindStep
	KindModel
	KindTool
	KindRetrieval
	KindQuery
	// KindOutcome carries the status of the tool above it.
	KindOutcome
	KindUnreadable
	// KindService is a request to another service. It may be part of a call.
	KindService
	// KindEvent is a log event, which adds to the span that it points to.
	KindEvent
)

// IsCall reports whether the span calls a model, a tool or a store.
func (k Kind) IsCall() bool { return k >= KindModel && k <= KindQuery }

// IsAI reports whether only an AI convention gives a span this kind.
func (k Kind) IsAI() bool { return k >= KindAgent && k <= KindOutcome && k != KindQuery }

// CanBeRun reports whether the span can be the top of a run.
func (k Kind) CanBeRun() bool { return k >= KindAgent && k <= KindStep }

// Answers reports whether a span's output can be that of a run.
func (k Kind) Answers() bool { return k == KindAgent || k == KindChain || k == KindModel }

// A Status is how a span ended. Statuses too are stored in facts.
type Status uint8

const (
	StatusOK Status = iota
	StatusError
	StatusUnknown
)

func (s Status) String() string {
	switch s {
	case StatusOK:
		return dbom.StatusOK
	case StatusError:
		return dbom.StatusError
	}
	return dbom.StatusUnknown
}

// Where a dependency was seen, strongest first.
const (
	ViaRecorded   = "recorded"
	ViaDatabase   = "db-span"
	ViaToolSQL    = "tool-sql"
	ViaDataSource = "data-source"
	ViaArgument   = "tool-argument"
	ViaResult     = "tool-result"
	ViaConfig     = "config"
	ViaMemory     = "memory"
	ViaService    = "service"
	ViaFunction   = "function"
)

// ViaMessage marks a tool call that only a model's messages show.
const ViaMessage = "model-message"

// The one kind of name that all the documents of a retrieval have.
const (
	ViaID     = "id"
	ViaSource = "source"
)

// What became of a tool call that needed leave, and who gave or withheld it.
const (
	DecisionAllowed = "allowed"
	DecisionRefused = "refused"
	ByPerson        = "person"
	ByRule          = "rule"
)

const (
	StateObserved = "observed"
	StateDeclared = "declared"
	StateInferred = "inferred"

	RoleInput     = "input"
	RoleReference = "reference"
	RoleMemory    = "memory"
	RoleTarget    = "output-target"

	EffectUnknown = "unknown"
)

var (
	// States go from the most certain to the least.
	States  = []string{StateObserved, StateDeclared, StateInferred}
	roles   = []string{RoleInput, RoleReference, "constraint", "policy", RoleMemory, RoleTarget}
	Effects = []string{"read", "reversible", "irreversible", EffectUnknown}
)
