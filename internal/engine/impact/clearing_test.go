package impact_test

import (
	"slices"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

// A trial is the items of one run, and the reason that a recall must give it.
type trial struct {
	reason string
	items  []dbom.Item
}

func gets(reason string, items ...dbom.Item) trial { return trial{reason, items} }

func (w *world) expectTrials(r impact.RecallRequest, trials ...trial) {
	w.t.Helper()
	want := map[string]string{}
	for _, each := range trials {
		want[w.add(w.turn(1, each.items...))] = each.reason
	}
	w.expectRecall(r, want)
}

func TestStatedColumnsAreReadAsInSQL(t *testing.T) {
	stated := func(reason, column string) trial {
		return gets(reason, dbom.Item{Type: dbom.TypeDependency, URN: orders, Via: "recorded", State: "observed", Columns: []string{column}, ColumnCoverage: "complete"})
	}
	const used, open, unused = "used-field-changed", "columns-incomplete", "field-unused"
	quietWorld(t, "").expectTrials(impact.RecallRequest{Asset: orders, Fields: []string{"total"}},
		stated(used, "id, total"), stated(used, `"Total"`), stated(used, "[total]"), stated(used, "commerce.`orders`.total"),
		stated(open, "*"), stated(open, "orders.*"), stated(open, "o.total"), stated(open, "sum(total) AS t"),
		stated(unused, "id, net_total"), stated(unused, `orders."id"`))
}

func TestNearNamesAreNotCleared(t *testing.T) {
	w := quietWorld(t, "")
	model := func(reason, name, served string) trial {
		return gets(reason, dbom.Item{Type: dbom.TypeModel, Name: name, ResponseModel: served})
	}
	w.expectTrials(impact.RecallRequest{Model: "gpt-4o"}, model("used-model", "gpt-4o-2024-08-06", ""), model("used-model", "deployment", "gpt-4o-0806"),
		model("not-used", "gpt-4o-mini", "gpt-4o-mini-2024-07-18"))
	w.expectTrials(impact.RecallRequest{Model: "claude-3-5-sonnet-20241022"}, model("used-model", "us.anthropic.claude-3-5-sonnet-20241022-v2:0", ""),
		model("used-model", "claude-3-5-sonnet-v2@20241022", ""), model("version-unknown", "claude-3-5-sonnet-latest", ""),
		model("not-used", "claude-3-5-sonnet", "claude-3-5-sonnet-20240620"))

	w = quietWorld(t, "")
	w.expectTrials(impact.RecallRequest{Tool: "refund"}, gets("used-tool", tool("Refund")), gets("used-tool", tool("mcp__pay__refund")),
		gets("not-used", tool("check_refund")))
	w.expectTrials(impact.RecallRequest{Tool: "pay.send_money"}, gets("used-tool", tool("mcp__pay__send-money")), gets("similar-tool", tool("send_money")),
		gets("not-used", tool("bank.send_money")))

	w = quietWorld(t, "")
	named := func(itemType, name, version string) dbom.Item {
		return dbom.Item{Type: itemType, Name: name, Version: version}
	}
	w.expectTrials(impact.RecallRequest{Prompt: "refunds@7"}, gets("used-prompt", named(dbom.TypePrompt, "Refunds", "v7")),
		gets("not-used", named(dbom.TypePrompt, "Refunds", "v70")))
	w.expectTrials(impact.RecallRequest{Agent: "triage@v2"}, gets("was-agent", named(dbom.TypeAgent, "Triage", "2")),
		gets("version-unknown", named(dbom.TypeAgent, "TRIAGE", "")))
}

func TestEachModelCallNeedsAPrompt(t *testing.T) {
	const first, second, agent = "0000000000000a01", "0000000000000a02", "0000000000000a03"
	call := func(span, instructions string, at float64) dbom.Item {
		return dbom.Item{Type: dbom.TypeModel, Name: "m", SpanID: span, Instructions: instructions, Started: hours(at), Ended: hours(at)}
	}
	prompt := func(span, name string) dbom.Item {
		return dbom.Item{Type: dbom.TypePrompt, Name: name, SpanID: span, Started: hours(1), Ended: hours(1.0001)}
	}
	helper := dbom.Item{Type: dbom.TypeAgent, Name: "helper", SpanID: agent}
	quietWorld(t, "").expectTrials(impact.RecallRequest{Prompt: "refunds"},
		gets("used-prompt", call(first, "", 1), prompt(first, "refunds")),
		gets("prompt-unnamed", call(first, "", 1), call(second, "", 1), prompt(first, "other")),
		gets("prompt-unnamed", call(first, "aa", 1), call(second, "bb", 1), prompt(first, "other")),
		gets("not-used", call(first, "aa", 1), call(second, "aa", 1), prompt(first, "other")),
		gets("not-used", helper, call(first, "", 1), prompt(agent, "other")),
		gets("prompt-unnamed", helper, call(first, "", 1), call(second, "", 1.0002), prompt(agent, "other")))
}

func TestOnlyNamesOfTheSameKindClearADocument(t *testing.T) {
	const span = "0000000000000a01"
	w := quietWorld(t, "")
	found := func(by, name string) dbom.Item {
		return dbom.Item{Type: dbom.TypeRetrieval, SpanID: span, Via: by, Keys: []string{w.keys.Commitment.Document(name)}, KeyCoverage: "complete"}
	}
	source := dbom.Item{Type: dbom.TypeDependency, SpanID: span, Via: "recorded", Name: "kb"}
	w.expectTrials(impact.RecallRequest{Document: "policy.pdf"},
		gets("used-document", found("", "policy.pdf")), gets("not-used", source, found("", "faq.pdf")), gets("documents-unlike", found("id", "chunk-9")),
		gets("documents-unknown", source), gets("documents-unknown", dbom.Item{Type: dbom.TypeDependency, Via: "db-span", Platform: "elasticsearch", Table: "kb"}),
		gets("not-used", dbom.Item{Type: dbom.TypeDependency, Via: "recorded", Table: "orders", Columns: []string{"id"}}))
	w = quietWorld(t, "")
	w.expectTrials(impact.RecallRequest{Document: "chunk-1"},
		gets("used-document", found("id", "chunk-1")), gets("not-used", found("id", "chunk-2")), gets("documents-unlike", found("source", "faq.pdf")))
}

func TestADocumentIsRecalledInASpellingThatNoRunHas(t *testing.T) {
	w := quietWorld(t, "")
	found := func(reason, source string) trial {
		key := w.keys.Commitment
		keys := append(usage.SpellingKeys(key, source), key.Document(source))
		return gets(reason, dbom.Item{Type: dbom.TypeRetrieval, Keys: slices.Sorted(slices.Values(keys)), KeyCoverage: "complete"})
	}
	w.expectTrials(impact.RecallRequest{Document: "eu/Policy.pdf"},
		found("similar-document", "s3://kb/eu/policy.pdf"), found("namesake-document", "us/policy.pdf"), found("not-used", "eu/faq.pdf"))
	late := w.add(w.turn(2, found("", "policy.pdf").items...))
	w.expect(late, "at-risk", "")
	w.apply()
	w.expect(late, "at-risk", "")
}

func TestAChangeThatIsNotAssessedClearsNoRunThatItMayTouch(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := quietWorld(t, database)
		talk := link(dbom.LinkConversation, "c")
		reader := w.run(-2, orders, "total")
		reader.Items = append(reader.Items, talk)
		used, unused, follower, later := w.add(reader), w.add(w.run(-1, orders, "id")), w.add(w.turn(1, talk)), w.add(w.run(1, orders, "total"))
		elsewhere := w.add(w.run(-1, customers, "id"))
		w.store(retyped(orders, "total"))
		for id, state := range map[string]string{used: "unknown", follower: "unknown", elsewhere: "unknown", unused: "unaffected", later: "unaffected"} {
			w.expect(id, state, "")
		}
		w.Fails(t, 2, "not sealed yet", "status", used)
		w.apply()
		w.expect(used, "stale", "")
	})
}
