package connector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// HTTPTarget is the target of every HTTP service. While the ledger holds an asset
// under it, the forward-auth route refuses that asset, so Apply and Undo have
// nothing left to do.
const HTTPTarget = "http"

type service struct{ *HTTPBinding }

func (service) Target() string { return HTTPTarget }

func (s service) Describe() (apply, undo string) {
	return "make " + s.URL + " answer 451", "let " + s.URL + " answer again"
}

func (s service) Preview(ctx context.Context, run *Run) (string, error) {
	status, err := get(ctx, s.URL, s.TokenFile, run)
	return fmt.Sprintf("it answers %d", status), err
}

func (service) Apply(_ context.Context, run *Run) (bool, error) { return !run.Done, nil }

func (service) Undo(context.Context, *Run) (bool, error) { return true, nil }

// Probe takes nothing but 451: a service that is missing or down may be back in a minute.
func (s service) Probe(ctx context.Context, run *Run) Probe {
	return expectStatus(ctx, HTTPTarget, s.URL, s.TokenFile, run, func(status int) bool { return status == http.StatusUnavailableForLegalReasons })
}

func (s service) ProbeRestored(ctx context.Context, run *Run) Probe {
	return expectStatus(ctx, HTTPTarget, s.URL, s.TokenFile, run, func(status int) bool { return status/100 == 2 })
}

func expectStatus(ctx context.Context, connector, url, tokenFile string, run *Run, wanted func(int) bool) Probe {
	status, err := get(ctx, url, tokenFile, run)
	if err != nil {
		return Probe{Connector: connector, Observed: "no answer", Cause: err}
	}
	return Probe{Connector: connector, Passed: wanted(status), Observed: fmt.Sprintf("answered %d", status)}
}

// prober follows no redirect, since the answer would be another URL's.
var prober = &http.Client{Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func get(ctx context.Context, url, tokenFile string, run *Run) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	token, err := run.secret(tokenFile)
	if err != nil {
		return 0, fmt.Errorf("cannot read the token: %w", err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("User-Agent", "counterfoil")
	response, err := prober.Do(request)
	if err != nil {
		return 0, fmt.Errorf("cannot reach %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	response.Body.Close()
	return response.StatusCode, nil
}
