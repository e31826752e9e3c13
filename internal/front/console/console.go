// Package console draws the pages that serve shows to people. They are plain
// HTML with one style sheet and no script. The server decides who may ask for
// each [Route].
package console

import (
	"log/slog"
	"maps"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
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
	reviews  *review.Service
	runs     *runs
	dataHub  dataHubSite
}

// New prepares the pages.
func New(parts Parts, sessions *signin.Sessions, log *slog.Logger) *Console {
	parts.Plans.Cache, _ = lru.New[string, *plan.File](4) // The size is positive.
	return &Console{
		parts: parts, sessions: sessions, log: log, read: parts.Query, planner: parts.Plans, recovery: parts.Recovery,
		reviews: review.New(parts.Plans, parts.Recovery, parts.Query),
		runs:    newRuns(), dataHub: findDataHub(parts.Settings.DataHubURL, parts.DataHub),
	}
}

// A Route is a page or a form's action, with the least role that may use it.
type Route struct {
	Needs   signin.Role
	Handler http.Handler
}

// Routes returns the routes by their net/http pattern.
func (c *Console) Routes() map[string]Route {
	routes := map[string]Route{
		"GET /static/{file}": {signin.Anyone, http.HandlerFunc(serveStatic)},

		"GET /{$}":                    {signin.Viewer, c.handle(c.overview)},
		"GET /receipts":               {signin.Viewer, c.handle(c.receipts)},
		"GET /receipts/{id}":          {signin.Viewer, c.handle(c.receipt)},
		"GET /receipts/{id}/download": {signin.Viewer, c.handle(c.downloadReceipt)},
		"GET /campaigns":              {signin.Viewer, c.handle(c.campaigns)},
		"GET /campaigns/{id}":         {signin.Viewer, c.handle(c.campaign)},
		"GET /what-if":                {signin.Viewer, c.handle(c.whatIf)},
		"GET /trust":                  {signin.Viewer, c.handle(c.trust)},
		"GET /trust/{file}":           {signin.Viewer, c.handle(c.downloadTrust)},
	}
	maps.Copy(routes, c.reviewRoutes())
	return routes
}

// Close stops the plans that the console is applying. They go on where they
// stopped when they are applied again.
func (c *Console) Close() { c.runs.stop() }
