package console_test

import (
	"encoding/csv"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

var markedCount = regexp.MustCompile(`data-count="([^"]*)">([\d,]+)(\+?)`)

// counts returns the numbers that a page marks as totals. One that is only a least is negative.
func (p person) counts(path string) map[string]int {
	p.t.Helper()
	r := p.get(path)
	want(p.t, r, http.StatusOK)
	found := map[string]int{}
	for _, match := range markedCount.FindAllStringSubmatch(r.Body, -1) {
		n := rt.Must(strconv.Atoi(strings.ReplaceAll(match[2], ",", "")))
		if match[3] != "" {
			n = -n
		}
		found[html.UnescapeString(match[1])] = n
	}
	return found
}

// sheet returns the rows of a download after its heading.
func (p person) sheet(path string) [][]string {
	p.t.Helper()
	r := p.get(path)
	want(p.t, r, http.StatusOK)
	return rt.Must(csv.NewReader(strings.NewReader(strings.TrimPrefix(r.Body, query.ByteOrderMark))).ReadAll())[1:]
}

func lines[T any](w *world, args ...string) []T {
	result := w.Run(append([]string{"--json"}, args...)...)
	require.NotEmpty(w.t, result.Stdout, result.Stderr)
	return clitest.Lines[T](w.t, result.Stdout)
}

func countIf[T any](all []T, holds func(T) bool) (n int) {
	for _, each := range all {
		if holds(each) {
			n++
		}
	}
	return n
}

var (
	reports = ledgertest.Table("marts.reports")
	agents  = []string{"pricing", "refunds", "reporting", "faq"}
)

// busyRun is one of so many in the twelve days before noon. Of each 50, one reads the column
// that will change, five a table that is built from it, and five are opaque. Some turns follow.
func (w *world) busyRun(n, of int) *dbom.Document {
	asset, agent := datahubtest.Customers, agents[3]
	switch {
	case n%50 == 0:
		asset, agent = datahubtest.Orders, agents[n/50%2]
	case n%10 == 5:
		asset, agent = reports, agents[2]
	}
	doc := w.run(agent, asset)
	h := &doc.Header
	h.Started = ledgertest.Noon.Add(-time.Hour - 12*24*time.Hour/time.Duration(of)*time.Duration(of-n))
	h.Ended = h.Started.Add(time.Second)
	doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeModel, Name: fmt.Sprint("model-", n%7/6), Status: dbom.StatusOK})
	if n%10 == 3 {
		h.Gaps = []string{"opaque-tool"}
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeTool, Name: "fetch", SpanID: "00000000000000b1", Status: dbom.StatusOK})
	}
	if n%100 < 3 {
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeLink, Via: dbom.LinkConversation, Keys: []string{fmt.Sprintf("%032x", n/100)}})
	}
	return doc
}

func TestCountsAreThoseOfTheCommandLine(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) { compareCounts(t, database, 200) })
}

func compareCounts(t *testing.T, database string, runs int) {
	w := newWorld(t, database)
	const source = `[{"entityType":"dataset","entityUrn":%q,"changeType":"UPSERT","aspectName":"schemaMetadata","aspect":{"json":{"fields":[{"fieldPath":"total"}]}}}]`
	w.write("config.yaml", fmt.Sprintf("catalog:\n  files: [%q, %q]\n", w.lineage(datahubtest.Orders, reports), ledgertest.File(t, fmt.Sprintf(source, datahubtest.Customers))))
	docs := make([]*dbom.Document, runs)
	for n := range docs {
		docs[n] = w.busyRun(n, runs)
	}
	ids := w.Add(t, docs...)
	operator := w.serve("--audit-interval", "0")
	// All that follows must reach totals that have been counted before.
	require.Equal(t, runs, operator.counts("/")["decisions"])
	campaign := w.retype(datahubtest.Orders, "total")
	amendment := w.busyRun(15, runs)
	amendment.Header.TraceID, amendment.Header.Amends = docs[15].Header.TraceID, ids[15:16]
	w.Add(t, amendment)
	require.Positive(t, operator.counts("/")["quarantined"])
	key := filepath.Join(w.Dir, "approver.pem")
	w.OK(t, "key", "add", "--generate", key, "--name", "risk", "--role", "approver")
	plan := w.request(campaign, "They stand.", "--agent", "refunds")
	w.OK(t, "approve", plan, "--key", key)
	w.OK(t, "apply", plan)
	w.Run("campaigns", "--drain")
	// A campaign does not count its unknown runs again for a late one.
	w.Add(t, w.busyRun(3, runs))

	_, listed, _ := strings.Cut(w.OK(t, "--json", "campaigns", campaign, "--all"), "\n")
	findings := clitest.Lines[impact.Finding](t, listed)
	compareAssessments(operator, campaign, findings)
	compareLists(operator, findings)
}

// totalsOf returns what a page of findings should say.
func totalsOf(findings []impact.Finding, unaffected int) map[string]int {
	totals := map[string]int{"unaffected": unaffected, "quarantined": countIf(findings, func(f impact.Finding) bool { return f.Quarantined })}
	for _, state := range []string{"stale", "at-risk", "unknown", "superseded"} {
		n := countIf(findings, func(f impact.Finding) bool { return string(f.State) == state })
		totals[state], totals["tab-"+state] = n, n
		totals["tab-"] += n
	}
	totals["listed"] = totals["tab-"]
	return totals
}

var unaffectedNote = regexp.MustCompile(`(\d+) unaffected`)

func compareAssessments(p person, campaign string, findings []impact.Finding) {
	t, w := p.t, p.world
	expected := totalsOf(findings, lines[impact.Campaign](w, "campaigns")[0].Counts.Unaffected)
	expected["open"], expected["accepted"] = expected["quarantined"], countIf(findings, func(f impact.Finding) bool { return f.AcceptedIn != "" })
	for _, name := range []string{"stale", "at-risk", "unknown", "superseded", "open", "accepted"} {
		require.Positive(t, expected[name], name)
	}
	assert.Equal(t, expected, p.counts(pageOf(campaign)))
	assert.Equal(t, expected["unknown"], p.counts(pageOf(campaign) + "?state=unknown")["listed"])
	assert.Len(t, p.sheet(pageOf(campaign)+"/work-list.csv?progress=accepted"), expected["accepted"])
	sorted := func(sheet string) []string { return slices.Sorted(strings.Lines(sheet)) }
	assert.Equal(t, sorted(w.OK(t, "campaigns", campaign, "--all", "--csv")), sorted(p.get(pageOf(campaign)+"/work-list.csv").Body))

	for path, args := range map[string][]string{
		"/what-if?asset=orders&change=field-removed&field=total":                    {"impact", "orders", "--change", "field-removed", "--field", "total"},
		"/recall?preview=1&kind=asset&name=reports&start=2026-02-20&end=2026-02-28": {"recall", "--dry-run", "--asset", "reports", "--from", "2026-02-20", "--until", "2026-02-28"},
	} {
		// With --all, the command also lists the runs that the cause never touched.
		brief := w.Run(append([]string{"--json"}, args...)...)
		all := slices.DeleteFunc(clitest.Lines[impact.Finding](t, brief.Stdout), func(f impact.Finding) bool { return f.State == "unknown" })
		all = append(all, slices.DeleteFunc(lines[impact.Finding](w, append(args, "--all")...), func(f impact.Finding) bool { return f.State != "unknown" })...)
		assert.Equal(t, totalsOf(all, rt.Must(strconv.Atoi(unaffectedNote.FindStringSubmatch(brief.Stderr)[1]))), p.counts(path), path)
	}
}

func compareLists(p person, findings []impact.Finding) {
	t, w := p.t, p.world
	for question, args := range map[string][]string{
		"kind=outcome": {"--kind", "outcome"}, "agent=refunds": {"--agent", "refunds"}, "asset=reports": {"--asset", "reports"}, "model=model-1": {"--model", "model-1"},
		"gap=opaque-tool&tool=fetch": {"--gap", "opaque-tool", "--tool", "fetch"}, "from=2026-02-20&to=2026-02-21": {"--from", "2026-02-20", "--until", "2026-02-22"},
	} {
		assert.Equal(t, len(lines[status.Summary](w, append([]string{"list"}, args...)...)), p.counts("/receipts?" + question)["listed"], question)
	}
	assert.Equal(t, w.Count(t, "receipts"), p.counts("/receipts")["listed"])
	held, accepted := map[string]bool{}, map[string]bool{}
	for _, f := range findings {
		held[f.Receipt], accepted[f.Receipt] = f.Quarantined, f.AcceptedIn != ""
	}
	// The overview's charts are by standing and by agent.
	overview, heldOf := map[string]int{"open-campaigns": 1, "waiting": 0}, map[string]int{}
	for _, state := range []string{"stale", "at-risk", "unknown", "superseded", "unaffected"} {
		listed := lines[status.Summary](w, "list", "--state", state)
		assert.Equal(t, len(listed), p.counts("/receipts?state=" + state)["listed"], state)
		for _, run := range slices.DeleteFunc(listed, func(run status.Summary) bool { return run.AmendedBy != nil }) {
			standing := state
			if accepted[run.ID] {
				standing = "accepted"
			}
			overview["is-"+standing]++
			overview["decisions"]++
			overview[map[bool]string{true: "seen", false: "opaque"}[len(run.Gaps) == 0]]++
			if held[run.ID] {
				overview["quarantined"]++
				heldOf[run.Agent]++
			}
		}
	}
	uses := lines[query.Use](w, "inventory")
	for i, use := range uses {
		if use.Kind == "agent" {
			overview[fmt.Sprint("series-", i)] = int(use.Runs)
			assert.Equal(t, heldOf[use.Name], p.counts("/inventory/agent?name=" + use.Name)["quarantined"], use.Name)
		}
		if use.OpaqueRuns > 0 {
			overview["opaque-"+use.Name] = int(use.OpaqueRuns)
		}
		listed := p.counts("/inventory?kind=" + use.Kind)
		assert.Equal(t, int(use.Runs), listed["use-"+use.Name], use.Name)
		assert.Equal(t, countIf(uses, func(other query.Use) bool { return other.Kind == use.Kind }), listed["listed"], use.Kind)
		assert.Equal(t, int(use.Runs), p.counts("/inventory/" + use.Kind + "?name=" + url.QueryEscape(use.Name))["decisions"], use.Name)
	}
	assert.Equal(t, overview, p.counts("/"))
	assert.Len(t, p.sheet("/receipts.csv?standing=quarantined"), overview["quarantined"])
	assert.Equal(t, len(lines[impact.Campaign](w, "campaigns")), p.counts("/campaigns")["listed"])
}
