// Package console draws the pages that serve shows to people. They are plain
// HTML with one style sheet and no script. The server decides who may ask for
// each [Route].
package console

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

// A Console serves the pages.
type Console struct {
	config   *config.Config
	door     *signin.Door
	log      *slog.Logger
	read     *query.Service
	desk     *plan.Desk
	recovery *recovery.Executor
	runs     *runs
	dataHub  dataHubSite
}

// New prepares the pages.
func New(ctx context.Context, a *app.App, door *signin.Door, log *slog.Logger) (c *Console, err error) {
	c = &Console{config: a.Config, door: door, log: log, runs: newRuns(), dataHub: findDataHub(a.Config)}
	if c.read, err = a.Forensics(ctx); err != nil {
		return nil, err
	}
	if c.recovery, err = a.Recovery(ctx, nil); err != nil {
		return nil, err
	}
	if c.desk, err = a.Desk(ctx, nil); err != nil {
		return nil, err
	}
	c.desk.Memory = new(plan.Memory)
	return c, nil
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
