//go:build integration

package console_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/oidctest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func (b tab) fill(selector, text string) {
	b.t.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b tab) tick(selector string) {
	b.t.Helper()
	run(b, chromedp.Click(chromedp.CSS(selector)))
}

// await reloads a plan's page until it says something.
func (b tab) await(address, selector, text string) {
	b.t.Helper()
	servetest.Eventually(b.t, "the page says "+text, func() bool {
		b.open(address)
		shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).innerText`, selector))) // It may be refreshing.
		return strings.Contains(shown, text)
	})
}

// look checks that the page fits each width and passes axe, in both themes. If COUNTERFOIL_TEST_PICTURES
// names a folder, it saves them there.
func (b tab) look(name string) {
	b.t.Helper()
	for _, look := range [][2]string{{"dark", colourRules}, {"light", everyRule}} {
		theme, rules := look[0], look[1]
		run(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
			return err
		}))
		for _, width := range []int64{390, 900, 1280} {
			if theme == "light" && os.Getenv("COUNTERFOIL_TEST_PICTURES") == "" {
				break // Both themes have one layout.
			}
			run(b, chromedp.EmulateViewport(width, 800))
			assert.LessOrEqual(b.t, run(b, chromedp.Evaluate[int64](`document.documentElement.scrollWidth`)), width, name)
			assert.Empty(b.t, b.brokenWords(), "%s at %d", name, width)
			if folder := os.Getenv("COUNTERFOIL_TEST_PICTURES"); folder != "" {
				run(b, chromedp.EmulateViewport(width, min(run(b, chromedp.Evaluate[int64](`document.documentElement.scrollHeight`)), 4200)))
				rt.Must(0, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, width, theme)), run(b, chromedp.CaptureScreenshot()), 0o644))
			}
		}
		assert.Empty(b.t, b.violations(rules), "%s, %s", name, theme)
	}
}

func TestTwoPeopleReviewWithLinks(t *testing.T) {
	b := openTab(t)
	w := newWorld(t, "")
	w.write("config.yaml", useCatalog(datahubtest.ExampleCatalog()))
	_, campaign := w.refunds(3, 4)
	held, calls := w.holdCall()
	operator := w.serve()
	b.open(w.server.Link)

	// As in a double click, the browser never sees the answer to the first request.
	b.open(w.server.API + "/connections")
	b.fill("#tokens input[name=name]", "agent")
	once := run(b, chromedp.Evaluate[string](`document.querySelector('#make-token').form.once.value`))
	first := operator.post("/tokens", "once", once, "name", "agent", "scope", "traces")
	b.click("#make-token")
	secret := b.text("#secret")
	require.Contains(t, secret, "cft_")
	require.Contains(t, first.Body, secret)
	b.leave(chromedp.Reload())
	b.expect("#secret", secret)
	b.click("main a.button")
	b.expect("#tokens tbody", "agent", "by operator", "traces", "Never used")
	b.look("tokens")

	b.open(w.server.API + "/people")
	b.fill("#links input[name=name]", "pat@example.org")
	b.click("#make-link")
	link := b.text("#secret")
	b.look("link")
	b.click("main a.button")
	b.look("people")
	page := operator.post("/plans", "target", campaign, "agent", "refunds", "count", "3", "accept", "The refunds were for whole amounts.").Header.Get("Location")
	b.click(".me button")

	b.open(w.server.API + page)
	b.look("sign-in")
	b.open(link)
	b.expect("h1", "Accept 3 decisions")
	b.expect("#selection", "refunds", "commerce.orders", "Cannot be undone", "issue_refund")
	b.look("recovery")
	b.fill("textarea[name=reason]", "I checked the first.")
	b.fill("input[name=steps]", "1, 9")
	b.click("#approve")
	b.expect("[role=alert]", "numbered 1 to 3")
	run(b, chromedp.Evaluate[string](`document.querySelector('input[name=steps]').value = '1'`))
	b.click("#approve")
	b.leave(chromedp.Reload())
	b.expect("#next", "You approved only step 1.", "Next, an approver applies it")
	b.expect("#decisions", "I checked the first.")
	b.expect("#step-2", "Not approved")
	assert.NotContains(t, b.text("#step-1"), "Not approved")
	assert.Equal(t, 1, w.approvals(), "reloading signed again")
	b.look("approved")
	b.tick(".change summary")
	b.click("#approve")
	b.expect("#next", "You approved only step 1.")
	b.open(w.server.Link)
	b.open(w.server.API + page)
	b.expect("#decisions", "pat@example.org", "I checked the first.")

	b.open(w.server.API + "/plans")
	b.look("queue")
	b.fill("main input[name=q]", "update_desc")
	b.click("main .filters button")
	b.click("#queue a.lead")
	assert.NotContains(t, b.text("main"), corpus.Canary)
	b.click("#reveal")
	b.expect("#steps", corpus.Canary)
	b.look("call")
	b.click("#approve-apply")
	b.await(w.server.API+pageOf(held), "h1", "Done")
	assert.EqualValues(t, 1, calls.Load())
}

func TestAMigrationAndARightsPlanBehindAnHTTPSProxy(t *testing.T) {
	b := openTab(t)
	warehouse := dbtest.Postgres(t)
	conn := rt.Must(pgx.Connect(t.Context(), warehouse))
	defer conn.Close(t.Context())
	rt.Must(conn.Exec(t.Context(), `CREATE TABLE billing (insurer text, total int); CREATE TABLE appointments (id int);
		CREATE VIEW by_insurer AS SELECT insurer FROM billing;
		CREATE TABLE search_index AS SELECT * FROM (VALUES ('partner_feed'), ('approved_feed')) v (origin)`))
	countOf := func(query string) (n int) {
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM "+query).Scan(&n))
		return n
	}
	w, provider := newWorld(t, dbtest.Postgres(t)), oidctest.Start(t)
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(rt.Must(url.Parse(w.server.API))) }})
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0) // Chromium drops its first handshakes.
	defer proxy.Close()
	public := "https://" + proxy.Listener.Addr().String()
	// A binding can hold no password.
	bound := rt.Must(url.Parse(warehouse))
	password, _ := bound.User.Password()
	bound.User = url.User(bound.User.Username())
	provider.Configure(t, w.Dir, fmt.Sprintf(`  url: %s
catalog: {files: [%q, %q]}
migrations: {databases: [{datasets: clinic, url: %q}]}
rights:
  assets:
    %q: {postgres: {url: %q, password_file: %q, table: search_index, where: "origin = 'partner_feed'"}}
`, public, testenv.Path("testdata", "catalogs", "clinic.json"), testenv.Path("examples", "rights", "catalog.json"), warehouse,
		ledgertest.Table("reviews.search_index"), bound, w.write("warehouse.password", cmp.Or(password, "unused"))))
	w.holdMigration(longMigration())
	w.Add(t, w.run("search", ledgertest.Table("reviews.search_index")))
	w.OK(t, "rights", "plan", testenv.Path("examples", "rights", "event.yaml"))
	revocation := public + pageOf(w.planTo("revoke"))
	w.serve()
	proxy.StartTLS()

	run(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}) // It is the test's own.
		return err
	}))
	b.open(public + "/plans?kind=Schema+change")
	provider.Expect(oidctest.Claims{oidctest.UserInfo: oidctest.Claims{"email": "dba@example.org", "groups": []string{"approvers"}}})
	b.click("a.primary")
	b.expect("#queue h2", "1 review")
	b.click("#queue a.lead")
	assert.Empty(t, b.text("#approve"))
	b.look("migration")
	b.click("#reveal")
	b.expect("#line-231 mark", "DROP TABLE appointments;")
	b.look("statements")
	b.click("#safer header a")
	b.click("#approve-apply")
	b.await(public+pageOf(w.planTo("expand")), "#next", "the contract phase has not")
	b.look("expanded")
	const insurer = "information_schema.columns WHERE table_name = 'billing' AND column_name = 'insurer'"
	assert.Equal(t, 1, countOf(insurer))
	contract := func(becomes string) {
		b.until(`document.querySelector("#judge")`) // The page refreshes until the run has ended.
		b.click("#judge")
		b.tick("input[name=hazards]")
		b.click("#approve-apply")
		b.await(public+pageOf(w.planTo("contract")), "h1", becomes)
	}
	contract("Work is left")
	b.await(public+pageOf(w.planTo("contract")), "#steps", "by_insurer depends")
	rt.Must(conn.Exec(t.Context(), "DROP VIEW by_insurer"))
	contract("Done")
	assert.Equal(t, 0, countOf(insurer))
	assert.Equal(t, 0, countOf("pg_tables WHERE tablename = 'appointments'"))

	b.open(revocation)
	b.expect(".impact", "search")
	b.look("rights")
	b.tick("input[name=hazards]")
	b.click("#approve-apply")
	b.await(revocation, "#left", "What is left")
	b.expect("h1", "Work is left")
	b.expect("#left", "reviews.search_index", "Rebuild", "No connector is bound")
	assert.NotRegexp(t, `no_adapter|urn:li:`, b.text("main"))
	b.look("residual")
	assert.Equal(t, []int{0, 1}, []int{countOf("search_index WHERE origin = 'partner_feed'"), countOf("search_index")})
	b.open(public + "/plans")
	b.expect("#queue", "1 review", "Revoke the rights to reviews.partner_feed", "Work is left")
}
