package api

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

const states = "stale, at-risk, unknown, superseded or unaffected"

var (
	paging = []parameter{
		{name: "limit", kind: "integer", description: "The most entries on the page: 50 by default, and at most 200"},
		{name: "cursor", description: "The member next of the page before, for the same question"},
	}
	searching = []parameter{
		{name: "q", description: "An asset's URN, a trace id, an agent, a table or the start of a receipt's id"},
		{name: "kind", description: "run, verdict, campaign, approval or outcome"},
		{name: "agent", description: "The name of an agent or sub-agent"},
		{name: "asset", description: "The name or URN of an asset that it depends on"},
		{name: "table", description: "The name of a table that it depends on, or the end of it"},
		{name: "column", description: "The name of a column that it read"},
		{name: "model", description: "A model that it called, in any case, with or without its provider"},
		{name: "prompt", description: "NAME@VERSION of a prompt that it used; either side can be left out"},
		{name: "tool", description: "A tool that it called"},
		{name: "effect", description: "The effect of a tool that it called: read, reversible, irreversible or unknown"},
		{name: "document", description: "The id or source of a document that it retrieved"},
		{name: "conversation", description: "The id of its conversation"},
		{name: "gap", description: "The code of a gap"},
		{name: "trace", description: "A trace id"},
		{name: "ref", description: "The key that the application set as dbom.ref"},
		{name: "state", description: states},
		{name: "from", description: "It started at or after this RFC 3339 time or UTC date"},
		{name: "until", description: "It started before this time or date"},
	}
	supposing = []parameter{
		{name: "asset", required: true, description: "The name or URN of what would change"},
		{name: "change", required: true, description: "The kind of change, such as field-removed"},
		{name: "field", kind: "array", description: "A column that would change"},
		{name: "at", description: "When it would have happened; by default after every run"},
	}
	amongCampaigns = []parameter{
		{name: "asset", description: "The name or URN of what changed"},
		{name: "open", kind: "boolean", description: "Only those that hold a run in quarantine"},
	}
	amongUses     = []parameter{{name: "kind", description: "agent, model, prompt, tool or asset"}}
	amongFindings = []parameter{
		{name: "state", description: states},
		{name: "agent", description: "The run's agent"},
		{name: "used", description: "The name or URN of the asset that the run read"},
		{name: "quarantined", kind: "boolean", description: "Only those in quarantine"},
	}
)

func (r *request) paging() query.Paging {
	limit, _ := strconv.Atoi(r.Get("limit")) // It is a number or absent.
	return query.Paging{Cursor: r.Get("cursor"), Limit: limit}
}

func (r *request) search() (query.Search, error) {
	from, fromErr := query.ParseTime("from", r.Get("from"))
	until, untilErr := query.ParseTime("until", r.Get("until"))
	return query.Search{
		Text: r.Get("q"), Kind: r.Get("kind"), Agent: r.Get("agent"), Asset: r.Get("asset"), Table: r.Get("table"), Gap: r.Get("gap"),
		Column: r.Get("column"), Model: r.Get("model"), Prompt: r.Get("prompt"), Tool: r.Get("tool"), Effect: r.Get("effect"),
		Document: r.Get("document"), Conversation: r.Get("conversation"),
		Trace: r.Get("trace"), Ref: r.Get("ref"), State: materiality.State(r.Get("state")), From: from, Until: until, Paging: r.paging(),
	}, cmp.Or(fromErr, untilErr)
}

func (r *request) whatIfRequest() (query.WhatIfRequest, error) {
	at, err := query.ParseTime("at", r.Get("at"))
	return query.WhatIfRequest{Asset: r.Get("asset"), Kind: r.Get("change"), Fields: r.Values["field"], At: at}, err
}

func endpoints(s *query.Service) []endpoint {
	return []endpoint{
		get("/v1/overview", "getOverview", "Counts, what needs attention, the latest campaigns and the feeds", nil,
			func(ctx context.Context, _ *request) (*query.Overview, error) { return s.Overview(ctx) }),
		get("/v1/receipts", "searchReceipts", "Find receipts, the newest first", slices.Concat(searching, paging),
			func(ctx context.Context, r *request) (*query.Receipts, error) {
				q, err := r.search()
				if err != nil {
					return nil, err
				}
				return s.Search(ctx, q)
			}),
		get("/v1/inventory", "getInventory", "The agents, models, prompts, tools and assets that runs have used", slices.Concat(amongUses, paging),
			func(ctx context.Context, r *request) (*query.Inventory, error) {
				return s.Inventory(ctx, r.Get("kind"), r.paging())
			}),
		get("/v1/receipts/{id}", "getReceipt", "All that is known of a receipt, verified afresh", nil,
			func(ctx context.Context, r *request) (*query.Receipt, error) { return s.Receipt(ctx, r.id) }),
		get("/v1/receipts/{id}/signed", "getSignedReceipt", "The receipt itself, for a verifier", nil,
			func(ctx context.Context, r *request) (jsontext.Value, error) {
				_, data, err := s.Bytes(ctx, r.id)
				return data, err
			}),
		get("/v1/receipts/{id}/dependencies", "listDependencies", "What a run depended on", paging,
			func(ctx context.Context, r *request) (*query.Influence, error) {
				return s.Influence(ctx, r.id, r.paging())
			}),
		get("/v1/receipts/{id}/findings", "listReceiptFindings", "What real changes mean for a run, the worst first", paging,
			func(ctx context.Context, r *request) (*query.Standing, error) {
				return s.FindingsAbout(ctx, r.id, r.paging())
			}),
		get("/v1/receipts/{id}/publication", "getPublication", "Whether DataHub has the receipt's Document now", nil,
			func(ctx context.Context, r *request) (query.Publication, error) {
				_, publication, err := s.Publication(ctx, r.id)
				return publication, err
			}),
		get("/v1/receipts/{id}/what-if", "assessReceipt", "What a change that has not happened would mean for one run", supposing,
			func(ctx context.Context, r *request) (*query.WhatIf, error) {
				q, err := r.whatIfRequest()
				if err != nil {
					return nil, err
				}
				return s.WhatIfFor(ctx, r.id, q)
			}),
		get("/v1/what-if", "assessChange", "The runs that a change would affect", slices.Concat(supposing, paging),
			func(ctx context.Context, r *request) (*query.WhatIf, error) {
				q, err := r.whatIfRequest()
				if err != nil {
					return nil, err
				}
				return s.WhatIf(ctx, q, r.paging())
			}),
		get("/v1/recalls/dry-run", "previewRecall", "The runs that a recall would flag; give exactly one cause", slices.Concat(recalling, paging),
			func(ctx context.Context, r *request) (*query.WhatIf, error) {
				q, err := r.recall().request()
				if err != nil {
					return nil, err
				}
				return s.DryRun(ctx, q, r.paging())
			}),
		get("/v1/campaigns", "listCampaigns", "What real changes and recalls have affected, the newest first", slices.Concat(amongCampaigns, paging),
			func(ctx context.Context, r *request) (*query.Campaigns, error) {
				return s.Campaigns(ctx, query.CampaignSearch{Asset: r.Get("asset"), Open: r.Get("open") == "true", Paging: r.paging()})
			}),
		get("/v1/campaigns/{id}", "getCampaign", "One campaign, by its id or that of one of its receipts", nil,
			func(ctx context.Context, r *request) (*impact.Campaign, error) { return s.Campaign(ctx, r.id) }),
		get("/v1/campaigns/{id}/findings", "listCampaignFindings", "A campaign's findings, the worst first", slices.Concat(amongFindings, paging),
			func(ctx context.Context, r *request) (*query.Findings, error) {
				return s.Findings(ctx, r.id, query.FindingSearch{
					State: materiality.State(r.Get("state")), Agent: r.Get("agent"), Used: r.Get("used"), Quarantined: r.Get("quarantined") == "true", Paging: r.paging(),
				})
			}),
		get("/v1/campaigns/{id}/graph", "getBlastRadius", "A campaign's blast radius, as a small tree", nil,
			func(ctx context.Context, r *request) (*query.Graph, error) { return s.BlastRadius(ctx, r.id) }),
		get("/v1/trust", "getTrust", "The keys, the policy and the checkpoint", nil,
			func(ctx context.Context, _ *request) (*query.Trust, error) { return s.Trust(ctx) }),
	}
}
