package compiler

import (
	"cmp"
	"strings"
)

// dialects each add what they recognise to a draft. One span can mix several,
// so the first to give a field wins and the general ones come last.
var dialects = []func(*span, *draft){
	readGlassBox,
	readADK,
	readVercel,
	readLangSmith,
	readGenkit,
	readClaudeCode,
	readOpenInference,
	readOpenLLMetry,
	readMCP,
	readPydanticAI,
	readSpringAI,
	readGenAI,
	readGenAIEvents,
	readDatabase,
	readDBOM,
}

// A draft is a span in neutral terms, with its content still in the clear.
type draft struct {
	kind kind
	// dialect is the position, from one, of the dialect that gave the kind.
	dialect, asking int
	status          status
	gaps            gapSet

	name, guess    string
	agent, version string

	responseModel, provider   string
	inputTokens, outputTokens int64
	embedding, judges         bool
	call                      string

	effect       string
	readsNothing bool
	// schema is JSON; schemaDigest is stated by the application.
	schema, schemaDigest string
	// definitions are JSON lists of the tools that a model was offered.
	definitions []string

	input, output content
	answer        string
	// stated are digests of input, output and text that the application made.
	stated [3]statedDigest

	platform, database string
	// statement is SQL if isSQL is set, and otherwise might be.
	statement string
	isSQL     bool
	// collections are the tables that count if the statement shows none.
	collections []draftDependency

	dependencies []draftDependency
	evaluations  []draftEvaluation
	refs         []string
}

// Positions in draft.stated.
const (
	statedInput = iota
	statedOutput
	statedText
)

type statedDigest struct {
	sum      [32]byte
	encoding string
	// final is set if sum is already a commitment.
	final bool
}

type draftDependency struct {
	dependency
	sourceName string
	digest     statedDigest
}

type draftEvaluation struct{ name, score, label string }

// claim gives the span a kind unless an earlier dialect has.
func (d *draft) claim(k kind) {
	if d.dialect == 0 {
		d.kind, d.dialect = k, d.asking
	}
}

// claimCall is claim for a span that is surely a call, even if an earlier
// dialect took it for a step or for nothing.
func (d *draft) claimCall(k kind) (claimed bool) {
	if d.kind != kindPlain && d.kind != kindStep {
		return false
	}
	d.kind, d.dialect = k, d.asking
	return true
}

func fill[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// record fills in the content that is still missing.
func (d *draft) record(input, output content) {
	if !d.input.present() && !input.isPlaceholder() {
		d.input = input
	}
	if !d.output.present() && !output.isPlaceholder() {
		d.output = output
	}
}

// recordMessages is record for an output in which an answer can be found.
func (d *draft) recordMessages(input, output content) {
	fresh := !d.output.present()
	d.record(input, output)
	if fresh && d.output.present() && d.answer == "" && d.kind.answers() {
		d.answer = answerIn(d.output.json())
	}
}

func (d *draft) tokens(input, output int64) {
	fill(&d.inputTokens, validCount(input))
	fill(&d.outputTokens, validCount(output))
}

// offer notes tool definitions, unless an earlier dialect has found them.
func (d *draft) offer(definitions ...string) {
	if len(d.definitions) == 0 && len(definitions) > 0 && definitions[0] != "" {
		d.definitions = definitions
	}
}

func (d *draft) failIf(failed bool) {
	if failed {
		d.status = statusError
	}
}

// dependOn adds a data source, which may be named by its URN.
func (d *draft) dependOn(source, via, role string) {
	dep := draftDependency{dependency: dependency{via: via, role: role, state: stateObserved}}
	if asset, ok := parseAsset(source); ok {
		dep.urn = asset.urn
		dep.columns = asset.columns()
	} else {
		dep.sourceName = source
	}
	d.dependencies = append(d.dependencies, dep)
}

// after returns what follows a prefix, or nothing if the prefix is absent.
func after(s, prefix string) string {
	if rest, ok := strings.CutPrefix(s, prefix); ok {
		return rest
	}
	return ""
}
