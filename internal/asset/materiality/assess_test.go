package materiality_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	m "github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const (
	orders    = datahubtest.Orders
	customers = datahubtest.Customers
	mart      = "urn:li:dataset:(urn:li:dataPlatform:snowflake,DW.Marts.Revenue,PROD)"
	job       = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,PROD),load)"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func runAt(started time.Time, gaps []string, items ...dbom.Item) *receipt.Receipt {
	doc := datahubtest.Run("agent", 0)
	doc.Header.Started, doc.Header.Ended, doc.Header.Gaps, doc.Items = started, started.Add(time.Minute), gaps, items
	return rt.Must(receipt.Seal(doc, rt.Issuer))
}

// read is a query that used all of columns and no other, with edits made to it.
func read(asset string, columns []string, edits ...func(*dbom.Item)) dbom.Item {
	item := dbom.Item{
		Type: dbom.TypeDependency, SpanID: "00000000000000b1", URN: asset, Via: "db-span", State: "observed", Role: "input", Status: "ok",
		Columns: columns, ColumnCoverage: "complete",
	}
	for _, edit := range edits {
		edit(&item)
	}
	return item
}

func role(name string) func(*dbom.Item)   { return func(i *dbom.Item) { i.Role = name } }
func schema(hash string) func(*dbom.Item) { return func(i *dbom.Item) { i.Schema = hash } }
func partial(i *dbom.Item)                { i.ColumnCoverage = "partial" }

func via(source string) func(*dbom.Item) {
	return func(i *dbom.Item) { i.Via, i.Columns, i.ColumnCoverage = source, nil, "none" }
}

func table(name string) dbom.Item {
	return read("", nil, via("db-span"), func(i *dbom.Item) { i.Table = name })
}

func changed(kind change.Kind, field string) m.Cause {
	return m.Cause{Change: change.Change{Asset: orders, Kind: kind, Field: field, OccurredAt: noon, Before: "old", After: "new"}}
}

func subject(changes ...m.Cause) *m.Subject {
	reach := &statement.Reach{Generated: map[string][]string{"total": {"gross"}}}
	return m.NewSubject(m.Terms{Rules: 1, Asset: orders, Changes: changes, Reach: reach, Sources: map[string]string{job: orders, mart: job}})
}

type ruleCase struct {
	name   string
	change m.Cause
	// offset is the run's start from the change; zero means an hour before it.
	offset time.Duration
	items  []dbom.Item
	gaps   []string
	want   m.Reason
}

func ruleCases() []ruleCase {
	total, items := []string{"total"}, func(items ...dbom.Item) []dbom.Item { return items }
	retyped, removed, deprecated := changed(change.FieldRetyped, "total"), changed(change.FieldRemoved, "note"), changed(change.Deprecated, "")
	ended := changed(change.AssertionFailed, "")
	ended.Cause, ended.Until = "urn:li:assertion:a", noon.Add(time.Hour)
	used := items(read(orders, total))
	return []ruleCase{
		{name: "used column", change: retyped, items: used, want: m.UsedFieldChanged},
		{name: "column in another case", change: changed(change.FieldRenamed, "TOTAL"), items: used, want: m.UsedFieldChanged},
		{name: "part of a used column", change: changed(change.FieldRemoved, "total.net"), items: used, want: m.UsedFieldChanged},
		{name: "column with a longer name", change: changed(change.FieldRemoved, "totals"), items: used, want: m.FieldUnused},
		{name: "unused column", change: removed, items: used, want: m.FieldUnused},
		{name: "generated column", change: retyped, items: items(read(orders, []string{"gross"})), want: m.GeneratedColumn},
		{name: "wildcard", change: removed, items: items(read(orders, total, partial)), want: m.ColumnsIncomplete},
		{name: "worst of two queries", change: retyped, items: items(read(orders, nil), read(orders, total, partial)), want: m.UsedFieldChanged},
		{name: "added column", change: changed(change.FieldAdded, "tax"), items: used, want: m.FieldUnused},
		{name: "added column that was used", change: changed(change.FieldAdded, "total"), items: used, want: m.FieldIsNew},
		{name: "description", change: changed(change.DescriptionChanged, "total"), items: used, gaps: []string{"opaque-tool"}, want: m.NotMaterial},
		{name: "owner", change: changed(change.OwnerChanged, ""), items: used, want: m.NotMaterial},
		{name: "run after a schema change", change: retyped, offset: time.Second, items: used, want: m.RanAfterChange},
		{name: "run across a schema change", change: retyped, offset: -time.Second, items: used, want: m.UsedFieldChanged},
		{name: "earlier run compiled against the new schema", change: retyped, items: items(read(orders, total, schema("new"))), want: m.UsedFieldChanged},
		{name: "dropped column put down to another table", change: removed, items: items(read(orders, total, schema("new")), read(customers, []string{"note"})), want: m.ColumnsFromLater},
		{name: "the same, compiled in time", change: removed, items: items(read(orders, total, schema("old")), read(customers, []string{"note"})), want: m.FieldUnused},
		{name: "run before a deprecation", change: deprecated, items: used, want: m.UsedAssetChanged},
		{name: "run while deprecated", change: deprecated, offset: 999 * time.Hour, items: used, want: m.UsedAssetChanged},
		{name: "run after revocation", change: changed(change.RightsRevoked, ""), offset: time.Hour, items: used, want: m.UsedAssetChanged},
		{name: "run before an ended cause", change: ended, items: used, want: m.CauseEnded},
		{name: "run into an ended cause", change: ended, offset: -time.Second, items: used, want: m.UsedAssetChanged},
		{name: "run after an ended cause", change: ended, offset: 2 * time.Hour, items: used, want: m.CauseEnded},
		{name: "assertion on an unused column", change: changed(change.AssertionFailed, "note"), items: used, want: m.FieldUnused},
		{name: "freshness of an input", change: changed(change.FreshnessIncident, ""), items: used, want: m.RoleUnproven},
		{name: "definition of a policy", change: changed(change.DefinitionChanged, ""), items: items(read(orders, nil, role("policy"))), want: m.ConstraintChanged},
		{name: "declared", change: deprecated, items: items(read(orders, nil, func(i *dbom.Item) { i.State = "declared" })), want: m.NotObserved},
		{name: "failed query", change: retyped, items: items(read(orders, total, func(i *dbom.Item) { i.Status = "error" })), want: m.QueryFailed},
		{name: "written column", change: retyped, items: items(read(orders, total, role("output-target"))), want: m.TargetChanged},
		{name: "deprecated target", change: deprecated, items: items(read(orders, total, role("output-target"))), want: m.OnlyWritten},
		{name: "shown", change: deprecated, items: items(read(orders, nil, via("tool-result"))), want: m.OnlyShown},
		{name: "shown downstream", change: deprecated, items: items(read(mart, nil, via("tool-result"))), want: m.OnlyShown},
		{name: "URN as an argument", change: removed, items: items(read(orders, nil, via("tool-argument"))), want: m.ColumnsIncomplete},
		{name: "the same beside a whole query", change: removed, items: items(read(orders, nil, via("tool-argument")), read(orders, total)), want: m.OnlyNamed},
		{name: "bare table", change: retyped, items: items(table("ORDERS")), want: m.NameMatch},
		{name: "table with a database", change: deprecated, items: items(table("shop.commerce.orders")), want: m.NameMatch},
		{name: "table with no schema", change: deprecated, items: items(table("shop..orders")), want: m.NameMatch},
		{name: "table of another schema", change: deprecated, items: items(table("marketing.orders")), want: m.NotADependency},
		{name: "downstream", change: retyped, items: items(read(mart, nil)), want: m.UpstreamChanged},
		{name: "downstream by name", change: retyped, items: items(table("marts.revenue")), want: m.UpstreamChanged},
		{name: "downstream of a new column", change: changed(change.FieldAdded, "tax"), items: items(read(mart, nil)), want: m.NotADependency},
		{name: "another asset", change: retyped, items: items(read(customers, total)), gaps: []string{"content-not-captured"}, want: m.NotADependency},
		{name: "opaque tool", change: retyped, gaps: []string{"opaque-tool"}, want: m.HiddenDependency},
		{name: "opaque tool beside an unused column", change: removed, items: used, gaps: []string{"opaque-tool"}, want: m.HiddenDependency},
		{name: "opaque tool beside a used column", change: retyped, items: used, gaps: []string{"opaque-tool"}, want: m.UsedFieldChanged},
		{name: "gap of a later version", change: retyped, gaps: []string{"telepathy"}, want: m.HiddenDependency},
		{name: "nameless dependency", change: retyped, items: items(table("")), want: m.HiddenDependency},
	}
}

func (c ruleCase) run() *receipt.Receipt {
	if c.offset == 0 {
		c.offset = -time.Hour
	}
	return runAt(noon.Add(c.offset), c.gaps, c.items...)
}

func TestRules(t *testing.T) {
	for _, c := range ruleCases() {
		if got := assess(subject(c.change), c.run()); got.Reason != c.want || got.State != c.want.State() {
			t.Errorf("%s: %s for %s, want %s", c.name, got.State, got.Reason, c.want)
		}
		if got := assess(subject(c.change), rt.Must(c.run().Disclose())); c.items != nil && got.Reason != m.ItemsWithheld {
			t.Errorf("%s: a pruned run is %s for %s", c.name, got.State, got.Reason)
		}
	}
}

func TestEvidence(t *testing.T) {
	run := runAt(noon.Add(-time.Hour), nil, dbom.Item{Type: dbom.TypeModel}, read(customers, nil), read(mart, nil))
	got := assess(subject(changed(change.FieldAdded, "tax"), changed(change.FieldRemoved, "note")), run)
	if got.Item == nil || *got.Item != 2 || got.Used != mart || got.Field != "note" || got.Change != change.FieldRemoved ||
		!slices.Equal(got.Path, []string{orders, job, mart}) {
		t.Errorf("got %+v", got)
	}
	shown := m.Because(m.OnlyShown)
	if shown.Quarantines([]m.State{m.Unknown, m.AtRisk, m.Stale}) {
		t.Error("a URN that was only shown quarantines")
	}
}

func TestWithholdingNeverClears(t *testing.T) {
	cases := ruleCases()
	rapid.Check(t, func(t *rapid.T) {
		var items []dbom.Item
		for _, c := range rapid.SliceOfN(rapid.SampledFrom(cases), 1, 4).Draw(t, "cases") {
			items = append(items, c.items...)
		}
		s, whole := subject(rapid.SampledFrom(cases).Draw(t, "change").change), runAt(noon.Add(-time.Second), nil, items...)
		var shown []int
		for i := range items {
			if rapid.Bool().Draw(t, "shown") {
				shown = append(shown, i)
			}
		}
		if got := assess(s, rt.Must(whole.Disclose(shown...))); len(shown) < len(items) && got.State == m.Unaffected {
			t.Fatalf("showing %v of %d items gives %+v", shown, len(items), got)
		}
	})
}

func TestTheManualHasEveryRule(t *testing.T) {
	manual := string(rt.Must(os.ReadFile(testenv.Path("docs", "guides", "changes.md"))))
	tested := map[m.Reason]bool{m.Replaced: true, m.ItemsWithheld: true}
	for _, c := range ruleCases() {
		tested[c.want] = true
	}
	for reason := range tested {
		if !strings.Contains(manual, "| `"+string(reason.State())+"` | `"+string(reason)+"` |") || reason.Meaning() == "" {
			t.Errorf("%s lacks a meaning, or a row with its state", reason)
		}
	}
	for _, row := range regexp.MustCompile("\\| `[a-z-]+` \\| `([a-z-]+)` \\|\n").FindAllStringSubmatch(manual, -1) {
		if !tested[m.Reason(row[1])] {
			t.Errorf("the manual has the rule %s, and no case gives it", row[1])
		}
	}
}

// assess believes the run's clock.
func assess(s *m.Subject, run *receipt.Receipt) m.Finding {
	return s.Assess(usage.Read(run))
}
