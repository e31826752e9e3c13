// Package datahub is the client of DataHub's metadata service, over OpenAPI v3. It
// also renders receipts as Documents. The packages below it use it to read the
// catalog, follow changes and write back.
package datahub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
)

const (
	maxResponseBytes = 256 << 20
	// maxRetryWait bounds the wait inside one call. A longer Retry-After ends
	// the call, and holds back later ones until it has passed.
	maxRetryWait = 30 * time.Second
)

// Config says how to reach DataHub.
type Config struct {
	// URL is the metadata service, such as http://localhost:8080, or the web
	// application's proxy for it, such as https://datahub.example.com/api/gms.
	URL string
	// Token is an access token, or empty where authentication is off.
	Token string
	// TokenSource, if set, takes the place of Token. It is called before each
	// request, from any goroutine, so that a rotated token takes effect.
	TokenSource func() (string, error)
	// RootCAs holds PEM certificates to trust besides the system's.
	RootCAs []byte
	// Timeout bounds one request. The default is 30 seconds.
	Timeout time.Duration
	// Attempts bounds how often one request is sent. The default is 4.
	Attempts int
	// RetryDelay is the first wait between attempts; it then doubles. The
	// default is 250 milliseconds. DataHub's Retry-After takes precedence.
	RetryDelay time.Duration
	// Agents maps the names that receipts give agents to the URNs of aiAgents that
	// DataHub has already. Any other agent gets an aiAgent of its own.
	Agents map[string]string
}

// A Client talks to one DataHub. It is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
	// throttled is the last answer whose Retry-After no call waited out.
	throttled atomic.Pointer[throttle]
	embedding atomic.Pointer[embeddingAnswer]
}

type throttle struct {
	cause Error
	until time.Time
}

// New checks config and returns a client. It does not connect.
func New(config Config) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(config.URL))
	switch {
	case err != nil, base.Scheme != "http" && base.Scheme != "https", base.Hostname() == "":
		return nil, errors.New("the DataHub URL must look like http://localhost:8080 or https://datahub.example.com/api/gms")
	case base.User != nil, base.RawQuery != "", base.ForceQuery, base.Fragment != "":
		return nil, errors.New("the DataHub URL cannot have a user, a password, a query or a fragment; give the token on its own")
	case config.Timeout < 0, config.Attempts < 0, config.RetryDelay < 0:
		return nil, errors.New("the DataHub time-out, attempts and retry delay cannot be negative")
	}
	for _, name := range sortedKeys(config.Agents) {
		if entity := config.Agents[name]; urn.Type(entity) != "aiAgent" || !urn.Valid(entity) {
			return nil, fmt.Errorf("the agent %q is mapped to %q; give a URN such as urn:li:aiAgent:pricing", name, entity)
		}
	}
	config.URL = strings.TrimRight(base.String(), "/")
	if config.Token, err = cleanToken(config.Token); err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	config.Attempts = cmp.Or(config.Attempts, 4)
	config.RetryDelay = cmp.Or(config.RetryDelay, 250*time.Millisecond)

	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}
	if len(config.RootCAs) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(config.RootCAs) {
			return nil, errors.New("the certificate authorities for DataHub hold no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &Client{config: config, http: &http.Client{
		Transport: transport,
		Timeout:   config.Timeout,
		// Following a redirect would turn a write into a read.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func cleanToken(token string) (string, error) {
	token = strings.TrimPrefix(strings.TrimSpace(token), "Bearer ")
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the DataHub token has a space, a line break or a character that no token has; copy it again")
	}
	return token, nil
}

// URL returns where the client reaches DataHub.
func (c *Client) URL() string { return c.config.URL }

// withCurrentToken returns a client for one attempt, whose errors thus hide the
// very token that it sent.
func (c *Client) withCurrentToken() (*Client, error) {
	if c.config.TokenSource == nil {
		return c, nil
	}
	current := &Client{config: c.config, http: c.http}
	token, err := c.config.TokenSource()
	if err != nil {
		return current, err
	}
	current.config.Token, err = cleanToken(token)
	return current, err
}

// A request is safe to send twice.
type request struct {
	method, path string
	body         any
	// action and privilege complete "cannot ..." and "it needs ..." in errors.
	action, privilege string
	noRetry           bool
}

// do sends r until it succeeds or its attempts run out, and decodes the answer
// into out unless that is nil.
func (c *Client) do(ctx context.Context, r request, out any) error {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body, json.Deterministic(true)); err != nil {
			return fmt.Errorf("cannot %s: %w", r.action, err)
		}
	}
	if t := c.throttled.Load(); t != nil && time.Now().Before(t.until) {
		held := t.cause
		held.RetryAfter = time.Until(t.until)
		return &held
	}
	backoff := retry.Backoff{First: c.config.RetryDelay, Longest: maxRetryWait}
	for attempt := 1; ; attempt++ {
		failure := c.send(ctx, r, body, out)
		if failure == nil {
			return nil
		}
		again := failure.transient() && !r.noRetry && attempt < c.config.Attempts && failure.RetryAfter <= maxRetryWait
		if !again || !sleep(ctx, cmp.Or(failure.RetryAfter, backoff.Delay(attempt, nil))) {
			if failure.RetryAfter > 0 {
				c.throttled.Store(&throttle{*failure, time.Now().Add(failure.RetryAfter)})
			}
			return failure
		}
	}
}

// sleep reports whether it waited for d. It does not start a wait that would
// outlast ctx.
func sleep(ctx context.Context, d time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < d {
		return false
	}
	return retry.After(ctx, d)
}

func (c *Client) send(ctx context.Context, r request, body []byte, out any) *Error {
	c, err := c.withCurrentToken()
	if err != nil {
		return &Error{cause: err, text: fmt.Sprintf("cannot %s: no usable token: %v", r.action, err)}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.config.URL+r.path, bytes.NewReader(body))
	if err != nil {
		return c.unreachable(r, err)
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "counterfoil")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.config.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.config.Token)
	}
	response, err := c.http.Do(req)
	if err != nil {
		return c.unreachable(r, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if err != nil {
		return c.unreachable(r, err)
	}
	if response.StatusCode != http.StatusOK {
		return c.refused(r, response, answer)
	}
	if out != nil && (string(bytes.TrimSpace(answer)) == "null" || json.Unmarshal(answer, out) != nil) {
		return &Error{Status: http.StatusOK, text: fmt.Sprintf("cannot %s: the answer is not what DataHub sends; %s", r.action, checkURL)}
	}
	return nil
}
