package dialect

import (
	"slices"
	"strings"
)

// A Draft is a span in neutral terms, with its content still in the clear. Its
// strings are slices of the whole request, so whoever keeps one must copy it.
type Draft struct {
	Kind Kind
	// Dialect is the id of the dialect that gave the kind, or zero.
	Dialect uint32
	Status  Status
	Gaps    GapSet

	// Name is stated by an attribute. Guess stands in for it, as a span's name does.
	Name, Guess string
	// Agent is the agent that the span works for.
	Agent, Version string

	// ResponseModel, on a span that is no model call, is the model that the span names.
	ResponseModel, Provider   string
	InputTokens, OutputTokens int64
	CachedTokens              int64
	// Embedding marks a model that gives no text, and Judges a guardrail or an evaluator.
	Embedding, Judges bool
	// Call is the id of the model's response or of the tool call.
	Call string

	Effect       string
	ReadsNothing bool
	// Schema is a tool's JSON schema. SchemaDigest is stated by the application.
	Schema, SchemaDigest string
	// Definitions are JSON lists of the tools that a model was offered.
	Definitions []string

	Input, Output Content
	// ArgumentsCut is set if a tool's span has only a part of its arguments, which Input leaves out.
	ArgumentsCut bool
	// Cut is an attribute that is JSON and lacks its end. It shows the sender's limit of length.
	Cut string
	// IsMessage marks a log event that is one message of a model's input.
	IsMessage bool
	// Answer is the plain text within Output.
	Answer string
	// StreamedAnswer is that of the model call below, whose own span ended before it.
	StreamedAnswer string
	// Stated are digests of input, output and text that the application made.
	Stated [3]Digest
	// InstructionsKey is a keyed digest that the application made. KeyID says
	// with which key it made that, and the keys of its dependencies.
	InstructionsKey, KeyID string

	Platform, Database string
	// Statement is SQL if IsSQL is set, and otherwise might be.
	Statement string
	IsSQL     bool
	// Collections are the tables that count if the statement shows none.
	Collections []Dependency

	Dependencies []Dependency
	Evaluations  []Evaluation
	Refs         []string

	// Exchange is what a model's messages show. [Draft.Read] finds it in Input and Output.
	Exchange
	// Documents are the ids and sources of what a retrieval gave. [Draft.Read]
	// looks in Output unless a dialect has called retrieved.
	Documents []string
	// DocumentAliases are their titles and the like, which need not tell one from another.
	DocumentAliases []string
	// GivesText marks a tool whose result has prose in it, or a query that searches.
	GivesText bool
	// DocumentsListed is set if the results were seen, and DocumentsMissing if one has no
	// name, or lacks a kind of name that another has.
	DocumentsListed, DocumentsMissing bool
	// DocumentsBy is set if all have only ids, or only sources.
	DocumentsBy string
	Context

	// Service is the host or name of the other side of a request.
	Service string
	// AsksModel marks a request to the API of a model.
	AsksModel bool
	// Outgoing marks a client's or a producer's span.
	Outgoing bool
	// Unread marks a span that looks like a call, though no dialect made one of it.
	Unread bool
	// Novel marks a call that profile 1 did not count.
	Novel bool

	span span
	// reading is the id of the dialect that is being asked.
	reading uint32
}

// Context is what any span can say about the run that it is in or above.
type Context struct {
	// Subjects are the ids of the people on whose behalf the run was made.
	Conversations, Subjects []string
	Prompt, PromptVersion   string
	// Links are the targets of span links: a trace id and then a span id.
	Links       [][24]byte
	Follows     [][16]byte
	FollowsRefs []string
	// Label is the application's display text for the run.
	Label string
	// Decision and DecidedBy are about this tool call, or the one above.
	Decision, DecidedBy string
	// Paused is set if the run stopped here to wait for a person.
	Paused bool
}

// IsEmpty reports whether the span says none of this.
func (c *Context) IsEmpty() bool { return len(c.Conversations)+len(c.Subjects) == 0 && c.IsBare() }

// IsBare reports whether the span says no more than its conversations and subjects.
func (c *Context) IsBare() bool {
	lists := len(c.Links) + len(c.Follows) + len(c.FollowsRefs)
	return lists == 0 && c.Prompt == "" && c.PromptVersion == "" && c.Label == "" && c.Decision == "" && !c.Paused
}

// Positions in Draft.Stated.
const (
	StatedInput = iota
	StatedOutput
	StatedText
)

// A Digest is one that the application made. Without an encoding it is absent.
type Digest struct {
	Sum      [32]byte
	Encoding string
	// Final is set if Sum is already a commitment.
	Final bool
}

// A Dependency is data that a span used, known by one of URN, Table and Name.
type Dependency struct {
	URN, Table, Name string
	Via, Role, State string
	Columns          []string
	// Complete is set if no other column was used.
	Complete bool
	// Keys are keyed digests of the identifiers in a query, and KeysComplete is set if they are all.
	Keys         []string
	KeysComplete bool
	Digest       Digest
	// Span is the span that used the data, if it is not the one that says so.
	Span [8]byte
}

// An Evaluation is a guardrail's or an evaluator's result.
type Evaluation struct{ Name, Score, Label string }

// Reset lets go of the span that the draft was read from.
func (d *Draft) Reset() {
	clear(d.History)
	clear(d.Requests)
	slots, history, requests := d.span.slots, d.History[:0], d.Requests[:0]
	*d = Draft{}
	d.span.slots, d.History, d.Requests = slots, history, requests
}

// IsEmpty reports whether the span adds nothing to a run but its place in the tree.
func (d *Draft) IsEmpty() bool {
	return d.Kind == KindPlain && len(d.Dependencies)+len(d.Evaluations)+len(d.Refs) == 0 && d.Gaps == 0 && !d.Unread &&
		d.ResponseModel == "" && d.Context.IsEmpty()
}

// claim gives the span a kind unless an earlier dialect has.
func (d *Draft) claim(k Kind) {
	if d.Dialect == 0 {
		d.Kind, d.Dialect = k, d.reading
	}
}

// claimCall is claim for a span that is surely a call, even if an earlier
// dialect took it for a step or for nothing.
func (d *Draft) claimCall(k Kind) (claimed bool) {
	if d.Kind != KindPlain && d.Kind != KindStep {
		return false
	}
	d.Kind, d.Dialect = k, d.reading
	return true
}

// claimJudge claims a guardrail or an evaluator. Events, if it has any, give its results.
func (d *Draft) claimJudge(s *span) {
	d.claim(KindStep)
	d.Judges = true
	if IsIdentifier(s.Name) && len(s.Events) == 0 {
		d.Evaluations = append(d.Evaluations, Evaluation{Name: s.Name})
	}
}

// nameAfter takes the name of a span, in dialects where the application chooses it.
func (d *Draft) nameAfter(name string) {
	switch {
	case d.Kind == KindModel || d.Kind == KindStep:
	case d.Kind == KindChain || IsIdentifier(name):
		fill(&d.Guess, name)
	default:
		fill(&d.Name, name)
	}
}

func fill[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

// record fills in the content that is still missing.
func (d *Draft) record(input, output Content) {
	if !d.Input.Present() && !input.isPlaceholder() {
		d.Input = input
	}
	if !d.Output.Present() && !output.isPlaceholder() {
		d.Output = output
	}
}

// recordMessages is record for an output in which an answer can be found.
func (d *Draft) recordMessages(input, output Content) {
	fresh := !d.Output.Present()
	d.record(input, output)
	if fresh && d.Output.Present() && d.Answer == "" && d.Kind.Answers() {
		d.Answer = answerIn(d.Output.json())
	}
}

func (d *Draft) tokens(input, output int64) {
	fill(&d.InputTokens, validCount(input))
	fill(&d.OutputTokens, validCount(output))
}

// offer notes tool definitions, unless an earlier dialect has found them.
func (d *Draft) offer(definitions ...string) {
	if len(d.Definitions) == 0 && len(definitions) > 0 && definitions[0] != "" {
		d.Definitions = definitions
	}
}

// converse notes the id of a conversation, session or thread.
func (d *Draft) converse(id string) { addID(&d.Conversations, id) }

func addID(ids *[]string, id string) {
	if id != "" && !IsPlaceholder(id) && !slices.Contains(*ids, id) {
		*ids = append(*ids, id)
	}
}

func (d *Draft) failIf(failed bool) {
	if failed {
		d.Status = StatusError
	}
}

// dependOn adds a data source, which may be named by its URN.
func (d *Draft) dependOn(source, via, role string) {
	dep := Dependency{Via: via, Role: role, State: StateObserved}
	if found, ok := ParseAsset(source); ok {
		dep.URN, dep.Columns = found.URN, found.Columns()
	} else {
		dep.Name = source
	}
	d.Dependencies = append(d.Dependencies, dep)
}

// after returns what follows a prefix, or nothing if the prefix is absent.
func after(s, prefix string) string {
	if rest, ok := strings.CutPrefix(s, prefix); ok {
		return rest
	}
	return ""
}
