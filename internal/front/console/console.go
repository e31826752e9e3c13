// Package console draws the pages that serve shows to people. They are plain
// HTML with one style sheet and no script. The server decides who may ask for
// each [Route].
package console

import (
	"log/slog"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/front/listen"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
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
	runs     *runs
	dataHub  dataHubSite
}

// New prepares the pages.
func New(parts Parts, sessions *signin.Sessions, log *slog.Logger) *Console {
	parts.Plans.Cache, _ = lru.New[string, *plan.File](4) // The size is positive.
	return &Console{
		parts: parts, sessions: sessions, log: log, read: parts.Query, planner: parts.Plans, recovery: parts.Recovery,
		runs: newRuns(), dataHub: findDataHub(parts.Settings.DataHubURL, parts.DataHub),
	}
}

// A Route is a page or a form's action, with the least role that may use it.
type Route struct {
	Needs   signin.Role
	Handler http.Handler
}

// Routes returns the routes by their net/http pattern.
func (c *Console) Routes() map[string]Route {
	return map[string]Route{
		"GET /sign-in":               {signin.Anyone, c.handle(c.signIn)},
		"GET /sign-in/start":         {signin.Anyone, c.handle(c.beginSignIn)},
		"GET " + signin.CallbackPath: {signin.Anyone, c.handle(c.finishSignIn)},
		"GET /static/{file}":         {signin.Anyone, http.HandlerFunc(serveStatic)},

		"POST /sign-out":              {signin.Viewer, c.handle(c.signOut)},
		"GET /{$}":                    {signin.Viewer, c.handle(c.overview)},
		"GET /receipts":               {signin.Viewer, c.handle(c.receipts)},
		"GET /receipts/{id}":          {signin.Viewer, c.handle(c.receipt)},
		"GET /receipts/{id}/download": {signin.Viewer, c.handle(c.downloadReceipt)},
		"GET /campaigns":              {signin.Viewer, c.handle(c.campaigns)},
		"GET /campaigns/{id}":         {signin.Viewer, c.handle(c.campaign)},
		"GET /what-if":                {signin.Viewer, c.handle(c.whatIf)},
		"GET /plans":                  {signin.Viewer, c.handle(c.plans)},
		"GET /plans/{id}":             {signin.Viewer, c.handle(c.plan)},
		"GET /trust":                  {signin.Viewer, c.handle(c.trust)},
		"GET /trust/{file}":           {signin.Viewer, c.handle(c.downloadTrust)},
		"GET /connections":            {signin.Viewer, c.handle(c.connections)},

		"POST /plans":              {signin.Approver, c.handle(c.propose)},
		"POST /plans/{id}/reveal":  {signin.Approver, c.handle(c.plan)},
		"POST /plans/{id}/approve": {signin.Approver, c.handle(c.approve)},
		"POST /plans/{id}/reject":  {signin.Approver, c.handle(c.reject)},
		"POST /plans/{id}/apply":   {signin.Approver, c.handle(c.apply)},

		"POST /tokens":        {signin.Admin, c.handle(c.createToken)},
		"POST /tokens/revoke": {signin.Admin, c.handle(c.revokeToken)},
	}
}

// Close stops the plans that the console is applying. They go on where they
// stopped when they are applied again.
func (c *Console) Close() { c.runs.stop() }
