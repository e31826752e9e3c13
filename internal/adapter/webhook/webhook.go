// Package webhook posts JSON to a webhook, signed as Standard Webhooks are.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const timeout = 10 * time.Second

// A Webhook is one receiver. Its URL can be a secret, as Slack's are, so no
// error holds more of it than the host.
type Webhook struct {
	url    *url.URL
	secret func() (string, error)
	client *http.Client
}

// New checks a URL. Secret is asked before each message, and may give "" for
// messages that are not signed.
func New(address string, secret func() (string, error)) (*Webhook, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("the webhook is not a URL such as https://hooks.example.com/counterfoil")
	}
	// A redirect would hand the message to a host that nobody chose.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Webhook{parsed, secret, &http.Client{Timeout: timeout, CheckRedirect: stay}}, nil
}

// Send posts a message once. A receiver can tell a repeat by its id.
func (w *Webhook) Send(ctx context.Context, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.String(), bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("cannot make a request to the webhook at %s", w.url.Host)
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	for name, value := range map[string]string{"Content-Type": "application/json", "User-Agent": "counterfoil", "Webhook-Id": id, "Webhook-Timestamp": now} {
		request.Header.Set(name, value)
	}
	key, err := w.key()
	if err != nil {
		return err
	}
	if len(key) > 0 {
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
		request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	response, err := w.client.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the webhook at %s: %w", w.url.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10))
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook at %s answered %d; check its URL and its log", w.url.Host, response.StatusCode)
	}
	return nil
}

func (w *Webhook) key() ([]byte, error) {
	secret, err := w.secret()
	if err != nil {
		return nil, fmt.Errorf("cannot read the webhook's secret: %w", err)
	}
	encoded, ok := strings.CutPrefix(secret, "whsec_")
	if !ok {
		return []byte(secret), nil
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) == 0 {
		return nil, errors.New("the webhook's secret starts with whsec_, so the rest must be base64")
	}
	return key, nil
}

// Post sends one message to an address.
func Post(ctx context.Context, address string, secret func() (string, error), id string, body []byte) error {
	w, err := New(address, secret)
	if err != nil {
		return err
	}
	return w.Send(ctx, id, body)
}
