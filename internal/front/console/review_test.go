package console_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/oidctest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var linkKey = regexp.MustCompile(`/sign-in\?key=\w+`)

// invite has an admin make a link, and signs its holder in.
func (p person) invite(name, role string) person {
	p.t.Helper()
	made := p.post("/people", "name", name, "role", role, "expires", "24h")
	want(p.t, made, http.StatusOK, "A sign-in link for "+name)
	return person{p.world, servetest.Do(p.t, http.MethodGet, p.server.API+linkKey.FindString(made.Body), nil).Cookies()}
}

func (w *world) approvals() int { return len(w.IDs(w.t, "list", "--kind", "approval")) }

// refunds adds runs of two agents, of which one cannot undo what it did, and makes all stale.
func (w *world) refunds(refunds, answers int) (ids []string, campaign string) {
	var docs []*dbom.Document
	for range refunds {
		doc := w.run("refunds", datahubtest.Orders)
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeTool, Name: "issue_refund", Status: dbom.StatusOK, Effect: "irreversible"})
		docs = append(docs, doc)
	}
	for range answers {
		docs = append(docs, w.run("faq", datahubtest.Orders))
	}
	return w.Add(w.t, docs...), w.retype(datahubtest.Orders, "total")
}

// longMigration hides a DROP TABLE on line 231.
func longMigration() string {
	return "ALTER TABLE billing DROP COLUMN insurer;\n" + strings.Repeat("-- "+corpus.Canary+"\n", 229) + "DROP TABLE appointments;\n"
}

var clinicBilling = ledgertest.Table("clinic.public.billing")

// holdMigration has the gate hold SQL for the clinic, after a run has read its insurers.
func (w *world) holdMigration(sql string) (again []string) {
	doc := w.run("claims", clinicBilling)
	doc.Items[0].Columns = []string{"insurer"}
	w.Add(w.t, doc)
	again = []string{"gate", "sql", w.write("change.sql", sql), "--platform", "postgres", "--requester", "ci"}
	w.Fails(w.t, 1, "To override it", again...)
	return again
}

func TestWhatIsProposedIsWhatWasSelected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	ids, campaign := w.refunds(3, 52)
	operator := w.serve()
	propose := func(fields ...string) servetest.Response {
		return operator.post("/plans", append(fields, "target", campaign, "accept", "They stand.")...)
	}
	want(t, propose("agent", "refunds", "count", "2"), http.StatusConflict, "now 3 decisions")
	want(t, propose("agent", "nobody"), http.StatusConflict, "none of these decisions")
	want(t, propose("colour", "red"), http.StatusBadRequest, "cannot be selected by")
	want(t, propose("id", "dbom:sha256:"+strings.Repeat("0", 64)), http.StatusConflict, "does not hold 1 of the 1")
	want(t, operator.get("/plans?all=1"), http.StatusOK, "All (0)")

	some := propose("agent", "refunds", "count", "3").Header.Get("Location")
	want(t, operator.get(some), http.StatusOK, "Accept 3 decisions after the change to commerce.orders", "By agentrefunds3 stale 3", "commerce.orders3 stale", "Cannot be undoneissue_refund3", "They stand.")
	want(t, operator.get(propose("id", ids[10], "agent", "refunds").Header.Get("Location")), http.StatusOK, "Accept a decision of faq")
	all := propose("count", "55").Header.Get("Location")
	want(t, operator.get(all), http.StatusOK, "faq52 stale 52", "refunds3 stale 3")
	if steps, pages := operator.countAcross(all, `<li value="\d+"`); steps != 55 || pages != 2 {
		t.Errorf("the plan lists %d steps on %d pages", steps, pages)
	}
}

func TestALargeRecoveryIsCountedInTheBackground(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	_, campaign := w.refunds(3, 500)
	page := pageOf(w.request(campaign, "They stand."))
	want(t, w.serve().get(page), http.StatusOK, "faq500 stale 500", "refunds3 stale 3", "They stand.", "Approve")
}

func TestNoPageWaitsForALargePlan(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	run, campaign := w.stale()
	page := pageOf(w.request(campaign, "It stands."))
	w.Exec(t, `UPDATE plan_bodies SET body = CAST(body || ? AS BLOB)`, strings.Repeat(" ", 1<<20))
	operator := w.serve()
	first := operator.peek(pageOf(run))
	want(t, first, http.StatusOK, "the plans that may settle it are being read")
	assert.True(t, isCounting(first))
	want(t, operator.get(pageOf(run)), http.StatusOK, "of on-call would settle it")
	want(t, operator.get(page), http.StatusOK, "It stands.", "Approve")
}

func TestEveryFormIsSafeToSendTwice(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		ids, campaign := w.refunds(1, 2)
		page, operator := pageOf(w.request(campaign, "They stand.")), w.serve()
		var secrets [4]string
		var sending sync.WaitGroup
		for i := range secrets {
			sending.Go(func() {
				secrets[i] = regexp.MustCompile(`cft_\w+`).FindString(operator.post("/tokens", "once", "A", "name", "agent", "scope", "read").Body)
			})
		}
		sending.Wait()
		require.NotEmpty(t, secrets[0])
		assert.Equal(t, [4]string{secrets[0], secrets[0], secrets[0], secrets[0]}, secrets)
		want(t, operator.invite("other", "admin").post("/tokens", "once", "A", "name", "agent", "scope", "read"), http.StatusConflict, "Choose another")

		// The second of each pair is from a page that was opened anew.
		for _, once := range []string{"B", "B", "C"} {
			want(t, operator.post(page+"/approve", "once", once, "steps", "1-2", "reason", "Two of them."), http.StatusSeeOther)
		}
		want(t, operator.post(page+"/approve", "once", "D"), http.StatusConflict, "already approved 2 of", "You approved only steps 1–2")
		require.Equal(t, 1, w.approvals())
		want(t, operator.post(page+"/approve", "steps", "3", "replaces", w.IDs(t, "list", "--kind", "approval")[0], "apply", "1"), http.StatusSeeOther)
		operator.apply(strings.Replace(page, "/plans/", "plan:sha256:", 1))
		want(t, operator.get(page), http.StatusOK, "Work is left", "Steps 1–2The approvals did not cover it.")

		propose := func() string {
			return operator.post("/plans", "once", "E", "target", campaign, "accept", "The rest.").Header.Get("Location")
		}
		rest := propose()
		for range 2 {
			want(t, operator.post(rest+"/reject"), http.StatusSeeOther)
		}
		assert.Equal(t, rest, propose(), "a form made a second plan once its first had ended")
		assert.Equal(t, 3, w.approvals())

		want(t, operator.get("/plans"), http.StatusOK, "Open (1)", "2 of 3 steps not done")
		other := w.request(campaign, "They do stand.")
		want(t, operator.post(pageOf(other)+"/approve", "apply", "1"), http.StatusSeeOther)
		servetest.Eventually(t, "nothing is left", func() bool { return strings.Contains(textOf(operator.get("/plans")), "Open (0)") })
		assert.Contains(t, w.Run("status", ids[0]).Stdout, "accepted")
	})
}

func TestAMigrationIsOneReviewAndIsShownWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("config.yaml", useCatalog(testenv.Path("testdata", "catalogs", "clinic.json")))
	w.holdMigration(longMigration())
	operator, page := w.serve(), pageOf(w.planTo("override"))
	want(t, operator.get("/plans"), http.StatusOK, "Open (1)", "All (1)", "Drop column billing.insurer, and 1 more change")
	concealed := operator.get(page)
	want(t, concealed, http.StatusOK, "Line 231: drop table appointments", "Ownersrevenue-cycle", "Ownersscheduling", "LabelsTier1On its columns: PII",
		"depend on clinic.public.billing: billing_risk_model", "DashboardsWard occupancy", "billing → train_billing_risk", "Risk: 55 of 100, high", "Sensitive, 25 of 25",
		"Stale1", "claims", "The safer migration", "To roll back the expand phase")
	assert.Contains(t, concealed.Body, `<svg class="radius`)
	assert.NotContains(t, concealed.Body, corpus.Canary)
	assert.NotContains(t, operator.post(page+"/reject", "reason", "\x00").Body, corpus.Canary)
	assert.Contains(t, operator.post(page+"/reveal").Body, `<li id="line-231"><mark>DROP TABLE appointments;</mark>`)

	again := operator.post(page+"/approve", "shown", "1", "expires", "soon", "reason", "Its readers\r\nhave moved.")
	want(t, again, http.StatusBadRequest, "Choose how long", "Line 231DROP TABLE appointments;")
	assert.Contains(t, again.Body, ">Its readers\nhave moved.</textarea>")
	want(t, operator.post(page+"/reject"), http.StatusSeeOther)
	assert.Contains(t, operator.get("/plans").Body, pageOf(w.planTo("expand")), "the safer migration is still on offer")

	// The verdict is enough for a server that has no catalog.
	w.server.Kill()
	w.write("config.yaml", "")
	want(t, w.serve().get(pageOf(w.planTo("expand"))), http.StatusOK, "Ownersrevenue-cycle", "Line 231", "Stale1")
}

func TestWorkThatIsLeftStaysInTheQueue(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("config.yaml", useCatalog(testenv.Path("examples", "rights", "catalog.json")))
	planEvent := func() string {
		w.OK(t, "rights", "plan", testenv.Path("examples", "rights", "event.yaml"))
		return w.planTo("revoke")
	}
	w.Add(t, w.run("search", ledgertest.Table("reviews.search_index")), w.run("analyst", ledgertest.Table("reviews.review_volume")))
	id, operator := planEvent(), w.serve()
	before := operator.get(pageOf(id))
	want(t, before, http.StatusOK, "At risk1", "Unknown0", "Taken awayretrieval, training", "Owners: ml-platform.")
	assert.NotContains(t, before.Body, ">analyst<", "its table is still allowed")
	want(t, operator.post(pageOf(id)+"/dismiss", "why", "Too early."), http.StatusConflict, "only one that has ended")
	want(t, operator.post(pageOf(id)+"/approve"), http.StatusSeeOther)
	operator.apply(id)
	left := operator.get(pageOf(id))
	want(t, left, http.StatusOK, "Work is left", "A person must see to 7 assets", "Purge (step 4): No connector is bound", "The rules could not decide")
	assert.NotContains(t, left.Body, "no_adapter")

	next := planEvent()
	want(t, operator.get("/plans"), http.StatusOK, "Open (1)", "Needs approval")
	want(t, operator.post(pageOf(next)+"/reject"), http.StatusSeeOther)
	want(t, operator.get("/plans?state=unfinished"), http.StatusOK, "Open (1)", "Revoke the rights to reviews.partner_feed")

	want(t, operator.post(pageOf(id)+"/dismiss", "why", " "), http.StatusBadRequest, "Say what became")
	want(t, operator.post(pageOf(id)+"/dismiss", "why", "Purged by hand."), http.StatusSeeOther)
	want(t, operator.get("/plans"), http.StatusOK, "Open (0)")
	want(t, operator.get(pageOf(id)), http.StatusOK, "Closed by hand", "Purged by hand.", "OutcomeResidual", "No connector is bound")
}

func TestReasonsAreForReviewersAndTheRequester(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	run, _ := w.stale()
	id, key := w.request(run, "It stands.", "--approvers", "3"), filepath.Join(w.Dir, "approver.pem")
	w.OK(t, "key", "add", "--generate", key, "--name", "risk-team", "--role", "approver")
	signed, proof := filepath.Join(w.Dir, "approval.json"), filepath.Join(w.Dir, "proof.json")
	w.OK(t, "approve", id, "--key", key, "--reason", "Another approval's.", "--out", signed, "--opening", proof+".other")
	w.OK(t, "approve", id, "--key", key, "--reason", "Signed elsewhere.", "--out", signed, "--opening", proof)
	w.Fails(t, 2, "not the proof", "approve", id, "--from", signed, "--opening", proof+".other")
	w.OK(t, "approve", id, "--from", signed, "--opening", proof)
	operator := w.serve()
	want(t, operator.post(pageOf(id)+"/approve", "reason", corpus.Canary), http.StatusSeeOther)
	want(t, operator.get(pageOf(id)), http.StatusOK, "You approved this plan.", "It needs 1 more approval")
	want(t, operator.invite("on-call", "viewer").get(pageOf(id)), http.StatusOK, corpus.Canary, "Signed elsewhere.")
	third := operator.invite("third", "approver").get(pageOf(id))
	want(t, third, http.StatusOK, corpus.Canary, "Approve and apply")
	viewer := operator.invite("someone", "viewer")
	assert.NotContains(t, viewer.get(pageOf(id)).Body, corpus.Canary)
	want(t, viewer.get(regexp.MustCompile(`/plans/\w+/reasons/\w+`).FindString(third.Body)), http.StatusForbidden)
	assert.Contains(t, w.OK(t, "plans", id), "because: "+corpus.Canary)
	for _, path := range rt.Must(filepath.Glob(filepath.Join(w.Dir, "ledger.db*"))) {
		data, _ := os.ReadFile(path) // A lock file can be gone.
		assert.False(t, bytes.Contains(data, []byte(corpus.Canary)), "%s has a reason in clear", path)
	}
	w.server.Kill()
	w.OK(t, "plans", id, "--erase")
	assert.NotContains(t, w.OK(t, "plans", id), corpus.Canary)
}

func TestTheQueueCountsFiltersAndPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	ids, campaign := w.refunds(2, 30)
	operator := w.serve()
	var last string
	for _, id := range ids {
		last = operator.post("/plans", "target", id, "accept", "It stands.").Header.Get("Location")
	}
	w.request(campaign, "All stand.")
	want(t, operator.post(last+"/reject"), http.StatusSeeOther)
	want(t, operator.get("/plans"), http.StatusOK, "Open (32)", "Waiting for me (1)", "All (33)")
	for query, listed := range map[string]int{"": 32, "all=1": 33, "mine=1": 1, "q=REFUND+orders": 2, "q=on-call": 1, "all=1&state=rejected": 1, "kind=Held+call": 0, "cursor=9": 2} {
		found, _ := operator.countAcross("/plans?"+query, `class="lead" href="/plans/\w+`)
		assert.Equal(t, listed, found, query)
	}
	for _, query := range []string{"cursor=0", "state=x", "kind=x"} {
		want(t, operator.get("/plans?"+query), http.StatusBadRequest, "choose again")
	}
}

func TestSignInLinks(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		run, _ := w.stale()
		operator := w.serve()
		pat, page := operator.invite("Pat", "approver"), operator.post("/plans", "target", run, "accept", "It stands.").Header.Get("Location")
		want(t, pat.post("/people", "name", "friend", "role", "admin", "expires", "1h"), http.StatusForbidden)
		for name, saying := range map[string]string{"pat ": "revoke it first", "Operator": "own name", "": "name or email", "a\u202eb": "ordinary characters"} {
			want(t, operator.post("/people", "name", name, "role", "admin", "expires", "1h"), http.StatusBadRequest, saying)
		}
		assert.Contains(t, operator.post("/people", "name", "kept", "role", "root", "expires", "1h").Body, `value="kept"`)
		want(t, pat.post(page+"/approve"), http.StatusSeeOther)
		assert.Contains(t, w.OK(t, "--json", "plans"), `"attested":"link made by operator"`)
		want(t, operator.get("/people"), http.StatusOK, "PatMade by operator", "Signed in just now")
		want(t, operator.post("/people/revoke", "name", "pat"), http.StatusSeeOther)
		want(t, pat.get("/plans"), http.StatusSeeOther)
		want(t, operator.invite("Pat", "viewer").get("/plans"), http.StatusOK)
		want(t, pat.get("/plans"), http.StatusSeeOther)

		link := strings.TrimSpace(w.OK(t, "token", "link", "create", "sam", "--role", "admin"))
		stranger := person{w, ""}
		wanted := person{w, stranger.get(stranger.get(page + "?from=1").Header.Get("Location")).Cookies()}
		opened := wanted.get(link)
		assert.Equal(t, page+"?from=1", opened.Header.Get("Location"))
		sam := person{w, opened.Cookies()}
		assert.Equal(t, "/trust", sam.get("/sign-in?next=/trust").Header.Get("Location"), "a second tab")
		assert.Equal(t, "/plans", stranger.post("/sign-in", "key", " "+w.server.API+link+"\n", "next", "/plans").Header.Get("Location"))
		w.Exec(t, `UPDATE sign_in_links SET expires = 1`)
		want(t, sam.get("/plans"), http.StatusSeeOther)
		want(t, stranger.get(link), http.StatusForbidden, "ask an admin")
	})
}

func TestOIDCAsksUserInfoAndSurvivesTwoTabs(t *testing.T) {
	t.Parallel()
	w, provider := newWorld(t, ""), oidctest.Start(t)
	link := strings.TrimSpace(w.OK(t, "token", "link", "create", "sam"))
	provider.Configure(t, w.Dir, "")
	stranger := w.serve()
	start := w.server.API + "/sign-in/start?next="
	want(t, stranger.get(link), http.StatusForbidden, "do not work here")
	type claims = oidctest.Claims
	admins := []string{"admins"}
	for i, c := range []struct {
		token, info claims
		saying      string
	}{
		{claims{}, claims{"email": "a@example.org", "groups": admins}, "a@example.orgAdmin"},
		{claims{"email": "a@example.org", "groups": []string{"viewers"}}, claims{"email": "b@example.org", "groups": admins}, "a@example.orgViewer"},
		{claims{"email": "a@example.org", "groups": admins}, claims{"sub": "another"}, "a@example.orgAdmin"},
		{claims{}, claims{"sub": "another", "email": "a@example.org", "groups": admins}, "sign-in failed"},
		{claims{"email_verified": true}, claims{"email": "a@example.org", "email_verified": false, "groups": admins}, "not verified"},
	} {
		c.token[oidctest.UserInfo] = c.info
		callback, cookie := provider.Begin(t, start+"/trust", c.token)
		answer := servetest.Do(t, http.MethodGet, callback, nil, "Cookie", cookie)
		if answer.Status == http.StatusSeeOther {
			answer = person{w, answer.Cookies()}.get("/people")
		} else {
			assert.Contains(t, answer.Body, "next=%2ftrust", "trying again forgets the page")
		}
		assert.Contains(t, textOf(answer), c.saying, fmt.Sprint("case ", i))
	}

	// A browser keeps the last cookie of each name.
	jar, callbacks := map[string]string{}, map[string]string{}
	for _, next := range []string{"/plans", "/trust"} {
		callback, cookie := provider.Begin(t, start+next, claims{"email": "a@example.org", "groups": admins})
		name, _, _ := strings.Cut(cookie, "=")
		jar[name], callbacks[next] = cookie, callback
	}
	cookies := strings.Join(slices.Collect(maps.Values(jar)), "; ")
	for next, callback := range callbacks {
		assert.Equal(t, next, servetest.Do(t, http.MethodGet, callback, nil, "Cookie", cookies).Header.Get("Location"))
	}
}

func TestTokensShowTheirScopesMakerAndLastUse(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	operator := w.serve()
	secret := regexp.MustCompile(`cft_\w+`).FindString(operator.post("/tokens", "name", "dashboard", "scope", "read").Body)
	want(t, operator.get("/connections"), http.StatusOK, "dashboardMade just now by operator read Never used")
	call := func(method, path string) int {
		return servetest.Do(t, method, w.server.API+path, nil, "Authorization", "Bearer "+secret).Status
	}
	assert.Equal(t, []int{http.StatusOK, http.StatusForbidden}, []int{call("GET", "/metrics"), call("POST", "/v1/changes")})
	servetest.Eventually(t, "the use is shown", func() bool { return strings.Contains(textOf(operator.get("/connections")), "Used just now") })
	listed := clitest.Lines[map[string]any](t, w.OK(t, "--json", "token", "list"))[0]
	assert.Equal(t, "operator", listed["maker"])
	assert.NotEmpty(t, listed["last_used"])
	assert.NotContains(t, operator.get("/connections").Body+w.server.Logs(), secret)

	refused := operator.post("/tokens", "name", "two words", "scope", "gate")
	want(t, refused, http.StatusBadRequest, "cannot name a token")
	assert.Regexp(t, `(?s)value="two words".*value="gate" checked`, refused.Body)
	want(t, operator.post("/tokens", "name", "none"), http.StatusBadRequest, "at least one scope")
	want(t, operator.post("/tokens", "name", "odd", "scope", "admin"), http.StatusBadRequest, "is not a scope")
	want(t, operator.post("/tokens", "name", "agent", "scope", "traces"), http.StatusOK, "OTEL_EXPORTER_OTLP_HEADERS")
	want(t, operator.post("/tokens/revoke", "name", "other"), http.StatusNotFound)
	want(t, operator.post("/tokens/revoke", "name", "dashboard"), http.StatusSeeOther)
	servetest.Eventually(t, "the token is refused", func() bool { return call("GET", "/metrics") == http.StatusUnauthorized })
}

func TestBeyondLoopbackOnlyPeoplesLinksWork(t *testing.T) {
	t.Parallel()
	l := dbtest.Ledger(t, t.TempDir(), "")
	local, public := rt.Must(signin.New(signin.DefaultSettings(), l, true)), rt.Must(signin.New(signin.DefaultSettings(), l, false))
	who := func(at *signin.Sessions, link string) *signin.Person {
		answer, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, link, nil)
		if at.Admit(answer, request, request.FormValue("key")) != nil {
			return nil
		}
		request.Header.Set("Cookie", servetest.Response{Header: answer.Header()}.Cookies())
		return rt.Must(public.Who(request))
	}
	assert.Nil(t, who(public, local.Link()))
	assert.Nil(t, who(public, "/sign-in?key="))
	assert.Nil(t, who(local, local.Link()), "the operator's session is taken beyond loopback")
	pat := who(public, rt.Must(signin.CreateLink(t.Context(), l, "pat", "approver", "sam", time.Hour)))
	require.NotNil(t, pat)
	assert.Equal(t, []any{"pat", signin.Approver, "link made by sam"}, []any{pat.Name, pat.Role, pat.Via})
}
