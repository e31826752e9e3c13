package dialect

import (
	"cmp"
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

	ResponseModel, Provider   string
	InputTokens, OutputTokens int64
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
	// Answer is the plain text within Output.
	Answer string
	// Stated are digests of input, output and text that the application made.
	Stated [3]Digest

	Platform, Database string
	// Statement is SQL if IsSQL is set, and otherwise might be.
	Statement string
	IsSQL     bool
	// Collections are the tables that count if the statement shows none.
	Collections []Dependency

	Dependencies []Dependency
	Evaluations  []Evaluation
	Refs         []string

	span span
	// reading is the id of the dialect that is being asked.
	reading uint32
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
	Digest   Digest
	// Span is the span that used the data, if it is not the one that says so.
	Span [8]byte
}

// An Evaluation is a guardrail's or an evaluator's result.
type Evaluation struct{ Name, Score, Label string }

// Reset lets go of the span that the draft was read from.
func (d *Draft) Reset() { *d = Draft{span: span{slots: d.span.slots}} }

// IsEmpty reports whether the span adds nothing to a run but its place in the tree.
func (d *Draft) IsEmpty() bool {
	return d.Kind == KindPlain && len(d.Dependencies)+len(d.Evaluations)+len(d.Refs) == 0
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

func fill[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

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
