package datahub

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
)

// An Error is a request that failed, or a write that did not read back. Its
// text says what to do next and never holds the token.
type Error struct {
	// Status is the HTTP status, or 0 if no answer came. It is 412 when an
	// [Aspect.Version] was not the current one.
	Status int
	// RetryAfter is how long DataHub asked to be left alone, if it said.
	RetryAfter time.Duration

	text      string
	cause     error
	permanent bool
}

func (e *Error) Error() string { return e.text }

// Unwrap returns the network's or the context's error, if there was one.
func (e *Error) Unwrap() error { return e.cause }

// Permanent reports whether DataHub refused the request itself.
func (e *Error) Permanent() bool { return e.permanent }

// Throttle returns RetryAfter.
func (e *Error) Throttle() time.Duration { return e.RetryAfter }

// Retryable reports whether the call that returned err can succeed later with
// the same arguments: after an outage, or once a token, a privilege or the URL
// has been put right. It is false when the arguments themselves were refused.
func Retryable(err error) bool {
	var failure *Error
	return errors.As(err, &failure) && !failure.permanent
}

// IsOutage reports whether a failure for now would have met any other entity too.
// One entity alone can cause a 500, lose a race, or not read back.
func IsOutage(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.permanent {
		return false
	}
	switch failure.Status {
	case http.StatusOK, http.StatusPreconditionFailed, http.StatusInternalServerError:
		return failure.RetryAfter > 0
	}
	return true
}

// Unavailable reports whether err says that DataHub is down or busy, and so
// nothing about the settings.
func Unavailable(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return !ok || failure.Status == 0 || failure.Status >= http.StatusInternalServerError ||
		failure.Status == http.StatusRequestTimeout || failure.Status == http.StatusTooManyRequests
}

// transient reports whether trying again at once is worth it.
func (e *Error) transient() bool {
	var certificate *tls.CertificateVerificationError
	switch e.Status {
	case 0:
		return !errors.As(e.cause, &certificate)
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// statusOf returns the HTTP status behind err, or 0.
func statusOf(err error) int {
	var failure *Error
	if errors.As(err, &failure) {
		return failure.Status
	}
	return 0
}

const (
	checkURL = "check that the URL is DataHub's metadata service: port 8080, or the web address followed by /api/gms"

	readPrivilege   = "the privilege Get Entity (" + GetEntity + ")"
	writePrivilege  = "the privileges Create Entity and Edit Entity (" + CreateEntity + ", " + EditEntity + ")"
	deletePrivilege = "the privilege Delete Entity (" + DeleteEntity + ")"
)

func (c *Client) unreachable(r request, err error) *Error {
	// The request's URL would repeat a URN, or a long cursor.
	var wrapped *url.Error
	if errors.As(err, &wrapped) {
		err = wrapped.Err
	}
	hint := "check that it is running and that the URL is right"
	var certificate *tls.CertificateVerificationError
	if errors.As(err, &certificate) {
		hint = "if it uses a private certificate authority, give that authority's certificate"
	}
	return &Error{cause: err, text: fmt.Sprintf("cannot %s: no answer from DataHub at %s (%s); %s",
		r.action, c.config.URL, c.printable(err.Error()), hint)}
}

func (c *Client) refused(r request, response *http.Response, body []byte) *Error {
	failure := &Error{Status: response.StatusCode, RetryAfter: retryAfter(response.Header.Get("Retry-After"))}
	failure.text = fmt.Sprintf("cannot %s: DataHub answered %d %s", r.action, failure.Status, http.StatusText(failure.Status))
	if said := c.printable(explanation(body)); said != "" {
		failure.text += " (" + said + ")"
	}
	switch status := failure.Status; {
	case status == http.StatusUnauthorized && c.config.Token == "":
		failure.text += "; it needs an access token, and none is set"
	case status == http.StatusUnauthorized:
		failure.text += "; the access token is wrong, expired or revoked, so create a new one"
	case status == http.StatusForbidden:
		failure.text += "; give the token's user " + r.privilege
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		failure.permanent = true
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status/100 == 3:
		failure.text += "; " + checkURL
	}
	return failure
}

// explanation finds the reason in an error's body. An HTML page has none.
func explanation(body []byte) string {
	var said struct {
		Error   string `json:"error"`
		Message string `json:"message"`
	}
	if json.Unmarshal(body, &said) == nil {
		return cmp.Or(said.Message, said.Error)
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
		return ""
	}
	return string(body)
}

// printable makes what the other end said fit for one line of a log. A proxy
// may echo the request's headers.
func (c *Client) printable(text string) string {
	const limit = 300
	if c.config.Token != "" {
		text = strings.ReplaceAll(text, c.config.Token, "[token]")
	}
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}

// retryAfter reads seconds or a date. The cap keeps one wrong header from
// stopping a long-running process for good.
func retryAfter(header string) time.Duration {
	const limit = 15 * time.Minute
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, limit)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(date), 0), limit)
	}
	return 0
}
