// Package console draws the pages that serve shows to people. They are plain HTML, and
// work without their one small script. The server decides who may ask for each [Route].
package console

import (
	"log/slog"
	"maps"
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/front/listen"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/guard/review"
)

// Parts are what the console shows and acts through.
type Parts struct {
	Settings  signin.Settings
	Listeners listen.Settings
	Query     *query.Service
	Plans     *plan.Service
	Recovery  *recovery.Executor
	Campaigns *impact.Engine
	// Home is the folder with the settings.
	Home string
	// DataHub is the URL of its metadata service, if one is set.
	DataHub string
	// Shared is set for a PostgreSQL ledger.
	Shared       bool
	CatalogFiles int
}

// A Console serves the pages.
type Console struct {
	parts    Parts
	sessions *signin.Sessions
	log      *slog.Logger
	read     *query.Service
	planner  *plan.Service
	recovery *recovery.Executor
	runs     *runs
	dataHub  dataHubSite
	browse   *browse.Service
	reviews  *review.Service
	preload  preload
	// drawings are by plan and question.
	drawings *lru.Cache[string, *impactView]
	// closing lets one request at a time end a window.
	closing sync.Mutex
}

// New prepares the pages.
func New(parts Parts, sessions *signin.Sessions, log *slog.Logger) *Console {
	drawings, _ := lru.New[string, *impactView](keptDrawings)
	return &Console{
		parts: parts, sessions: sessions, log: log, read: parts.Query, planner: parts.Plans, recovery: parts.Recovery,
		runs: newRuns(), dataHub: findDataHub(parts.Settings.DataHubURL, parts.DataHub),
		browse: browse.New(parts.Query, browse.DefaultLimits()), reviews: review.New(parts.Plans, parts.Recovery, parts.Query), drawings: drawings,
	}
}

// A Route is a page or a form's action, with the least role that may use it.
type Route struct {
	Needs   signin.Role
	Handler http.Handler
}

// Routes returns the routes by their net/http pattern.
func (c *Console) Routes() map[string]Route {
	view := func(h handler) Route { return Route{signin.Viewer, c.handle(h)} }
	export := func(h handler) Route { return Route{signin.Viewer, c.handleWithin(longWork, h)} }
	routes := map[string]Route{
		"GET /static/{file}": {signin.Anyone, http.HandlerFunc(serveStatic)},

		"GET /{$}":              view(c.overview),
		"GET /search":           view(c.search),
		"GET /receipts":         view(c.receipts),
		"GET /receipts/{id}":    view(c.receipt),
		"GET /campaigns":        view(c.campaigns),
		"GET /campaigns/{id}":   view(c.campaign),
		"GET /recall":           view(c.recall),
		"GET /what-if":          view(c.whatIf),
		"GET /inventory":        view(c.inventory),
		"GET /inventory/{kind}": view(c.use),
		"GET /trust":            view(c.trust),
		"GET /trust/{file}":     view(c.downloadTrust),
		"GET /verifier.html":    {signin.Viewer, http.HandlerFunc(serveVerifier)},

		"GET /receipts/{id}/download":       view(c.downloadReceipt),
		"GET /receipts.csv":                 export(c.exportReceipts),
		"GET /campaigns.csv":                export(c.exportCampaigns),
		"GET /inventory.csv":                export(c.exportInventory),
		"GET /campaigns/{id}/work-list.csv": export(c.workList(c.campaignFindings)),
		"GET /what-if/work-list.csv":        export(c.workList(c.whatIfFindings)),
		"GET /recall/work-list.csv":         export(c.workList(c.previewFindings)),
		"GET /bundle.jsonl":                 export(c.bundleOf(nil)),
		"GET /receipts/bundle.jsonl":        export(c.bundleOf(c.listedIDs)),
		"GET /receipts/{id}/bundle.jsonl":   export(c.bundleOf(oneID)),
		"GET /campaigns/{id}/bundle.jsonl":  export(c.bundleOf(c.campaignIDs)),

		"POST /recall":               {signin.Approver, c.handleWithin(longWork, c.openRecall)},
		"POST /campaigns/{id}/close": {signin.Admin, c.handleWithin(longWork, c.closeRecall)},
	}
	maps.Copy(routes, c.reviewRoutes())
	return routes
}

// Close stops counting, and the plans that the console is applying. Those go on where
// they stopped when they are applied again.
func (c *Console) Close() {
	c.runs.stop()
	c.browse.Close()
}
