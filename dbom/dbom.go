// Package dbom defines the decision bill of materials: the statement that a
// receipt signs.
//
// A [Document] is a [Header] and a list of [Item] values. It holds names, ids,
// times and counts. Prompts, arguments and answers appear only as a
// [Commitment], which reveals nothing until someone who has the value and the
// [CommitmentKey] opens it.
//
// Package otlp compiles documents from traces, package receipt signs them and
// package verify checks them. The bytes are specified in docs/reference/format.md and
// never change within a format version.
package dbom

import "time"

// Version is the format version that this package writes.
const Version = 1

// Kinds of document.
const (
	KindRun      = "run"
	KindVerdict  = "verdict"
	KindCampaign = "campaign"
	KindApproval = "approval"
	KindOutcome  = "outcome"
)

// Types of item in a run.
const (
	TypeAgent      = "agent"
	TypeModel      = "model"
	TypeTool       = "tool"
	TypeDependency = "dependency"
	TypeRetrieval  = "retrieval"
	TypeEvaluation = "evaluation"
	TypePrompt     = "prompt"
	TypeLink       = "link"
	TypePause      = "pause"
	TypeSubject    = "subject"
	TypeOutput     = "output"
)

// What the Keys of a link item stand for, by its Via.
const (
	// LinkConversation has the conversations that the run is part of.
	LinkConversation = "conversation"
	// LinkHistory has the calls in the run's messages that it did not make.
	LinkHistory = "history"
	// LinkEarlierTurns has no keys. The run's messages show turns from before it.
	LinkEarlierTurns = "earlier-turns"
	// LinkSpan has the targets of span links, each as "TRACE-SPAN" in hex.
	LinkSpan = "span-link"
	// LinkAnchor has ids of spans that have no item, and that other runs may link to.
	LinkAnchor = "anchor"
	// LinkFollows has the trace ids, and LinkFollowsRef the refs, of the runs
	// that the application says this one follows.
	LinkFollows    = "follows"
	LinkFollowsRef = "follows-ref"
)

// Values of [Item.Access]. A dependency that has none was only read.
const (
	AccessWrite     = "write"
	AccessReadWrite = "read-write"
)

// Outcomes of a run, a call or the use of a dependency.
const (
	StatusOK      = "ok"
	StatusError   = "error"
	StatusUnknown = "unknown"
)

// A Document is the content of one receipt.
type Document struct {
	Header Header
	Items  []Item
}

// A Header is the signed statement. Whatever limits a statement belongs here,
// because items can be withheld and the header cannot.
type Header struct {
	Kind string

	// Issuer, Size and Root are filled in when the document is sealed: the
	// signing key, the number of items, and their tree hash in hex.
	Issuer string
	Size   int
	Root   string

	// Started and Ended are the issuer's claim.
	Started, Ended time.Time

	// Gaps are sorted reason codes for what is missing. See [DescribeGap].
	Gaps []string

	// Critical names the members that a verifier must understand.
	Critical []string

	// TraceID and SpanID identify a run, in hex.
	TraceID, SpanID string
	// Agent is empty when no span names the agent.
	Agent       string
	Service     string
	Environment string
	Status      string
	// Profile is the version of the rules that mapped spans to items.
	Profile int
	// Refs are the application's own keys for the run, as sorted
	// [CommitmentKey.Ref] digests.
	Refs []string
	// Amends are the sorted ids of the receipts that this one restates.
	Amends []string

	// Extra holds the members that have no field above, each as JSON.
	Extra map[string][]byte
}

// An Item is one leaf of a document. Which fields apply depends on Type; empty
// fields are left out of its bytes.
type Item struct {
	Type string
	// Salt is 16 bytes in hex. It keeps a withheld item from being guessed.
	Salt string

	SpanID string
	// Parent is the span of the agent or tool that made this call.
	Parent         string
	Started, Ended time.Time
	Status         string

	Name string
	// NameCommitment stands in for a name that is not fit to be copied.
	NameCommitment Commitment
	Version        string

	ResponseModel, Provider   string
	InputTokens, OutputTokens int64
	// CachedTokens are input tokens that the provider read from its cache.
	CachedTokens int64
	// Instructions is the [CommitmentKey.Instructions] digest of a system prompt.
	Instructions string
	// CallID is the [CommitmentKey.Call] digest of a tool call's or a response's id.
	CallID string

	// Decision is allowed or refused, and DecidedBy is person or rule.
	Decision, DecidedBy string

	// Effect is read, reversible, irreversible or unknown.
	Effect string
	// Schema is a digest in hex: of a tool's parameter schema, or of a
	// dependency's schema as the catalog had it.
	Schema        string
	Input, Output Commitment

	// A dependency names its asset by URN, by Table as the SQL spells it, or
	// by Name for any other data source.
	URN, Table         string
	Platform, Database string
	// State is observed, declared or inferred.
	State string
	// Via says where the dependency was seen, and Role what it was used for.
	Via, Role string
	Columns   []string
	// ColumnCoverage is complete, partial or none.
	ColumnCoverage string
	// Access is set if the asset was written to.
	Access string

	// Keys are sorted values to look an item up by: [CommitmentKey.Column]
	// digests of a query's identifiers, [CommitmentKey.Document] digests of what
	// a retrieval gave, [CommitmentKey.Subject] digests, or what a link points to.
	Keys []string
	// KeyCoverage is complete if a name that is not among Keys was not used.
	// Otherwise it is partial or none.
	KeyCoverage string

	// Score is a decimal number.
	Score, Label string

	// Value is a run's output as recorded, and Text its plain answer.
	Value, Text Commitment

	// Extra holds the members that have no field above, each as JSON.
	Extra map[string][]byte
}
