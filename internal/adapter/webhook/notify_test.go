package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func send(t *testing.T, url, secret string) error {
	t.Helper()
	webhook, err := New(url, func() (string, error) { return secret, nil })
	if err != nil {
		return err
	}
	return webhook.Send(t.Context(), "message-1", []byte(`{"text":"100%"}`))
}

func TestSignature(t *testing.T) {
	for secret, key := range map[string]string{"plain words": "plain words", "whsec_AAEC": "\x00\x01\x02", "": ""} {
		var got, want string
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mac := hmac.New(sha256.New, []byte(key))
			mac.Write([]byte("message-1." + r.Header.Get("webhook-timestamp") + "." + string(body)))
			got = r.Header.Get("webhook-id") + r.Header.Get("webhook-signature")
			if key != "" {
				want = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
			}
		}))
		if err := send(t, server.URL, secret); err != nil || got != "message-1"+want {
			t.Errorf("secret %q: %v; got %q, want %q", secret, err, got, want)
		}
		server.Close()
	}
}

func TestFailuresKeepTheURLSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("a redirect was followed")
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	for _, c := range [][3]string{
		{server.URL + "/T0KEN", "", "answered 307"},
		{hangsUp.URL + "/T0KEN", "", "cannot reach"},
		{server.URL + "/T0KEN", "whsec_T0KEN!", "must be base64"},
		{"T0KEN", "", "not a URL"},
	} {
		if err := send(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "T0KEN") {
			t.Errorf("want %q and no secret, got %v", c[2], err)
		}
	}
}
