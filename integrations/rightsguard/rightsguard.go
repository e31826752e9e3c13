// Package rightsguard makes an HTTP service answer 451 while Counterfoil holds
// the asset that it serves. It asks the forward-auth route of counterfoil serve
// before each request, and imports only the standard library.
package rightsguard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const timeout = 5 * time.Second

// Handler returns a handler that calls next only if the Counterfoil at server,
// such as http://localhost:8470, allows the asset with the given URN. Otherwise
// it answers 451, or 503 if Counterfoil gave no answer within five seconds.
//
// Nothing of a request is passed on. A nil transport means [http.DefaultTransport].
func Handler(next http.Handler, server, asset string, transport http.RoundTripper) (http.Handler, error) {
	route, err := url.Parse(server)
	if err != nil || route.Host == "" || route.Scheme != "http" && route.Scheme != "https" {
		return nil, errors.New("rightsguard: the server is not a URL such as http://localhost:8470")
	}
	if !strings.HasPrefix(asset, "urn:li:") {
		return nil, errors.New("rightsguard: the asset is not a URN")
	}
	route = route.JoinPath("v1", "forward-auth")
	route.RawQuery = url.Values{"urn": {asset}}.Encode()
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: stay}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := ask(r.Context(), client, route.String())
		if status == http.StatusNoContent {
			next.ServeHTTP(w, r)
			return
		}
		// RFC 7725 lets a 451 be cached, which would outlast an undo.
		w.Header().Set("Cache-Control", "no-store")
		if status == http.StatusUnavailableForLegalReasons {
			http.Error(w, fmt.Sprintf("%s is unavailable: the right to use its source has changed", asset), status)
		} else {
			http.Error(w, "the right to serve this could not be checked", http.StatusServiceUnavailable)
		}
	}), nil
}

// ask returns the route's status, or 0 if none came.
func ask(ctx context.Context, client *http.Client, route string) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, route, nil)
	if err != nil {
		return 0
	}
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}
