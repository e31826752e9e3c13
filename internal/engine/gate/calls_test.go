package gate_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var (
	shopFile = testenv.Path("testdata", "catalogs", "shop.json")
	builtIn  = rt.Must(gate.Load())
)

func table(name string) string {
	return "urn:li:dataset:(urn:li:dataPlatform:postgres,shop." + name + ",PROD)"
}

type args = map[string]any

func call(tool string, arguments args) gate.Call {
	return gate.Call{Actor: "steward", Tool: tool, Arguments: rt.Must(json.Marshal(arguments))}
}

func describing(name string) gate.Call {
	return call("update_description", args{"entity_urn": table(name), "operation": "replace", "description": "New words."})
}

func tagging(tool, name string, columns ...string) gate.Call {
	return call(tool, args{"entity_urns": []string{table(name)}, "tag_urns": []string{"urn:li:tag:NotInTheCatalog"}, "column_paths": columns})
}

func shop() *gate.Gate { return &gate.Gate{Policy: builtIn, Catalog: rt.Must(metadata.Load(shopFile))} }

func liveShop(t *testing.T) (*gate.Gate, *standin.Server) {
	hub := standin.New(t, shopFile)
	return &gate.Gate{Policy: builtIn, Catalog: metadata.Live(hub.Client(), time.Hour), Timeout: time.Minute}, hub
}

// judge gives the verdict with the numbers of the rules in the built-in pack.
func judge(t *testing.T, g *gate.Gate, c gate.Call) (string, *gate.Judgement) {
	t.Helper()
	j, err := g.JudgeCall(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	numbers := []int{}
	for i, rule := range builtIn.Rules(gate.KindCall) {
		if slices.Contains(j.Decision.Rules, rule.ID) {
			numbers = append(numbers, i+1)
		}
	}
	return fmt.Sprint(j.Decision.Verdict, " ", numbers), j
}

func expect(t *testing.T, g *gate.Gate, c gate.Call, want string) *gate.Judgement {
	t.Helper()
	got, j := judge(t, g, c)
	if got != want {
		t.Errorf("%s %s: got %s, want %s\n%s", c.Tool, c.Arguments, got, want, strings.Join(j.Decision.Reasons(j.Request), "\n"))
	}
	return j
}

func TestChaperonesWalkthroughAndLongerCases(t *testing.T) {
	t.Parallel()
	live, _ := liveShop(t)
	for _, g := range []*gate.Gate{shop(), live} {
		expect(t, g, call("search", args{"query": "orders"}), "allow []")
		items := expect(t, g, describing("order_items"), "allow []").Request.Targets[0]
		if got := gate.Evidence(items)[2]; !strings.HasPrefix(got, "consumers: 1 direct, 10 in all") || !strings.Contains(got, "mlFeature at 3 hops") {
			t.Error(got)
		}
		expect(t, g, call("get_entities", args{"urns": []string{table("customers")}}), "redact [1]")
		expect(t, g, describing("fct_orders"), "review [5 6 7]")
		expect(t, g, describing("support_tickets"), "deny [2 10]")
		expect(t, g, describing("dim_customer"), "deny [12]")

		expect(t, g, tagging("add_tags", "customers"), "review [4 6]")
		expect(t, g, tagging("add_tags", "stg_customers"), "allow [4]")
		expect(t, g, tagging("remove_tags", "dim_customers"), "review [6 7 8 9]")
		expect(t, g, call("set_domains", args{"domain_urn": "urn:li:domain:new", "entity_urns": []string{table("legacy_orders")}}), "review [10 11]")
		expect(t, g, tagging("remove_tags", "stg_customers"), "deny [3 9]")
		expect(t, g, call("remove_owners", nil), "review [9]")
	}
}

func TestARefusalCitesItsEvidenceAndANextStep(t *testing.T) {
	t.Parallel()
	for name, wanted := range map[string][]string{
		"fct_orders":      {"labels: Tier1", "owners: urn:li:corpGroup:data-platform", "3 direct, 8 in all", "mlFeature at 1 hop", "mlModel at 2 hops", "Next: Wait for a reviewer"},
		"support_tickets": {"is labelled Confidential, PII", "owners: none", "Next: Give the change to a person"},
		"dim_customer":    {"shop.dim_customer is not in the catalog", "Next: Search"},
	} {
		_, j := judge(t, shop(), describing(name))
		text := strings.Join(j.Decision.Reasons(j.Request), "\n")
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in\n%s", want, text)
			}
		}
	}
}

func TestAnUnlistedToolIsAWriteThatNeedsReview(t *testing.T) {
	t.Parallel()
	g, deleting := shop(), call("delete_entity", args{"which": args{"urn": table("order_items")}})
	expect(t, g, deleting, "review [13]")
	expect(t, g, call("sample_rows", args{"urn": table("stg_customers")}), "review [1 13]")
	deleting.ReadOnly = true
	expect(t, g, deleting, "allow []")
	listed := describing("support_tickets")
	listed.ReadOnly = true
	expect(t, g, listed, "deny [2 10]")
}

func TestOperandsAreNotTargets(t *testing.T) {
	t.Parallel()
	items := []string{table("order_items")}
	for _, c := range []gate.Call{
		tagging("add_tags", "order_items"),
		call("add_owners", args{"entity_urns": items, "owner_urns": []string{"urn:li:corpuser:new"}, "ownership_type": "urn:li:ownershipType:x"}),
		call("add_structured_properties", args{"entity_urns": items, "property_values": args{"urn:li:structuredProperty:source": []string{table("customers")}}}),
		call("update_description", args{"entity_urn": items[0], "description": table("customers")}),
		call("add_tags", args{"urn": items[0], "tags": []string{"urn:li:tag:New"}}),
	} {
		if targets := expect(t, shop(), c, "allow []").Request.Targets; len(targets) != 1 || targets[0].URN != items[0] {
			t.Errorf("%s: the targets are %v", c.Arguments, targets)
		}
	}
}

func TestTargetsAreFoundInEveryFormThatTheServerTakes(t *testing.T) {
	t.Parallel()
	customers := table("customers")
	for _, urns := range []any{
		customers, " " + customers + "\n", `["` + customers + `"]`, `['` + table("order_items") + `', '` + customers + `',`,
		`["\u0075` + customers[1:] + `"]`, []any{nil, []string{customers}}, "urn:li:schemaField:(" + customers + ",email)",
	} {
		expect(t, shop(), call("get_entities", args{"urns": urns}), "redact [1]")
	}
	j := expect(t, shop(), call("update_description", args{"entity_urn": "the secret plan"}), "deny [12]")
	if text := fmt.Sprint(j.Decision.Reasons(j.Request)); strings.Contains(text, "secret") {
		t.Error(text)
	}
	for _, malformed := range []string{`[]`, `{"urns":"a","urns":"b"}`, `{`} {
		if _, err := shop().JudgeCall(t.Context(), gate.Call{Tool: "search", Arguments: []byte(malformed)}); err == nil {
			t.Errorf("%s was taken", malformed)
		}
	}
}

func TestColumnLabelsCount(t *testing.T) {
	t.Parallel()
	g := shop()
	expect(t, g, call("list_schema_fields", args{"urn": table("deliveries")}), "redact [1]")
	expect(t, g, tagging("remove_tags", "deliveries", "carrier"), "review [9]")
	expect(t, g, tagging("remove_tags", "deliveries", "Door_Code"), "deny [3 9]")
	twice := []string{table("deliveries"), table("deliveries")}
	expect(t, g, call("remove_tags", args{"entity_urns": twice, "column_paths": []any{nil, "door_code"}}), "deny [3 9]")
	if got := rt.Must(g.Exposure(t.Context(), nil, []string{table("deliveries"), table("customers")})).SensitiveColumns; fmt.Sprint(slices.Sorted(slices.Values(got))) != "[door_code email full_name loyalty_code]" {
		t.Error(got)
	}
}

func TestAFailedLookupIsUnknownAndIsNotCached(t *testing.T) {
	t.Parallel()
	g, hub := liveShop(t)
	reading := call("get_entities", args{"urns": table("customers")})
	expect(t, g, describing("order_items"), "allow []")

	hub.Fail(standin.Fault{Status: http.StatusServiceUnavailable})
	for _, write := range []gate.Call{describing("order_items"), tagging("add_tags", "order_items"), call("create_glossary_term", nil)} {
		if _, j := judge(t, g, write); j.Decision.Verdict != gate.Deny || j.Trouble == nil {
			t.Errorf("%s in an outage: %s, %v", write.Tool, j.Decision.Verdict, j.Trouble)
		}
	}
	if d := expect(t, g, reading, "redact [1 11]").Decision; !slices.Contains(d.Redact, "email") || !slices.Equal(d.Gaps, []string{gate.GapUnknownFact}) {
		t.Errorf("%+v", d)
	}
	hub.Heal()
	settles(t, g, reading, "redact [1]")

	hub.Fail(standin.Fault{Status: http.StatusServiceUnavailable, Match: func(r standin.Request) bool { return strings.Contains(r.Path, "relationship") }})
	expect(t, g, describing("order_items"), "review [5 7 8]")
	hub.Heal()
	settles(t, g, describing("order_items"), "allow []")
}

// settles waits out the second for which the catalog remembers a failure.
func settles(t *testing.T, g *gate.Gate, c gate.Call, want string) {
	t.Helper()
	servetest.Eventually(t, "the verdict is "+want, func() bool { got, _ := judge(t, g, c); return got == want })
}

func TestLineageDoesNotStopAt200(t *testing.T) {
	t.Parallel()
	g, hub := liveShop(t)
	hub.Set(standin.Switches{MaxPage: 100})
	for i := range 210 {
		hub.Put(table(fmt.Sprint("copy", i)), "upstreamLineage", `{"upstreams":[{"dataset":"`+table("deliveries")+`","type":"COPY"}]}`)
	}
	hub.Put("urn:li:mlFeature:(f,last)", "mlFeatureProperties", `{"sources":["`+table("copy99")+`"]}`)
	if j := expect(t, g, describing("deliveries"), "review [5 7]"); j.Request.Targets[0].Facts["lineage.total"] != 211 {
		t.Error(j.Request.Targets[0].Facts)
	}
}

func TestAWriteSeesALabelThatWasJustAdded(t *testing.T) {
	t.Parallel()
	g, hub := liveShop(t)
	expect(t, g, describing("order_items"), "allow []")
	hub.Put(table("order_items"), "glossaryTerms", `{"terms":[{"urn":"urn:li:glossaryTerm:Classification.pii"}],"auditStamp":{"time":0,"actor":"urn:li:corpuser:a"}}`)
	expect(t, g, describing("order_items"), "deny [2]")
}

func TestOurOwnMarksChangeNoFact(t *testing.T) {
	t.Parallel()
	g, hub := liveShop(t)
	hub.Set(standin.Switches{Agents: true})
	_, before := judge(t, g, describing("value_bands"))
	hub.Put(table("value_bands"), "globalTags", `{"tags":[{"tag":"urn:li:tag:counterfoil-held"}]}`)
	hub.Put("urn:li:aiAgent:steward", "upstreamLineage", `{"upstreams":[{"dataset":"`+table("value_bands")+`","type":"VIEW"}]}`)
	if _, after := judge(t, g, describing("value_bands")); fmt.Sprint(after.Request.Targets) != fmt.Sprint(before.Request.Targets) {
		t.Errorf("before %v\nafter  %v", before.Request.Targets, after.Request.Targets)
	}
}

func FuzzCallArguments(f *testing.F) {
	f.Add([]byte(`{"entity_urns":["` + table("customers") + `"],"column_paths":["email"],"x":"urn:li:schemaField:(urn:li:a:(b,c),d) urn:li:tag:"}`))
	g := shop()
	f.Fuzz(func(t *testing.T, arguments []byte) {
		j, err := g.JudgeCall(t.Context(), gate.Call{Tool: "remove_tags", Arguments: arguments})
		if err == nil && !j.Decision.Verdict.Blocks() {
			t.Errorf("a removal got %s", j.Decision.Verdict)
		}
	})
}

// Servers take a list as a string, and some read lists that are not quite JSON.
func TestAnEscapeHidesNoTargetInAMalformedList(t *testing.T) {
	t.Parallel()
	const plain, hidden = "urn:li:dataset:(urn:li:dataPlatform:s3,open,PROD)", "urn:li:dataset:(urn:li:dataPlatform:s3,hr/pay,PROD)"
	for _, escaped := range []string{`\u0075` + hidden[1:], strings.Replace(hidden, "pay", `\u0070ay`, 1), strings.Replace(hidden, "/", `\/`, 1)} {
		for _, end := range []string{`]`, `,]`, ``} {
			list := `["` + plain + `","` + escaped + `"` + end
			var targets []string
			for _, target := range rt.Must(shop().JudgeCall(t.Context(), call("get_entities", args{"urns": list}))).Request.Targets {
				targets = append(targets, target.URN)
			}
			if !slices.Equal(targets, []string{plain, hidden}) {
				t.Errorf("%s has the targets %q", list, targets)
			}
		}
	}
}
