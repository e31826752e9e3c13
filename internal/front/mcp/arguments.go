package mcp

import (
	"cmp"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

type receiptArgument struct {
	ReceiptID string `json:"receipt_id" jsonschema:"a receipt's id, or at least its first 4 hex digits"`
}

type pageArguments struct {
	Limit  int    `json:"limit,omitempty" jsonschema:"the most entries on the page: 50 by default, and at most 200"`
	Cursor string `json:"cursor,omitempty" jsonschema:"the member next of the page before, with the other arguments unchanged"`
}

func (p pageArguments) paging() query.Paging {
	return query.Paging{Cursor: p.Cursor, Limit: p.Limit}
}

type receiptPage struct {
	receiptArgument
	pageArguments
}

type campaignPage struct {
	CampaignID string `json:"campaign_id" jsonschema:"the id of a campaign or of one of its receipts, or at least its first 4 hex digits"`
	pageArguments
}

type searchArguments struct {
	Query        string `json:"query,omitempty" jsonschema:"an asset's URN, a trace id, an agent, a table or the start of a receipt's id. Not free text"`
	Kind         string `json:"kind,omitempty" jsonschema:"run, verdict, campaign, approval or outcome"`
	Agent        string `json:"agent,omitempty" jsonschema:"the name of an agent or sub-agent"`
	Asset        string `json:"asset,omitempty" jsonschema:"the name or URN of an asset that it depends on"`
	Table        string `json:"table,omitempty" jsonschema:"the name of a table that it depends on, or the end of it"`
	Column       string `json:"column,omitempty" jsonschema:"the name of a column that it read"`
	Model        string `json:"model,omitempty" jsonschema:"a model that it called"`
	Prompt       string `json:"prompt,omitempty" jsonschema:"NAME@VERSION of a prompt that it used; either side can be left out"`
	Tool         string `json:"tool,omitempty" jsonschema:"a tool that it called"`
	Effect       string `json:"effect,omitempty" jsonschema:"the effect of a tool that it called: read, reversible, irreversible or unknown"`
	Document     string `json:"document,omitempty" jsonschema:"the id or source of a document that it retrieved"`
	Conversation string `json:"conversation,omitempty" jsonschema:"the id of its conversation"`
	Ref          string `json:"ref,omitempty" jsonschema:"the key that the application gave the run as dbom.ref"`
	State        string `json:"state,omitempty" jsonschema:"stale, at-risk, unknown, superseded or unaffected"`
	From         string `json:"from,omitempty" jsonschema:"it started at or after this RFC 3339 time or UTC date"`
	Until        string `json:"until,omitempty" jsonschema:"it started before this time or date"`
	pageArguments
}

func (a searchArguments) search() (query.Search, error) {
	from, fromErr := query.ParseTime("from", a.From)
	until, untilErr := query.ParseTime("until", a.Until)
	return query.Search{
		Text: a.Query, Kind: a.Kind, Agent: a.Agent, Asset: a.Asset, Table: a.Table, Ref: a.Ref,
		Column: a.Column, Model: a.Model, Prompt: a.Prompt, Tool: a.Tool, Effect: a.Effect, Document: a.Document, Conversation: a.Conversation,
		State: materiality.State(a.State), From: from, Until: until, Paging: a.paging(),
	}, cmp.Or(fromErr, untilErr)
}

// changeArguments are GlassBox's, whose clients send null for those that do not apply.
type changeArguments struct {
	EntityURN      string  `json:"entity_urn" jsonschema:"the asset that would change: its URN, or a table's name"`
	Kind           string  `json:"kind" jsonschema:"field-added, field-removed, field-renamed, field-retyped, asset-removed, deprecated, assertion-failed, freshness-incident, definition-changed, document-superseded, owner-changed, description-changed or rights-revoked. GlassBox's names, such as SCHEMA_FIELD_REMOVED, work too"`
	SchemaFieldURN *string `json:"schema_field_urn,omitempty" jsonschema:"the column that would change: its schemaField URN, or just its name"`
	OccurredAt     *string `json:"occurred_at,omitempty" jsonschema:"the RFC 3339 time at which it would have happened; by default after every run"`
	EventID        *string `json:"event_id,omitempty" jsonschema:"accepted, and not used"`
	AspectName     *string `json:"aspect_name,omitempty" jsonschema:"accepted, and not used"`
	BeforeDigest   *string `json:"before_digest,omitempty" jsonschema:"accepted, and not used"`
	AfterDigest    *string `json:"after_digest,omitempty" jsonschema:"accepted, and not used"`
}

// glassBoxKinds leaves out SCHEMA_CHANGED and UNKNOWN, which do not say what changed.
var glassBoxKinds = map[string]change.Kind{
	"SCHEMA_FIELD_ADDED": change.FieldAdded, "SCHEMA_FIELD_REMOVED": change.FieldRemoved, "SCHEMA_FIELD_RENAMED": change.FieldRenamed,
	"SCHEMA_FIELD_TYPE_CHANGED": change.FieldRetyped, "ASSET_DEPRECATED": change.Deprecated, "COMPONENT_DEPRECATED": change.Deprecated,
	"ASSERTION_FAILED": change.AssertionFailed, "FRESHNESS_INCIDENT": change.FreshnessIncident, "GLOSSARY_DEFINITION_CHANGED": change.DefinitionChanged,
	"DOCUMENT_SUPERSEDED": change.DocumentSuperseded, "OWNERSHIP_CHANGED": change.OwnerChanged, "DESCRIPTION_FORMATTING_CHANGED": change.DescriptionChanged,
}

func (a changeArguments) whatIfRequest() (q query.WhatIfRequest, err error) {
	text := func(given *string) string { return strings.TrimSpace(*cmp.Or(given, new(""))) }
	q = query.WhatIfRequest{Asset: strings.TrimSpace(a.EntityURN), Kind: cmp.Or(string(glassBoxKinds[a.Kind]), a.Kind)}
	field := text(a.SchemaFieldURN)
	if strings.HasPrefix(field, "urn:") {
		parsed, err := urn.Parse(field)
		if err != nil || parsed.Type != "schemaField" || parsed.Parts[0] != q.Asset {
			return q, query.BadInput("schema_field_urn is not the URN of a field of entity_urn; the column's name alone will do")
		}
		q.Asset, field = field, ""
	}
	q.Fields = []string{field}
	q.At, err = query.ParseTime("occurred_at", text(a.OccurredAt))
	return q, err
}

type receiptChange struct {
	receiptArgument
	changeArguments
}

type changePage struct {
	changeArguments
	pageArguments
}

type recallPage struct {
	Asset        string   `json:"asset,omitempty" jsonschema:"the name or URN of an asset"`
	Fields       []string `json:"fields,omitempty" jsonschema:"with asset, its columns; with none, all of it"`
	Model        string   `json:"model,omitempty" jsonschema:"the name of a model; a last * matches any ending"`
	Prompt       string   `json:"prompt,omitempty" jsonschema:"NAME@VERSION, of which either side can be left out"`
	PromptOf     string   `json:"prompt_of,omitempty" jsonschema:"the id of a run, for its system instructions"`
	Tool         string   `json:"tool,omitempty" jsonschema:"the name of a tool"`
	Agent        string   `json:"agent,omitempty" jsonschema:"NAME or NAME@VERSION"`
	Document     string   `json:"document,omitempty" jsonschema:"the id or source of a retrieved document"`
	Decision     string   `json:"decision,omitempty" jsonschema:"the id of a run"`
	Ref          string   `json:"ref,omitempty" jsonschema:"the key that the application gave runs as dbom.ref"`
	From         string   `json:"from,omitempty" jsonschema:"the start of the window: an RFC 3339 time or a UTC date"`
	Until        string   `json:"until,omitempty" jsonschema:"the end of the window, which is left out of it"`
	FollowWrites bool     `json:"follow_writes,omitempty" jsonschema:"take runs that read what an affected run wrote to be at risk"`
	pageArguments
}

func (a recallPage) request() (impact.RecallRequest, error) {
	from, fromErr := query.ParseTime("from", a.From)
	until, untilErr := query.ParseTime("until", a.Until)
	return impact.RecallRequest{
		Asset: a.Asset, Fields: a.Fields, Model: a.Model, Prompt: a.Prompt, PromptOf: a.PromptOf, Tool: a.Tool, Agent: a.Agent,
		Document: a.Document, Decision: a.Decision, Ref: a.Ref, From: from, Until: until, FollowWrites: a.FollowWrites,
	}, cmp.Or(fromErr, untilErr)
}
