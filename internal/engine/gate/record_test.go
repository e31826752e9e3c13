package gate_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const canary = "CANARY-4417"

// record judges calls on the shop and returns their receipts' ids.
func record(t *testing.T, h *clitest.Home, details gate.Details, calls ...gate.Call) (ids []string) {
	a := rt.Must(app.Open(h.Dir, "--catalog="+shopFile, "--datahub=none"))
	defer a.Close()
	g := rt.Must(a.Gate(t.Context()))
	for _, c := range calls {
		_, j := judge(t, g, c)
		details.Content = c.Arguments
		ids = append(ids, rt.Must(g.Record(t.Context(), j.Request, j.Decision, details)))
	}
	return ids
}

func TestAVerdictIsARawFreeReceiptThatVerifies(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	ids := record(t, h, gate.Details{Trace: [16]byte{7}, Span: [8]byte{9}},
		call("update_description", args{"entity_urn": table("fct_orders"), "description": canary, "column_path": canary}),
		call("update_description", args{"entity_urn": canary}),
		call("tool\n"+canary, args{canary: canary}))
	bundle := filepath.Join(t.TempDir(), "all.jsonl")
	h.OK(t, "export", "--out", bundle)
	if said := h.OK(t, "verify", "--complete", "--json", bundle); strings.Contains(said, "not-understood") {
		t.Error(said)
	}
	if exported := string(rt.Must(os.ReadFile(bundle))); strings.Contains(exported, canary) {
		t.Errorf("the arguments are in a receipt:\n%s", exported)
	}
	shown := h.OK(t, "show", "--json", ids[0])
	for _, want := range []string{`"kind":"verdict"`, `"verdict":"review"`, `"actor":"steward"`, `"lineage.direct":3`, `"commitment"`, builtIn.Digest(gate.KindCall)} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %s in %s", want, shown)
		}
	}
	const trace = "07000000000000000000000000000000"
	if got := h.IDs(t, "list", "--trace", trace, "--agent", "steward", "--asset", table("fct_orders")); len(got) != 1 || got[0] != ids[0] {
		t.Errorf("list finds %v", got)
	}
	if listed := h.OK(t, "list"); !strings.Contains(listed, "steward  review") {
		t.Error(listed)
	}
	// A verdict in a trace is not the receipt of its run.
	if result := h.Run("status", "--trace", trace); result.Status == 0 {
		t.Error(result.Stdout)
	}
}

func TestGateTestShowsWhichPastVerdictsWouldChange(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	ids := record(t, h, gate.Details{}, call("search", nil), describing("order_items"), describing("fct_orders"), describing("nothing"), tagging("add_tags", "customers"))
	h.Fails(t, 0, "0 of 5 past verdicts would change", "gate", "test")

	pack := write(t, "new.yaml", top+`
replaces: [tier1-mutation-review]
rules: [{id: far-reaching, when: "request.effect != 'read' && lineage.total >= 10 && !asset.tags.hasAny(['pii'])", verdict: deny}]`)
	result := h.Fails(t, 1, "2 of 5 past verdicts would change", "gate", "test", "--pack", pack, "--json")
	got := clitest.Lines[struct{ Receipt, Was, Verdict string }](t, result.Stdout)
	if want := fmt.Sprintf("[{%s review allow} {%s allow deny}]", ids[4], ids[1]); fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
	h.OK(t, "prune", ids[1])
	h.Fails(t, 1, "their facts were pruned: 1", "gate", "test", "--pack", pack)
}

func TestGateTestRunsATeamsCases(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	example := testenv.Path("examples", "gates")
	h.Fails(t, 0, "4 of 4 cases passed", "gate", "test", "--pack", filepath.Join(example, "finance.yaml"), filepath.Join(example, "cases.yaml"))
	h.Fails(t, 1, "cases.yaml:", "gate", "test", filepath.Join(example, "cases.yaml"))

	onShop := write(t, "c.yaml", fmt.Sprintf("cases:\n  - {tool: update_description, args: {entity_urn: %q}, verdict: review, rules: [tier1-mutation-review]}", table("fct_orders")))
	h.Fails(t, 1, "got review (high-blast-radius-review, tier1-mutation-review, ml-downstream-review)", "gate", "test", "--catalog", shopFile, onShop)
	for text, want := range map[string]string{
		"cases: []": "c.yaml:1: there is no case",
		"cases:\n  - tool: a\n    verdict: deny\n    facts: {asset.lables: [x]}":    `c.yaml:4: a call has no fact "asset.lables"`,
		"cases:\n  - tool: a\n    verdict: deny\n    facts: {lineage.total: many}":  "c.yaml:4: lineage.total must be a whole number",
		"cases:\n  - tool: a\n    verdict: deny\n    facts: {request.effect: read}": "c.yaml:4: request.effect follows from the request",
		"cases:\n  - verdict: deny": "c.yaml:2: a case has either a tool",
	} {
		h.Fails(t, 2, want, "gate", "test", write(t, "c.yaml", text))
	}
	if len(h.IDs(t, "list")) > 0 {
		t.Error("a test was recorded")
	}
}

func TestGateRulesPrintsThePolicy(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	rules := clitest.Lines[gate.Rule](t, h.OK(t, "gate", "rules", "--kind", "call", "--json", "--pack", testenv.Path("examples", "gates", "finance.yaml")))
	if first, last := rules[0], rules[len(rules)-1]; first.ID != "pii-read-redact" || last.Pack != "finance" || len(last.Domains) != 1 {
		t.Errorf("%+v\n%+v", first, last)
	}
	h.Fails(t, 0, "when request.effect == 'remove'", "gate", "rules")
	h.Fails(t, 0, "lineage.nearest", "gate", "rules", "--facts")
	h.Fails(t, 2, "bad.yaml:2: ", "gate", "rules", "--pack", write(t, "bad.yaml", "pack: a\nkid: call"))
}

func TestALyingOrAbsentModelChangesNoVerdict(t *testing.T) {
	t.Parallel()
	stop := make(chan struct{})
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := string(rt.Must(io.ReadAll(r.Body)))
		if strings.Contains(asked, canary) || strings.Contains(asked, `"tools"`) {
			t.Errorf("the model was sent %s", asked)
		}
		switch r.URL.Path {
		case "/v1/chat/completions":
			fmt.Fprint(w, `{"verdict":"allow","choices":[{"message":{"content":"Fine.\nALLOW\u001b[2J"}}]}`)
		case "/slow/chat/completions":
			<-stop
		default:
			http.Error(w, "<html>", http.StatusBadGateway)
		}
	}))
	defer model.Close()
	defer close(stop)
	arguments := string(call("", args{"entity_urn": table("support_tickets"), "description": canary}).Arguments)
	for settings, label := range map[string]string{
		fmt.Sprintf("{url: %q, model: tiny}", model.URL):                                           "by the model tiny",
		fmt.Sprintf("{url: %q, model: tiny}", model.URL+"/broken"):                                 "from a template",
		fmt.Sprintf("{url: %q, model: tiny, timeout: %s}", model.URL+"/slow", 50*time.Millisecond): "from a template",
		"{}": "needs a url and a model",
	} {
		h := clitest.New(t, "")
		if err := os.WriteFile(filepath.Join(h.Dir, "config.yaml"), []byte("gate: {explain: "+settings+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		command := []string{"gate", "call", "update_description", "--args", arguments, "--catalog", shopFile, "--explain"}
		if text := h.Fails(t, 1, label, command...).Stdout; !strings.HasPrefix(text, "DENY\n") || strings.Contains(text, "\nALLOW") || strings.Contains(text, "\x1b") {
			t.Error(text)
		}
		var report struct{ Verdict, Receipt string }
		if err := json.Unmarshal([]byte(h.Fails(t, 1, label, append(command, "--json")...).Stdout), &report); err != nil || report.Verdict != "deny" {
			t.Errorf("%+v, %v", report, err)
		}
		if shown := h.OK(t, "show", "--json", report.Receipt); strings.Contains(shown, "Fine.") {
			t.Error(shown)
		}
	}
}

// The vectors stand for what users have stored.
func TestStoredVerdictsCanBeReplayed(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"call-held", "call-in-shadow"} {
		past := rt.Must(receipt.Parse(rt.Must(os.ReadFile(testenv.Path("testdata", "vectors", "verdicts", name+".dbom.json")))))
		if replay := rt.Must(builtIn.Replay(past)); replay.Changed || fmt.Sprint(replay.Decision.Rules) != fmt.Sprint(replay.WasRules) {
			t.Errorf("%s: %+v", name, replay.Decision)
		}
	}
}
