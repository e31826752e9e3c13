package ledgertest

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// A site's catalog has two Feeds. The first of its Services reads the first feed, and the
// second reads both.
var (
	Feeds    = []string{Table("partner.reviews"), Table("partner.prices")}
	Services = []string{"urn:li:dataJob:(urn:li:dataFlow:(http,shop,PROD),search)", "urn:li:dataJob:(urn:li:dataFlow:(http,shop,PROD),ranking)"}
)

// A Site is a home with an approver, and services that rights events can freeze.
type Site struct {
	*Home
	// Approver is the file of the approver's key.
	Approver string
}

// NewSite creates a site.
func NewSite(t testing.TB, database string) *Site {
	t.Helper()
	s := &Site{Home: New(t, database), Approver: filepath.Join(t.TempDir(), "approver.pem")}
	s.OK(t, "key", "add", "--generate", s.Approver, "--name", "risk", "--role", "approver")
	// Each service answers as a proxy in front of it would.
	front := httptest.NewServer(s.forwardAuth())
	t.Cleanup(front.Close)
	config := "catalog:\n  files: [catalog.json]\nrights:\n  assets:\n"
	for _, service := range Services {
		config += fmt.Sprintf("    %q:\n      http: {url: %q}\n", service, front.URL+"/?urn="+url.QueryEscape(service))
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "config.yaml"), []byte(config), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "catalog.json"), siteCatalog(), 0o600))
	return s
}

func siteCatalog() []byte {
	var proposals []string
	add := func(entity, aspect, value string) {
		proposals = append(proposals, fmt.Sprintf(`{"entityType":%q,"entityUrn":%q,"changeType":"UPSERT","aspectName":%q,"aspect":{"json":%s}}`,
			strings.Split(entity, ":")[2], entity, aspect, value))
	}
	for _, feed := range Feeds {
		add(feed, "schemaMetadata", `{"fields":[{"fieldPath":"a","nativeDataType":"text"},{"fieldPath":"b","nativeDataType":"text"}]}`)
	}
	for i, service := range Services {
		add(service, "dataJobInfo", `{"name":"api","type":{"string":"SERVICE"},"customProperties":{"artifact_class":"api","purposes":"serving"}}`)
		add(service, "dataJobInputOutput", `{"inputDatasets":["`+strings.Join(Feeds[:i+1], `","`)+`"],"outputDatasets":[]}`)
	}
	return []byte("[" + strings.Join(proposals, ",\n") + "]")
}

// Revocation writes a rights event that forbids serving a feed, and returns its path.
func Revocation(t testing.TB, id, feed string) string {
	return File(t, "event_id: ", id, "\nsource_urn: ", feed, `
version: 1
effective_at: 2026-01-01T00:00:00Z
recorded_at: 2026-01-01T00:00:00Z
prior: {license_id: old, name: Old, permitted_purposes: [serving, analytics], state: approved, environments: [PROD], evidence_ref: old.pdf}
new: {license_id: new, name: New, permitted_purposes: [analytics], state: restricted, environments: [PROD], evidence_ref: new.pdf}
reason: The contract changed.
requester: partnerships
`)
}

// Plan runs a command that makes a plan, and returns the plan's id.
func (h *Home) Plan(t testing.TB, args ...string) string {
	t.Helper()
	result := h.Run(slices.Concat([]string{"--json"}, args)...)
	lines := clitest.Lines[struct{ Plan string }](t, result.Stdout)
	if len(lines) == 0 || lines[0].Plan == "" {
		t.Fatalf("counterfoil %s made no plan:\n%s%s", strings.Join(args, " "), result.Stdout, result.Stderr)
	}
	return lines[0].Plan
}

// Carry approves a plan and applies it.
func (s *Site) Carry(t testing.TB, plan string) {
	t.Helper()
	s.OK(t, "approve", plan, "--key", s.Approver, "--allow-effects")
	s.OK(t, "apply", plan)
}

func (h *Home) forwardAuth() http.Handler {
	return rights.ForwardAuth(h.Ledger, slog.New(slog.DiscardHandler))
}

// ServiceStatuses returns what forward-auth answers for each of Services.
func (h *Home) ServiceStatuses() (statuses []int) {
	for _, service := range Services {
		response := httptest.NewRecorder()
		h.forwardAuth().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/?urn="+url.QueryEscape(service), nil))
		statuses = append(statuses, response.Code)
	}
	return statuses
}

// Standings returns that of every run.
func (h *Home) Standings(t testing.TB) map[string]*impact.Standing {
	t.Helper()
	var records []*ledger.Record
	for record, err := range h.Ledger.Records(t.Context(), ledger.Filter{}) {
		require.NoError(t, err)
		records = append(records, record)
	}
	return rt.Must(impact.Standings(t.Context(), h.Ledger, records))
}

// App opens the home's parts until the test ends.
func (h *Home) App(t testing.TB) *app.App {
	a := rt.Must(app.Open(h.Dir, "--database="+h.Database, "--datahub=none"))
	t.Cleanup(func() { a.Close() })
	return a
}
