package recovery_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// recall opens a campaign for a cause that ended at changedAt, and returns its id.
func (f *fleet) recall(cause ...string) string {
	f.Helper()
	f.Fails(f, 1, "", append([]string{"recall", "--until", changedAt.Format(time.RFC3339)}, cause...)...)
	return rt.Must(impact.Campaigns(f.Context(), f.Ledger, impact.Selection{}))[0].ID
}

func (f *fleet) turn(conversation string, at time.Time, items ...dbom.Item) *dbom.Document {
	doc := f.run("support", at)
	doc.Items = append(items, dbom.Item{Type: dbom.TypeLink, Via: dbom.LinkConversation, Keys: []string{f.key.Conversation(conversation)}})
	return doc
}

func (f *fleet) states(ids ...string) (states []string) {
	standings := f.Standings(f)
	for _, id := range ids {
		states = append(states, fmt.Sprint(standings[id].State, " ", standings[id].Quarantined))
	}
	return states
}

func TestEveryCauseOfARecallCanBeRecoveredFrom(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for flag, name := range map[string]string{"--model": "gpt-4o", "--prompt": "refunds@7", "--tool": "refund", "--agent": "triage", "--document": "policy-1", "--ref": "order-1"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, "")
			first := f.turn("one", before,
				dbom.Item{Type: dbom.TypeModel, Name: "gpt-4o"}, dbom.Item{Type: dbom.TypePrompt, Name: "refunds", Version: "7"},
				dbom.Item{Type: dbom.TypeTool, Name: "refund"}, dbom.Item{Type: dbom.TypeAgent, Name: "triage"},
				dbom.Item{Type: dbom.TypeRetrieval, Keys: []string{f.key.Document("policy-1")}, KeyCoverage: "complete"})
			first.Header.Refs = []string{f.key.Ref("order-1")}
			turns := f.Add(t, first, f.turn("one", after), f.turn("one", after.Add(time.Minute)))
			campaign := f.recall(flag, name)
			require.Equal(t, []string{"stale true", "at-risk true", "at-risk true"}, f.states(turns...))

			second := f.approved(turns[1], "--accept", "Fine.")
			f.OK(t, "apply", f.approved(campaign, "--state", "stale", "--accept", "Checked."))
			require.Equal(t, []string{"stale false", "at-risk false", "at-risk false"}, f.states(turns...))
			f.OK(t, "status", turns[2])
			f.Fails(t, 1, "has been settled since", "apply", second)
			f.verifies()
		})
	}
}

func TestASuccessorsAnswerDecidesWhatFollowed(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{"same": "at-risk false", "changed": "stale true", "unknown": "at-risk true"} {
		t.Run(answer, func(t *testing.T) {
			t.Parallel()
			m := newTeam(t, "")
			m.DataHub = ""
			f := &fleet{TB: t, Home: lt.Open(t, m.Home), approver: m.approver}
			f.key = f.Keys().Commitment
			about := func(ref, conversation, path string) string {
				spans := corpus.Split(rt.Must(tracefile.DecodeProto([]byte(read(t, path)))))
				for _, single := range spans {
					corpus.Span(single).Attributes().PutStr("dbom.ref", ref)
					corpus.Span(single).Attributes().PutStr("dbom.conversation", conversation)
				}
				return m.write("trace.pb", tracetest.Proto(tracetest.Merge(spans...)))
			}
			old := m.compile(about("order-1", "one", m.trace(before)))
			other := m.compile(about("order-2", "two", m.trace(before)))
			follower := f.Add(t, f.turn("one", after))[0]
			campaign := f.recall("--model", "gpt-4o")
			acceptAll := f.approved(campaign, "--accept", "Checked.")

			var edits []string
			if answer == "changed" {
				edits = []string{"7.5 percent", "5 percent"}
			}
			rerun := about("order-1", "again", m.trace(after, edits...))
			m.compile(rerun)
			link := []string{campaign, "--link-by", "ref", "--traces", about("order-3", "three", m.trace(after, "7.5 percent", "9 percent"))}
			if answer != "unknown" {
				link = append(link, "--traces", rerun)
			}
			require.Equal(t, answer, m.plan("apply", f.approved(link...)).Steps[0].Answer)
			require.Equal(t, []string{"superseded false", want, "stale true"}, f.states(old, follower, other))

			// The earlier plan still does the rest, but accepts nothing worse than it was made for.
			if answer == "changed" {
				f.Fails(t, 1, "finding-worsened", "apply", acceptAll)
				require.Equal(t, []string{follower}, f.held(campaign))
			} else {
				f.OK(t, "apply", acceptAll)
				require.Empty(t, f.held(campaign))
			}
			f.verifies()
		})
	}
}
