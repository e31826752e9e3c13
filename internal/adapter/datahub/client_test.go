package datahub_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
)

func newClient(t *testing.T, config datahub.Config) *datahub.Client {
	t.Helper()
	client, err := datahub.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// clientBehind returns a client whose requests go to handler.
func clientBehind(t *testing.T, config datahub.Config, handler http.HandlerFunc) *datahub.Client {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	config.URL, config.RetryDelay = listener.URL, time.Millisecond
	return newClient(t, config)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestNewRefusesBadSettingsWithoutQuotingSecrets(t *testing.T) {
	const url = "http://127.0.0.1"
	for text, config := range map[string]datahub.Config{
		"must look like": {URL: "datahub:8080"},
		"password":       {URL: "http://user:hunter2@127.0.0.1"},
		"query":          {URL: url + "?token=hunter2"},
		"line break":     {URL: url, Token: "hunter2\nmore"},
		"no PEM":         {URL: url, RootCAs: []byte("hunter2")},
		"negative":       {URL: url, Attempts: -1},
	} {
		_, err := datahub.New(config)
		wantError(t, err, text)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%v quotes the secret", err)
		}
	}
}

func TestPrivateAuthorityAndBasePath(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	server.Set(standin.Switches{Token: "secret"})
	listener := httptest.NewUnstartedServer(server)
	listener.Config.ErrorLog = log.New(io.Discard, "", 0)
	listener.StartTLS()
	defer listener.Close()
	config := datahub.Config{URL: listener.URL + "/api/gms/", Token: " secret\r\n"}
	_, err := newClient(t, config).Check(t.Context())
	wantError(t, err, "private certificate authority")

	config.RootCAs = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw})
	if found, err := newClient(t, config).Exists(t.Context(), standin.Orders); err != nil || !found[standin.Orders] {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestStrangeAnswersAreErrorsAndNeverAbsence(t *testing.T) {
	const token = "hunter2"
	for text, handler := range map[string]http.HandlerFunc{
		"/api/gms":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"not what":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "null") },
		"404":       http.NotFound,
		"302":       func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"no answer": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"[token] more": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization")+"\x1b\nmore", http.StatusBadGateway)
		},
	} {
		_, err := clientBehind(t, datahub.Config{Token: token}, handler).Exists(t.Context(), standin.Orders)
		wantError(t, err, text)
		if !datahub.Retryable(err) || strings.Contains(err.Error(), token) {
			t.Errorf("%v is permanent, or holds the token", err)
		}
	}
}

func TestRetriesAreBounded(t *testing.T) {
	for status, want := range map[int]int{400: 1, 401: 1, 403: 1, 429: 4, 500: 4, 503: 4} {
		server := standin.New(t)
		server.Fail(standin.Fault{Status: status})
		_, err := server.Client().Exists(t.Context(), standin.Orders)
		if got := server.Counts().Requests; got != want || err == nil || datahub.Retryable(err) != (status != 400) {
			t.Errorf("%d: %d requests and %v, want %d", status, got, err, want)
		}
	}
}

func TestShortRetryAfterIsWaitedOut(t *testing.T) {
	t.Parallel()
	server := standin.New(t)
	server.Fail(standin.Fault{Status: 429, RetryAfter: "1", Times: 1})
	start := time.Now()
	if _, err := server.Client().Exists(t.Context(), standin.Orders); err != nil || time.Since(start) < time.Second {
		t.Errorf("got %v after %v", err, time.Since(start))
	}
}

func TestLongRetryAfterHoldsBackLaterCalls(t *testing.T) {
	for _, header := range []string{"120", time.Now().Add(2 * time.Minute).UTC().Format(http.TimeFormat)} {
		server := standin.New(t)
		server.Fail(standin.Fault{Status: 429, RetryAfter: header, Times: 1})
		client := server.Client()
		for range 2 {
			var failure *datahub.Error
			_, err := client.Exists(t.Context(), standin.Orders)
			if !errors.As(err, &failure) || failure.RetryAfter < time.Minute || server.Counts().Requests != 1 {
				t.Errorf("Retry-After %s: %#v after %+v", header, err, server.Counts())
			}
		}
	}
}

func TestCancellationEndsACall(t *testing.T) {
	server := standin.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	server.Fail(standin.Fault{Match: func(standin.Request) bool { cancel(); return true }})
	if _, err := server.Client().Exists(ctx, standin.Orders); !errors.Is(err, context.Canceled) || !datahub.Retryable(err) {
		t.Errorf("got %v", err)
	}
}

func TestWalksFollowEveryPage(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	server.Set(standin.Switches{MaxPage: 2})
	for i := range 6 {
		server.Put(strings.Replace(missingTable, "refunds", fmt.Sprint("a/b c+%2C", i), 1), "upstreamLineage",
			`{"upstreams":[{"dataset":"`+standin.Orders+`","type":"COPY"}]}`)
	}
	edges, err := server.Client().Incoming(t.Context(), standin.Orders, "DownstreamOf")
	datasets, listErr := server.Client().List(t.Context(), "dataset")
	if err != nil || listErr != nil || len(edges) != 6 || len(datasets) != 9 {
		t.Errorf("%d edges (%v) and %d datasets (%v)", len(edges), err, len(datasets), listErr)
	}
	_, err = clientBehind(t, datahub.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"scrollId":"again","entities":[]}`)
	}).List(t.Context(), "dataset")
	wantError(t, err, "circle")
}

func TestCheck(t *testing.T) {
	needs := []datahub.Need{{Privilege: datahub.CreateEntity, EntityType: "document"}}
	for _, test := range []struct {
		switches standin.Switches
		want     datahub.Server
		err      string
	}{
		{want: datahub.Server{Version: "v1.7.0", Documents: true, Agents: true}},
		{switches: standin.Switches{NoAgents: true}, want: datahub.Server{Version: "v1.6.0", Documents: true}},
		{switches: standin.Switches{NoDocuments: true}, want: datahub.Server{Version: "v1.3.0"}},
		{standin.Switches{Token: "secret"}, datahub.Server{Version: "v1.7.0"}, "none is set"},
		{standin.Switches{Denied: []string{standin.GetEntity}}, datahub.Server{Version: "v1.7.0"}, "GET_ENTITY_PRIVILEGE"},
		{switches: standin.Switches{Denied: []string{standin.EditEntity}}, want: datahub.Server{Version: "v1.7.0", Documents: true, Agents: true, Lacking: needs}},
	} {
		server := standin.New(t)
		client := server.Client()
		server.Set(test.switches)
		got, err := client.Check(t.Context(), needs...)
		if !reflect.DeepEqual(got, test.want) || test.err == "" && err != nil || len(server.URNs("")) > 0 {
			t.Errorf("%+v: got %+v, %v, and the entities %q", test.switches, got, err, server.URNs(""))
		}
		if test.err != "" {
			wantError(t, err, test.err)
		}
	}
}

func TestARotatedTokenTakesEffect(t *testing.T) {
	server := standin.New(t)
	server.Set(standin.Switches{Token: "hunter2"})
	var token string
	var unreadable error
	client, err := datahub.New(datahub.Config{URL: server.URL, Attempts: 1, TokenSource: func() (string, error) { return token, unreadable }})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		token  string
		err    error
		saying string
	}{
		{"hunter1", nil, "token is wrong"},
		{"hunter2\nmore", nil, "copy it again"},
		{"", errors.New("no such file"), "no such file"},
		{"hunter2\n", nil, ""},
	} {
		token, unreadable = c.token, c.err
		_, err := client.Exists(t.Context(), standin.Orders)
		if (err == nil) != (c.saying == "") || err != nil && (!datahub.Retryable(err) || !strings.Contains(err.Error(), c.saying) || strings.Contains(err.Error(), "hunter")) {
			t.Errorf("want %q, got %v", c.saying, err)
		}
	}
}
