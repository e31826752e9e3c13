package console_test

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// hostile would run a script, end an attribute and an SVG text, and reverse a line.
const hostile = `"'></text></title></a><img src=x onerror=alert(1)><script>alert(1)</script>{{.}}` + "\u202egnp.exe"

var hostileAsset = ledgertest.Table(urn.Encode(hostile))

// A world is a home with a ledger, and then a server on it.
type world struct {
	*ledgertest.Home
	t      testing.TB
	server *servetest.Server
	runs   int
}

func newWorld(t testing.TB, database string) *world {
	return &world{Home: ledgertest.New(t, database), t: t}
}

func (w *world) write(name, text string) string {
	path := filepath.Join(w.Dir, name)
	rt.Must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// lineage writes a catalog in which each asset is built from the one before it.
func (w *world) lineage(assets ...string) string {
	var proposals []string
	for i, asset := range assets[1:] {
		proposals = append(proposals, fmt.Sprintf(`{"entityType":"dataset","entityUrn":%q,"changeType":"UPSERT","aspectName":"upstreamLineage",`+
			`"aspect":{"json":{"upstreams":[{"dataset":%q,"type":"TRANSFORMED"}]}}}`, asset, assets[i]))
	}
	return ledgertest.File(w.t, "["+strings.Join(proposals, ",")+"]")
}

// run returns a run that used the column total of an asset.
func (w *world) run(agent, asset string) *dbom.Document {
	w.runs++
	doc := datahubtest.Run(agent, w.runs, asset)
	doc.Items[0].Via, doc.Items[0].Columns, doc.Items[0].ColumnCoverage = "db-span", []string{"total"}, "complete"
	return doc
}

// retype changes a column at noon, after every run, and returns the campaign.
func (w *world) retype(asset, field string, flags ...string) string {
	return w.change(change.Change{Asset: asset, Kind: change.FieldRetyped, Field: field, OccurredAt: ledgertest.Noon}, flags...)
}

func (w *world) change(c change.Change, flags ...string) string {
	w.t.Helper()
	rt.Must(feed.AddSets(w.t.Context(), w.Ledger, "file", rt.Must(change.NewSet(c))))
	if result := w.Run(append([]string{"campaigns", "--drain"}, flags...)...); result.Status > 1 {
		w.t.Fatal(result.Stderr)
	}
	return rt.Must(impact.Campaigns(w.t.Context(), w.Ledger, impact.Selection{Limit: 1}))[0].ID
}

// stale adds a run, and a change that puts it in quarantine.
func (w *world) stale() (run, campaign string) {
	run = w.Add(w.t, w.run("pricing", datahubtest.Orders))[0]
	return run, w.retype(datahubtest.Orders, "total")
}

// request has someone ask on the command line to accept a run, and returns the plan.
func (w *world) request(target, reason string, flags ...string) string {
	args := append([]string{"--json", "recover", target, "--accept", reason, "--requester", "on-call"}, flags...)
	return clitest.Lines[struct{ Plan string }](w.t, w.OK(w.t, args...))[0].Plan
}

func (w *world) serve(flags ...string) person {
	w.server = servetest.StartIn(w.t, w.Home.Home, append([]string{"--otlp-http", "off", "--otlp-grpc", "off"}, flags...)...)
	return person{w, w.server.Session(w.t)}
}

func (w *world) state(plan string) string {
	return clitest.Lines[struct{ State string }](w.t, w.OK(w.t, "--json", "plans", plan))[0].State
}

// afterNoon moves a run to after the change, so that it can succeed another.
func afterNoon(doc *dbom.Document) *dbom.Document {
	doc.Header.Started, doc.Header.Ended = ledgertest.Noon.Add(time.Hour), ledgertest.Noon.Add(2*time.Hour)
	return doc
}

// pageOf returns the path of a receipt, a campaign or a plan.
func pageOf(id string) string {
	kind, digits, _ := strings.Cut(id, ":sha256:")
	return "/" + strings.Replace(kind, "dbom", "receipt", 1) + "s/" + digits
}

// A person is a session.
type person struct {
	*world
	cookie string
}

// get waits until the page is no longer counting.
func (p person) get(path string) servetest.Response {
	for {
		if r := p.peek(path); !isCounting(r) {
			return r
		}
	}
}

func isCounting(r servetest.Response) bool {
	return strings.Contains(r.Body, `data-refresh="counting"`)
}

func (p person) peek(path string) servetest.Response {
	return servetest.Do(p.t, http.MethodGet, p.server.API+path, nil, "Cookie", p.cookie)
}

// post sends a form, whose fields are names and values in turn.
func (p person) post(path string, fields ...string) servetest.Response {
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return servetest.Do(p.t, http.MethodPost, p.server.API+path, []byte(form.Encode()), "Cookie", p.cookie, "Content-Type", "application/x-www-form-urlencoded")
}

// apply applies a plan, and waits until it has finished.
func (p person) apply(plan string) {
	p.t.Helper()
	want(p.t, p.post(pageOf(plan)+"/apply"), http.StatusSeeOther)
	servetest.Eventually(p.t, "the plan has finished", func() bool { return p.state(plan) == "finished" })
}

var tag = regexp.MustCompile(`<[^>]*>`)

func textOf(r servetest.Response) string {
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(r.Body, ""))), " ")
}

func want(t testing.TB, r servetest.Response, status int, texts ...string) {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want the status %d, got %d: %.2000s", status, r.Status, textOf(r))
	}
	for _, text := range texts {
		if !strings.Contains(textOf(r), text) {
			t.Errorf("want %q in: %.2000s", text, textOf(r))
		}
	}
}

var localLink = regexp.MustCompile(`href="(/[^"]*)`)

// shapeOf leaves out the values of an address's parameters, of which there is no end.
func shapeOf(address string) string {
	u := rt.Must(url.Parse(address))
	if u.Query().Has("name") {
		u.Path += "/" + u.Query().Get("kind")
	}
	return u.Path + strings.Join(slices.Sorted(maps.Keys(u.Query())), "&")
}

// crawl gets the pages that links lead to, all of which must be there. Of those with
// parameters it gets one of each shape, and does not follow their links.
func (p person) crawl(from ...string) map[string]string {
	p.t.Helper()
	pages, shapes := map[string]string{}, map[string]bool{"/verifier.html": true}
	for queue := append(from, "/"); len(queue) > 0; queue = queue[1:] {
		if shapes[shapeOf(queue[0])] {
			continue
		}
		shapes[shapeOf(queue[0])] = true
		r := p.get(queue[0])
		pages[queue[0]] = r.Body
		if r.Status != http.StatusOK {
			p.t.Errorf("%s gives %d: %s", queue[0], r.Status, textOf(r))
		}
		if strings.HasPrefix(r.Header.Get("Content-Type"), "text/html") && (!strings.Contains(queue[0], "?") || slices.Contains(from, queue[0])) {
			for _, link := range localLink.FindAllStringSubmatch(r.Body, -1) {
				address, _, _ := strings.Cut(html.UnescapeString(link[1]), "#")
				queue = append(queue, address)
			}
		}
	}
	return pages
}

// addHostile adds a run in quarantine and its plan, in which all that others can
// name is hostile. It returns their pages.
func (w *world) addHostile() (pages []string) {
	downstream := ledgertest.Table(urn.Encode("built from " + hostile))
	catalog := w.lineage(hostileAsset, downstream)
	doc := w.run(hostile, hostileAsset)
	doc.Header.Service, doc.Header.Gaps, doc.Items[0].Columns = hostile, []string{hostile}, []string{hostile}
	doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeTool, Name: hostile + "\x1b[2J", Status: dbom.StatusOK}, dbom.Item{Type: dbom.TypeEvaluation, Name: hostile, Label: hostile})
	run := w.Add(w.t, doc, w.run(hostile, downstream))[0]
	campaign := w.retype(hostileAsset, hostile, "--catalog", catalog)
	return []string{
		"/", "/receipts", pageOf(run), pageOf(campaign), pageOf(w.request(run, hostile, "--requester", hostile)), "/plans", "/campaigns",
		"/what-if?" + url.Values{"asset": {hostileAsset}, "change": {"field-removed"}, "field": {hostile}}.Encode(),
		"/receipts?" + url.Values{"q": {hostile}, "agent": {hostile}}.Encode(),
		"/search?q=onerror", "/inventory", "/inventory/asset?name=" + url.QueryEscape(hostileAsset), "/recall",
		"/recall?" + url.Values{"kind": {"asset"}, "name": {hostileAsset}, "preview": {"1"}}.Encode(),
	}
}
