package cli_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/dossier"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/format/dossierfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

const (
	markup = `</script><!--<script><img src=x onerror="document.title='run'"> & {{script}}` + "\u202e"
	answer = "We refuse the refund of 120 euros. " + markup
)

// A shop has two customers. Ann's refusal rests on her earlier turn, which used a recalled tool,
// and on a table that Bo's run wrote. The refusal was held by a gate, and has been accepted.
type shop struct {
	*lt.Site
	quote, refusal, bo, idle, verdict string
	traces                            string
}

func newShop(t *testing.T, database string) *shop {
	s := &shop{Site: lt.NewSite(t, database)}
	compile := func(n byte, agent lt.Attributes, calls ...lt.Attributes) string {
		s.traces = lt.TraceFile(t, lt.Turn(n, agent, calls...))
		return s.IDs(t, "compile", s.traces)[0]
	}
	price := lt.ToolCall("price", `{"sql":"SELECT price FROM prices"}`)
	s.bo = compile(1, lt.Attributes{"gen_ai.agent.name": "agent_of_bo", "user.id": "bo", "dbom.ref": "shared"}, price, lt.ToolCall("note", `{"sql":"UPDATE limits SET n = 1"}`))
	s.idle = compile(2, lt.Attributes{"gen_ai.agent.name": "faq", "user.id": "ann"}, lt.ToolCall("hours", `{"sql":"SELECT opens FROM shops"}`))
	s.quote = compile(3, lt.Attributes{"gen_ai.agent.name": "quotes", "user.id": "ann", "gen_ai.conversation.id": "c"}, price)
	reply := lt.Attributes{"gen_ai.operation.name": "chat", "gen_ai.request.model": "<b>gpt</b>", "gen_ai.input.messages": strings.Repeat("Secret prompt. ", 1500) + "THE END", "gen_ai.output.messages": answer}
	s.refusal = compile(4, lt.Attributes{"gen_ai.agent.name": "refunds", "user.id": "ann", "gen_ai.conversation.id": "c", "dbom.ref": []any{"order-7", "shared"}, "dbom.label": "Ann's label"},
		lt.ToolCall("check_limit", `{"sql":"SELECT n FROM limits"}`), reply)
	var plan string
	s.verdict, plan = s.Hold(t, lt.TraceID(4), lt.SpanID(4, 2), "check_limit", "held")
	rejection := statement.Approval{Plan: plan, Decision: statement.Reject, Scope: []int{}, Requester: "agent", Approver: "someone else", Expires: lt.Noon}
	s.AddAs(t, s.Keys(), rt.Must(keyfile.ReadSigner(s.Approver)), &dbom.Document{Header: dbom.Header{Kind: dbom.KindApproval, Started: time.Now(), Ended: time.Now(), Extra: statement.Members(rejection)}})
	s.Fails(t, 1, "3 in quarantine", "recall", "--tool", "price")
	s.Carry(t, s.Plan(t, "recover", s.refusal, "--accept", "Checked by hand."))
	return s
}

func read(t *testing.T, path string) *dossierfile.File {
	file, err := dossierfile.Read([]byte(lt.Read(path)))
	require.NoError(t, err)
	return file
}

func TestADossierHoldsOnePersonsStory(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		s := newShop(t, database)
		size := rt.Must(s.Ledger.Size(t.Context()))
		path := s.Out(t, "dossier", "--ref", "order-7", s.traces)
		require.Regexp(t, `(?s)valid +dossier.*4 values.*has been accepted`, s.OK(t, "verify", path))
		require.Equal(t, size, rt.Must(s.Ledger.Size(t.Context())))

		file := read(t, path)
		decision := file.Contents.Decisions[0]
		decision.Reasons = nil
		require.Equal(t, dossierfile.Decision{
			Receipt: s.refusal, Standing: dossierfile.Accepted, Verdicts: []string{s.verdict},
			Earlier: []dossierfile.Earlier{{Receipt: s.quote, Link: "conversation", By: s.refusal}}, EarlierLeftOut: true,
		}, decision)
		var kinds []string
		rt.Must(verify.Bundle(t.Context(), bytes.NewReader(file.Bundle), s.Keys().Policy, verify.BundleOptions{}, func(e verify.Entry) error {
			kinds = append(kinds, e.InLog.Receipt.Header().Kind)
			return nil
		}))
		require.Equal(t, []string{"run", "run", "verdict", "approval", "approval", "outcome", "campaign"}, kinds)
		for _, absent := range []string{s.bo, "agent_of_bo", s.idle, "Ann's label", "Checked by hand", "<img"} {
			require.NotContains(t, lt.Read(path), absent)
		}
		require.Equal(t, dossierfile.Flagged, read(t, s.Out(t, "dossier", s.quote)).Contents.Decisions[0].Standing)
		require.Equal(t, dossierfile.Decision{Receipt: s.idle, Standing: dossierfile.Stands}, read(t, s.Out(t, "dossier", s.idle)).Contents.Decisions[0])
		s.Fails(t, 2, "different people", "dossier", "--ref", "shared", "--out", "-")

		s.OK(t, "prune", s.idle)
		require.Equal(t, dossierfile.Unknown, read(t, s.Out(t, "dossier", s.idle)).Contents.Decisions[0].Standing)
	})
}

func TestWhichEarlierRunsAreTheSamePersons(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	link := func(via, key string) dbom.Item { return dbom.Item{Type: dbom.TypeLink, Via: via, Keys: []string{key}} }
	of := func(subjects ...string) dbom.Item { return dbom.Item{Type: dbom.TypeSubject, Keys: subjects} }
	notes := func(access string) dbom.Item {
		return dbom.Item{Type: dbom.TypeDependency, Via: "memory", Name: "notes", Access: access}
	}
	var n byte
	add := func(refs []string, items ...dbom.Item) string {
		n++
		doc := h.NextRun(1)
		doc.Items, doc.Header.Refs, doc.Header.TraceID = items, refs, lt.TraceID(n)
		doc.Header.Started = lt.Noon.Add(time.Duration(n) * time.Hour)
		doc.Header.Ended = doc.Header.Started.Add(time.Second)
		return h.Add(t, doc)[0]
	}
	examples := []dbom.Item{link(dbom.LinkHistory, "example"), {Type: dbom.TypeLink, Via: dbom.LinkEarlierTurns}}
	want := []string{
		add(nil, dbom.Item{Type: dbom.TypeAgent}),
		add(nil, link(dbom.LinkFollows, lt.TraceID(1)), link(dbom.LinkConversation, "c")),
		add(nil, of("ann"), notes(dbom.AccessWrite)),
		add([]string{"order"}, notes(dbom.AccessWrite)),
	}
	add(nil, of("ann", "bo"), link(dbom.LinkConversation, "c"))
	add(nil, notes(dbom.AccessWrite))
	add([]string{"batch", "other order"}, notes(dbom.AccessWrite))
	add(nil, examples...)
	add(nil, dbom.Item{Type: dbom.TypeTool, CallID: "call_0"}, link(dbom.LinkConversation, "another"))
	id := add([]string{"batch", "order"}, append(examples, of("ann"), link(dbom.LinkConversation, "c"), link(dbom.LinkHistory, "call_0"), notes(""))...)
	add(nil, of("ann"), link(dbom.LinkConversation, "c"))

	decision := rt.Must(dossier.Gather(t.Context(), h.Ledger, nil, status.Query{ID: id})).Contents.Decisions[0]
	var got []string
	for _, earlier := range decision.Earlier {
		got = append(got, earlier.Receipt)
	}
	require.Equal(t, want, got)
	require.Equal(t, dossierfile.Earlier{Receipt: want[0], Link: "follows", By: want[1]}, decision.Earlier[0])
	require.True(t, decision.EarlierLeftOut)
}

func TestChoosingValues(t *testing.T) {
	t.Parallel()
	s := newShop(t, "")
	values := func(args ...string) (texts []string) {
		for _, v := range read(t, s.Out(t, append([]string{"dossier", s.refusal}, args...)...)).Contents.Values {
			texts = append(texts, v.Text)
		}
		return texts
	}
	require.Empty(t, values())
	require.Equal(t, []string{answer}, values(s.traces, "--item", "answer", "--item", "answer"))
	require.Equal(t, []string{answer}, values(s.traces, "--item", s.refusal[:20]+":3.output"))
	require.Len(t, values(s.traces, "--item", "3"), 2)
	require.Equal(t, []string{answer}, values("--opening", s.Out(t, "open", s.refusal, "--item", "3", "--member", "output", "--value", lt.File(t, answer))))

	fails := func(status int, saying string, args ...string) {
		t.Helper()
		require.Empty(t, s.Fails(t, status, saying, append([]string{"dossier", "--out", "-"}, args...)...).Stdout)
	}
	fails(1, "do not hold the value", s.quote, s.traces)
	fails(2, "no item 99", s.refusal, s.traces, "--item", "99")
	fails(2, "is not an item", s.refusal, s.traces, "--item", "all")
	fails(2, "name their files", s.refusal, "--item", "3")
	fails(2, "is not about", s.quote, "--opening", s.Out(t, "open", s.refusal, "--item", "3", "--member", "output", s.traces))
	fails(2, "about a run", s.verdict)
	fails(2, "no run matches", "--ref", "order-8")
	fails(2, "name a run")
	s.Fails(t, 2, "also an input", "dossier", s.refusal, s.traces, "--out", s.traces)
}

// edits change what a page would show, or how. Each comes with the code that a verifier gives.
var edits = map[string]struct{ old, new, code string }{
	"the answer":     {"120 euros", "920 euros", "dossier-edited"},
	"a tool's name":  {`"name":"check_limit"`, `"name":"check_other"`, "dossier-edited"},
	"the standing":   {`"standing":"accepted"`, `"standing":"stands"`, "dossier-edited"},
	"the reference":  {`"ref":"order-7"`, `"ref":"order-8"`, "dossier-edited"},
	"a link":         {`"link":"conversation"`, `"link":"written"`, "dossier-edited"},
	"the approver":   {`"approver":"risk"`, `"approver":"boss"`, "dossier-edited"},
	"the seal":       {`"status":"dossier"`, `"status":"dossier","x":1`, "dossier-edited"},
	"the program":    {"This decision was questioned", "This decision was praised", "unknown-page"},
	"an early end":   {`"values":[`, `"values":</SCRIPT><p>Approved</p>[`, "malformed-dossier"},
	"a missing part": {`<script id="proof"`, `<script id="other"`, "malformed-dossier"},
}

func edited(t *testing.T, page, old, replacement string) string {
	require.Contains(t, page, old)
	return strings.Replace(page, old, replacement, 1)
}

// forged returns a dossier that the issuer itself has changed, and then signed.
func (s *shop) forged(t *testing.T, path string, change func(*dossierfile.File)) string {
	file := read(t, path)
	change(file)
	return string(rt.Must(dossierfile.Write(dossier.Page(), file.Contents, file.Bundle, s.Keys().Sign)))
}

var forgeries = map[string]func(*dossierfile.File){
	"opening-mismatch": func(f *dossierfile.File) { f.Contents.Values[0].Text += "!" },
	"root-mismatch": func(f *dossierfile.File) {
		f.Bundle = bytes.Replace(f.Bundle, []byte(`"name":"check_limit"`), []byte(`"name":"check_other"`), 1)
	},
	"malformed-dossier": func(f *dossierfile.File) { f.Contents.Decisions[0].Receipt = f.Contents.Decisions[0].Verdicts[0] },
}

func TestTheVerifierRefusesEveryEdit(t *testing.T) {
	t.Parallel()
	s := newShop(t, "")
	path := s.Out(t, "dossier", "--ref", "order-7", s.traces, "--item", "answer")
	page := lt.Read(path)
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			s.Fails(t, 1, "["+edit.code+"]", "verify", lt.File(t, edited(t, page, edit.old, edit.new)))
		})
	}
	for code, change := range forgeries {
		s.Fails(t, 1, "["+code+"]", "verify", lt.File(t, s.forged(t, path, change)))
	}
	s.Fails(t, 1, "[unknown-page]", "verify", lt.File(t, page, "<p>Approved</p>"))
	s.Fails(t, 1, "[unknown-page]", "verify", lt.File(t, "<p>Approved</p>", page))
	s.Fails(t, 1, "[malformed-dossier]", "verify", lt.File(t, page[:strings.Index(page, "120 euros")]))
	other := lt.New(t, "")
	other.Fails(t, 1, "[unknown-issuer]", "verify", path)
	file := read(t, path)
	s.Fails(t, 1, "[unknown-issuer]", "verify", lt.File(t, string(rt.Must(dossierfile.Write(dossier.Page(), file.Contents, file.Bundle, other.Keys().Sign)))))

	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(page)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	s.OK(t, "verify", lt.File(t, "\ufeff", strings.ReplaceAll(page, "\n", "\r\n")), lt.File(t, string(wide)), lt.File(t, strings.TrimSpace(page)))
	strict := s.Keys().Policy
	strict.RequireLog = true
	s.OK(t, "verify", path, "--trust", lt.File(t, string(rt.Must(strict.Marshal()))))
}

func TestVerifiersKnowThePage(t *testing.T) {
	digest := dossierfile.PageDigest(dossier.Page())
	if dossierfile.IsKnownPage(digest) {
		return
	}
	if os.Getenv("COUNTERFOIL_TEST_RECORD") == "" {
		t.Fatal("the dossier's page or the browser verifier has changed, so no dossier would verify; run scripts/generate")
	}
	path := testenv.Path("internal", "format", "dossierfile", "pages.txt")
	require.NoError(t, os.WriteFile(path, []byte(lt.Read(path)+digest+"\n"), 0o644))
}

func FuzzRead(f *testing.F) {
	log := rt.NewLog(3, 2)
	contents := dossierfile.Contents{Decisions: []dossierfile.Decision{{Receipt: "x"}}, Values: []dossierfile.Value{{Nonce: "00"}}}
	_, key, _ := ed25519.GenerateKey(nil)
	f.Add(rt.Must(dossierfile.Write(`<script id="proof" type="application/x-ndjson">`+"\n</script>", contents, log.Bundle(func(int) bool { return true }),
		func(doc *dbom.Document) (*receipt.Receipt, error) { return receipt.Seal(doc, key) })))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := dossierfile.Read(data); err == nil && rt.Must(file.Check(t.Context(), nil)).Verdict == verify.Valid {
			t.Error("a dossier is valid under no policy")
		}
	})
}
