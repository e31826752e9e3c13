// Package console draws the pages that serve shows to people. They are plain
// HTML with one style sheet and no script. The server decides who may ask for
// each [Route].
package console

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/signin"
)

// A Console serves the pages.
type Console struct {
	door *signin.Door
	log  *slog.Logger
}

// New prepares the pages.
func New(_ context.Context, _ *app.App, door *signin.Door, log *slog.Logger) (*Console, error) {
	return &Console{door: door, log: log}, nil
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
		"POST /sign-out":             {signin.Viewer, c.handle(c.signOut)},
	}
}

// Close waits for what the console has begun.
func (c *Console) Close() {}
