package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// compileCaptured seals the captured traces, and retypes a column that most of them read.
func (w *world) compileCaptured() (campaign string) {
	w.write("config.yaml", useCatalog(datahubtest.ExampleCatalog()))
	w.OK(w.t, "compile", testenv.Path("testdata", "traces"))
	return w.change(change.Change{Asset: datahubtest.Orders, Kind: change.FieldRetyped, Field: "net_total", OccurredAt: time.Now().AddDate(10, 0, 0)})
}

func TestNoPageHasContent(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	w := newWorld(t, "")
	campaign := w.compileCaptured()
	operator := w.serve()
	plan := w.request(campaign, "The column was only widened.")
	want(t, operator.post(pageOf(plan)+"/approve"), http.StatusSeeOther)
	operator.apply(plan)
	pages, folders := operator.crawl("/plans?all=1", "/receipts", "/receipts?sort=oldest", "/inventory?kind=tool"), corpus.Captured(t)
	var all strings.Builder
	for _, body := range pages {
		all.WriteString(html.UnescapeString(body))
	}
	if len(pages) < 100 || !strings.Contains(all.String(), "run_sql") {
		t.Fatalf("the crawl found %d pages, or no tool's name", len(pages))
	}
	for _, folder := range folders {
		if leak := folder.Leak([]byte(all.String())); leak != "" {
			t.Errorf("a page has %q, from %s", leak, folder.Name)
		}
	}
}

var activeMarkup = regexp.MustCompile(`(?i)<script(>| [^s]| src="[^/])|<style|<img src=x|<[^>]* (style|on[a-z]+)="|(src|href|action)="(https?:)?//|ZgotmplZ|[\x{202a}-\x{202e}\x{2066}-\x{2069}\x1b]`)

func TestHostileNamesStayText(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	named := w.addHostile()
	operator := w.serve()
	for path, body := range operator.crawl(named...) {
		if found := activeMarkup.FindString(body); found != "" && strings.HasPrefix(body, "<!doctype html>") {
			t.Errorf("%s has %q", path, found)
		}
	}
	for _, path := range named {
		want(t, operator.get(path), http.StatusOK, `<script>alert(1)</script>{{.}}\u202egnp.exe`)
	}
}

func TestEmptyPagesSayWhatToDo(t *testing.T) {
	t.Parallel()
	operator := newWorld(t, "").serve()
	for path, next := range map[string]string{
		"/": "Get your first receipt", "/receipts": "counterfoil compile", "/campaigns": "counterfoil changes diff", "/what-if": "commerce.orders",
		"/plans": "Nothing is waiting", "/trust": "The log is empty", "/connections": "--datahub URL",
	} {
		want(t, operator.get(path), http.StatusOK, next)
	}
	operator.crawl()
}

func TestBadQuestionsGetReasons(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		run, campaign := w.stale()
		operator := w.serve()
		for path, status := range map[string]int{
			"/receipts/zz": 400, "/receipts/00000000": 404, "/receipts/00000000/download": 404, "/receipts?sort=x": 400, "/inventory?kind=x": 400, "/inventory/x?name=y": 404, "/recall?kind=x&name=y": 400, "/receipts?state=x": 400,
			"/receipts?from=yesterday": 400, "/receipts?q=%00": 400, "/receipts?q=%ff": 400, "/receipts?q=%zz": 400, "/campaigns/zz": 400,
			"/campaigns/00000000": 404, pageOf(campaign) + "?state=x": 400, "/plans/zz": 400, "/plans/00000000": 404, "/plans?cursor=0": 400,
			"/what-if?asset=x&change=deprecated": 400, "/what-if?asset=commerce.orders&change=field-removed": 400, "/trust/issuer.pem": 404, "/nowhere": 404,
		} {
			if r := operator.get(path); r.Status != status || !strings.Contains(r.Body, "<main") {
				t.Errorf("%s gives %d, want a page with %d: %s", path, r.Status, status, textOf(r))
			}
		}
		want(t, operator.post("/plans", "target", run), 400, "Choose one way out")
		want(t, operator.post("/plans", "target", run, "accept", "\xff"), 400)
		want(t, operator.post("/plans", "target", run, "accept", strings.Repeat("x", 70_000)), 400, "too long")
		want(t, operator.post("/plans", "target", run, "link", "00000000"), 404)
		want(t, operator.post("/plans", "target", run, "link", run), 409, "did not run after the decision")
	})
}

var nextPage = regexp.MustCompile(`rel="next" href="([^"#]*)`)

// countAcross counts the different matches of a pattern on a page and all that follow it.
func (p person) countAcross(path, pattern string) (matches, pages int) {
	seen, wanted := map[string]bool{}, regexp.MustCompile(pattern)
	for {
		r := p.get(path)
		want(p.t, r, http.StatusOK)
		for _, match := range wanted.FindAllString(r.Body, -1) {
			seen[match] = true
		}
		next := nextPage.FindStringSubmatch(r.Body)
		pages++
		if next == nil {
			return len(seen), pages
		}
		path = html.UnescapeString(next[1])
	}
}

func TestLongListsArePaged(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		const runs, decision = 130, `class="lead" href="/receipts/\w+`
		w := newWorld(t, database)
		w.write("config.yaml", `catalog: {source_tables: ["*"]}`)
		docs := []*dbom.Document{w.run("other", datahubtest.Customers)}
		for range runs {
			docs = append(docs, w.run("pricing", datahubtest.Orders))
		}
		ids := w.Add(t, docs...)[1:]
		campaign := w.retype(datahubtest.Orders, "total")
		operator := w.serve()
		whole := w.request(campaign, strings.Repeat("All of them stand. ", 100))
		var last string
		for _, id := range ids[:32] {
			last = operator.post("/plans", "target", id, "accept", "It stands.").Header.Get("Location")
		}
		want(t, operator.post(last+"/reject"), http.StatusSeeOther)
		for _, c := range []struct {
			path, pattern string
			matches       int
		}{
			{"/receipts?q=pricing", decision, runs}, {"/receipts?state=stale&from=2026-03-01&to=2026-03-01", decision, runs}, {pageOf(campaign), decision, runs},
			{"/what-if?change=asset-removed&asset=commerce.orders", decision, runs}, {pageOf(whole), `<li value="\d+"`, runs},
			{"/plans", `class="lead" href="/plans/\w+`, 32}, {"/plans?all=1", `class="lead" href="/plans/\w+`, 33},
		} {
			if matches, pages := operator.countAcross(c.path, c.pattern); matches != c.matches || pages < 2 {
				t.Errorf("%s lists %d on %d pages, want %d on several", c.path, matches, pages, c.matches)
			}
		}
		if body := operator.get(pageOf(campaign)).Body; strings.Count(body, `<a class="node `) != 2 || !strings.Contains(body, `y="33">130</text>`) {
			t.Error("the blast radius does not group the decisions in one box")
		}
		// A large plan is kept parsed, which must hide neither a decision nor an edit.
		want(t, operator.post(pageOf(whole)+"/approve"), http.StatusSeeOther)
		want(t, operator.get(pageOf(whole)), http.StatusOK, "Approved by operator", "130 steps, until")
		w.Exec(t, `UPDATE plan_bodies SET body = (SELECT body FROM plan_bodies WHERE length(body) > 10000) WHERE length(body) < 10000`)
		want(t, operator.post(last+"/approve"), http.StatusConflict, "is not the one that has this id")
	})
}

func TestACrowdedBlastRadiusIsMerged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	var docs []*dbom.Document
	var catalogs []string
	for branch := range 7 {
		near, far := ledgertest.Table(fmt.Sprint("near", branch)), ledgertest.Table(fmt.Sprint("far", branch))
		catalogs = append(catalogs, "--catalog", w.lineage(datahubtest.Orders, near, far))
		docs = append(docs, w.run("pricing", datahubtest.Orders), w.run(fmt.Sprint("rare", branch), datahubtest.Orders), w.run("reports", near), w.run("reports", far))
	}
	w.Add(t, docs...)
	campaign := w.retype(datahubtest.Orders, "total", catalogs...)
	body := w.serve().get(pageOf(campaign)).Body
	var drawn []string
	for _, text := range regexp.MustCompile(`<text class="(?:title|subtitle|total)"[^>]*>([^<]*)`).FindAllStringSubmatch(body, -1) {
		drawn = append(drawn, text[1])
	}
	expected := "commerce.orders|postgres · field retyped|pricing|Stale|7|7 other agents|Stale|7"
	for branch := range 4 {
		expected += fmt.Sprintf("|near%d|and 1 further down|reports|At risk|2", branch)
	}
	expected += "|3 more branches|of lineage|reports|At risk|6"
	if strings.Join(drawn, "|") != expected {
		t.Errorf("the boxes say\n%s, want\n%s", strings.Join(drawn, "|"), expected)
	}
}

func TestAReceiptIsVerifiedAfresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	run, _ := w.stale()
	operator := w.serve()
	want(t, operator.get(pageOf(run)), http.StatusOK, "Verified just nowValid", "Stale", "commerce.orders · Field retyped total")
	w.OK(t, "verify", "--trust", w.write("given.json", operator.get("/trust/trust.json").Body), w.write("given.dbom.json", operator.get(pageOf(run)+"/download").Body))
	if got := operator.get("/trust/checkpoint.txt").Body; got != w.OK(t, "checkpoint") {
		t.Errorf("the checkpoint is %q", got)
	}
	w.Exec(t, `UPDATE receipts SET body = ? WHERE seq = 0`, []byte(strings.ReplaceAll(w.OK(t, "show", "--json", run), "pricing", "pricinG")))
	want(t, operator.get(pageOf(run)), http.StatusOK, "This receipt is invalid", "id-mismatch")
}

func TestTokens(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	operator := w.serve()
	secret := regexp.MustCompile(`cft_\w+`).FindString(operator.post("/tokens", "name", "dashboard", "scope", "read").Body)
	call := func(method, path string) int {
		return servetest.Do(t, method, w.server.API+path, nil, "Authorization", "Bearer "+secret).Status
	}
	if call("GET", "/metrics") != http.StatusOK || call("POST", "/v1/changes") != http.StatusForbidden {
		t.Errorf("%q is not a read-only token", secret)
	}
	if page := operator.get("/connections"); strings.Contains(page.Body+w.server.Logs(), secret) || !strings.Contains(page.Body, "dashboard") {
		t.Error("the token is shown again, or is not listed")
	}
	want(t, operator.post("/tokens", "name", "dashboard", "scope", "gate"), http.StatusConflict, "Choose another")
	want(t, operator.post("/tokens", "name", "none"), http.StatusBadRequest, "at least one scope")
	want(t, operator.post("/tokens", "name", "odd", "scope", "admin"), http.StatusBadRequest, "is not a scope")
	want(t, operator.post("/tokens", "name", "agent", "scope", "traces"), http.StatusOK, "OTEL_EXPORTER_OTLP_HEADERS")
	want(t, operator.post("/tokens", "name", "two words"), http.StatusBadRequest, "cannot name a token")
	want(t, operator.post("/tokens/revoke", "name", "other"), http.StatusNotFound)
	want(t, operator.post("/tokens/revoke", "name", "dashboard"), http.StatusSeeOther)
	servetest.Eventually(t, "the token is refused", func() bool { return call("GET", "/metrics") == http.StatusUnauthorized })
}

func TestDataHubIsLinkedAndWatched(t *testing.T) {
	t.Parallel()
	w, hub := newWorld(t, ""), datahubtest.New(t, datahubtest.ExampleCatalog())
	w.DataHub = hub.URL
	w.write("config.yaml", "console:\n  datahub_url: https://datahub.example/\n")
	run, campaign := w.stale()
	operator := w.serve()
	servetest.Eventually(t, "the receipt links to its Document", func() bool {
		return strings.Contains(operator.get(pageOf(run)).Body, `href="https://datahub.example/document/urn:li:document:`)
	})
	if link := `href="https://datahub.example/dataset/` + url.PathEscape(datahubtest.Orders); !strings.Contains(operator.get(pageOf(campaign)).Body, link) {
		t.Errorf("the campaign has no %s", link)
	}
	want(t, operator.get("/connections?check=1"), http.StatusOK, "Reachable")
	hub.Set(datahubtest.Switches{Token: "another"})
	want(t, operator.get("/connections?check=1"), http.StatusOK, "Just nowFailing")
}
