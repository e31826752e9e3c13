package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/oidctest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func useCatalog(path string) string { return "catalog:\n  files: ['" + path + "']\n" }

// planTo returns the newest plan whose first step has an action.
func (w *world) planTo(action string) string {
	w.t.Helper()
	for _, p := range clitest.Lines[struct {
		Plan  string
		Steps []struct{ Action string }
	}](w.t, w.OK(w.t, "--json", "plans")) {
		if p.Steps[0].Action == action {
			return p.Plan
		}
	}
	w.t.Fatalf("there is no plan to %s", action)
	return ""
}

// holdCall has the proxy hold a call with the canary in it, and counts the calls that get through.
func (w *world) holdCall() (plan string, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	tools := mcp.NewServer(&mcp.Implementation{Name: "catalog"}, nil)
	tools.AddTool(&mcp.Tool{Name: "update_description", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		calls.Add(1)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: corpus.Canary}}}, nil
	})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true}))
	w.t.Cleanup(upstream.Close)
	proxy := servetest.Command(w.t, append(w.Flags(), "proxy", "--actor", "catalog-bot", "--upstream", upstream.URL)...)
	session := rt.Must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(w.t.Context(), &mcp.CommandTransport{Command: proxy}, nil))
	defer session.Close()
	rt.Must(session.CallTool(w.t.Context(), &mcp.CallToolParams{Name: "update_description", Arguments: map[string]any{"entity_urn": datahubtest.Orders, "description": corpus.Canary}}))
	return w.planTo("call"), calls
}

func (p person) expectNoCanary(from string) {
	p.t.Helper()
	for path, body := range p.crawl(from) {
		if strings.Contains(body, corpus.Canary) {
			p.t.Errorf("%s has the canary", path)
		}
	}
}

func TestAHeldCallIsShownOnlyToAnApproverWhoAsks(t *testing.T) {
	t.Parallel()
	w, provider := newWorld(t, ""), oidctest.Start(t)
	provider.Configure(t, w.Dir, useCatalog(datahubtest.ExampleCatalog()))
	id, calls := w.holdCall()
	w.serve()
	viewer := person{w, provider.SignIn(t, w.server.API, "viewer@example.org", "viewers")}
	approver := person{w, provider.SignIn(t, w.server.API, "approver@example.org", "approvers")}
	approver.expectNoCanary(pageOf(id))
	want(t, viewer.get("/plans"), http.StatusOK, "Held call", "Call update_description on commerce.orders", "catalog-bot")
	want(t, viewer.get(pageOf(id)), http.StatusOK, "Ownerscommerce", "Tier1 mutation reviewcommerce.orders")
	want(t, viewer.post(pageOf(id)+"/reveal"), http.StatusForbidden)
	whole := approver.post(pageOf(id) + "/reveal")
	want(t, whole, http.StatusOK, `"description": "`+corpus.Canary)
	if strings.Contains(approver.get(pageOf(id)).Body, `id="approve"`) || !strings.Contains(whole.Body, `id="approve"`) {
		t.Error("approving is not offered exactly where the arguments are shown")
	}
	want(t, approver.post(pageOf(id)+"/approve"), http.StatusSeeOther)
	approver.apply(id)
	approver.expectNoCanary(pageOf(id))
	if calls.Load() != 1 {
		t.Errorf("the call was made %d times", calls.Load())
	}
}

func TestAnOverrideNeedsAReason(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("config.yaml", useCatalog(testenv.Path("testdata", "catalogs", "clinic.json")))
	review := []string{"gate", "sql", w.write("drop.sql", "ALTER TABLE billing DROP COLUMN insurer; -- "+corpus.Canary), "--platform", "postgres", "--requester", "ci"}
	w.Fails(t, 1, "override", review...)
	operator, page := w.serve(), pageOf(w.planTo("override"))
	want(t, operator.get("/plans"), http.StatusOK, "Schema change", "Drop column billing.insurer")
	want(t, operator.post(page+"/reveal"), http.StatusOK, "DROP COLUMN insurer; -- "+corpus.Canary, "needed to approve")
	want(t, operator.post(page+"/approve", "reason", " "), http.StatusConflict, "only with a reason")
	want(t, operator.post(page+"/approve", "reason", "Its readers have moved."), http.StatusSeeOther)
	w.OK(t, review...)
	operator.expectNoCanary(page)
}

func TestPartOfARevocationCanBeApproved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("config.yaml", useCatalog(testenv.Path("examples", "rights", "catalog.json")))
	w.Run("rights", "plan", testenv.Path("examples", "rights", "event.yaml"))
	operator, id := w.serve(), w.planTo("revoke")
	want(t, operator.get(pageOf(id)), http.StatusOK, "Rights event", "revoke rights to", "a manual task")
	want(t, operator.post(pageOf(id)+"/approve", "steps", "1", "hazards", "on"), http.StatusSeeOther)
	operator.apply(id)
	operator.crawl(pageOf(id))
}
