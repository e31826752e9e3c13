package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/oidctest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func (w *world) expectState(id, state string) {
	w.t.Helper()
	if got := w.state(id); got != state {
		w.t.Fatalf("the plan is %s, want %s", got, state)
	}
}

func TestApproversArePeople(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w, provider := newWorld(t, database), oidctest.Start(t)
		provider.Configure(t, w.Dir, "approvers: 2\n")
		run, _ := w.stale()
		successor := w.Add(t, afterNoon(w.run("pricing", datahubtest.Orders)))[0]
		w.serve()
		as := func(email, group string) person { return person{w, provider.SignIn(t, w.server.API, email, group)} }
		requester, first, viewer := as("asker@example.org", "admins"), as("first@example.org", "approvers"), as("viewer@example.org", "viewers")

		page := requester.post("/plans", "target", run, "link", successor[12:20]).Header.Get("Location")
		id := "plan:sha256:" + strings.TrimPrefix(page, "/plans/")
		want(t, requester.get(page), http.StatusOK, "Requested by asker@example.org", "needs 2 approvers", "someone else must approve")
		want(t, as("ASKER@example.org", "approvers").post(page+"/approve"), http.StatusConflict, "You requested this plan, so someone else must approve it.")
		want(t, viewer.post(page+"/approve"), http.StatusForbidden)
		if strings.Count(viewer.get(page).Body+viewer.get(pageOf(run)).Body, `method="post"`) != 2 {
			t.Error("a viewer is offered more than to sign out")
		}
		want(t, first.post(page[:20]+"/approve"), http.StatusBadRequest)
		want(t, first.post(page+"/approve", "steps", "2"), http.StatusBadRequest, "numbered 1 to 1")
		want(t, first.post(page+"/approve"), http.StatusSeeOther)
		want(t, as("First@example.org", "admins").post(page+"/approve"), http.StatusSeeOther)
		w.expectState(id, "pending")
		want(t, first.post(page+"/apply"), http.StatusConflict, "needs 2 approvers and has 1")
		want(t, as("second@example.org", "approvers").post(page+"/approve"), http.StatusSeeOther)
		w.expectState(id, "approved")
		first.apply(id)
		want(t, viewer.get(pageOf(run)), http.StatusOK, "superseded by "+successor[12:24])

		approval := w.IDs(t, "list", "--kind", "approval")[0]
		policy, bundle := w.Out(t, "trust", "export"), w.Out(t, "export")
		for saying, args := range map[string][]string{
			"second@example.org (attested by the server)":                                       {"plans", id},
			"attested by the server for ":                                                       {"show", approval},
			`attested by the server for "`:                                                      {"verify", "--trust", policy, w.write("approval.dbom.json", w.OK(t, "--json", "show", approval))},
			`"attested":{"approver":"first@example.org","sign_in":"` + provider.Issuer() + `"}`: {"verify", "--json", "--complete", "--trust", policy, bundle},
		} {
			if output := w.OK(t, args...); !strings.Contains(output, saying) {
				t.Errorf("want %q from %s:\n%s", saying, args[0], output)
			}
		}
	})
}

func TestAKeyCannotPoseAsPeople(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	run, _ := w.stale()
	id, key := w.request(run, "It stands.", "--approvers", "2"), filepath.Join(w.Dir, "approver.pem")
	w.OK(t, "key", "add", "--generate", key, "--name", "risk-team", "--role", "approver")
	file := rt.Must(plan.ParseFile(rt.Must(os.ReadFile(w.Out(t, "plans", id)))))
	sign := func(key, name, attested string) string {
		decision, _, err := plan.Decide(&file.Plan, plan.Terms{Lifetime: time.Hour, Approver: name, Attested: attested}, rt.Must(keyfile.ReadSigner(key)), time.Now())
		return w.write("decision.json", string(rt.Must(decision, err).Bytes()))
	}
	console := filepath.Join(w.Dir, "keys", keyfile.Console)
	w.Fails(t, 1, "wrong-role", "approve", id, "--from", sign(key, "someone", "link"))
	w.Fails(t, 1, "wrong-role", "approve", id, "--from", sign(filepath.Join(w.Dir, "keys", keyfile.Issuer), "someone", "link"))
	w.Fails(t, 1, "wrong-role", "approve", id, "--key", console)
	w.Fails(t, 1, "approval-not-valid", "approve", id, "--from", sign(console, " ", "link"))
	w.OK(t, "approve", id, "--from", sign(key, "someone", ""))
	w.OK(t, "approve", id, "--from", sign(key, "someone else", ""))
	w.expectState(id, "pending")
}

func TestTheLinkIsOnePerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	run, campaign := w.stale()
	operator := w.serve()
	own := operator.post("/plans", "target", campaign, "accept", "It stands.").Header.Get("Location")
	want(t, operator.post(own+"/approve"), http.StatusConflict, "You requested this plan, so someone else must approve it.")
	want(t, operator.post(own+"/reject"), http.StatusSeeOther)
	want(t, operator.get(own), http.StatusOK, "Rejected by operator")

	id := w.request(run, "It stands.", "--approvers", "2")
	again := person{w, servetest.Do(t, http.MethodGet, w.server.Link, nil).Cookies()}
	want(t, again.post(pageOf(id)+"/approve", "reason", "Checked against\r\nthe source."), http.StatusSeeOther)
	want(t, operator.post(pageOf(id)+"/approve"), http.StatusSeeOther)
	w.expectState(id, "pending")

	link := regexp.MustCompile(`/plans/\w+/reasons/(\w+)`).FindStringSubmatch(operator.get(pageOf(id)).Body)
	if link == nil {
		t.Fatal("the proof of the reason is not offered")
	}
	opening := w.write("opening.json", operator.get(link[0]).Body)
	if report := w.OK(t, "verify", "--opening", opening, w.write("decision.dbom.json", w.OK(t, "--json", "show", link[1]))); !strings.Contains(report, "the source.") {
		t.Errorf("the proof does not open the reason:\n%s", report)
	}
}

func TestApprovingCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for saying, turnOff := range map[string]func(*world){
		"turned off": func(w *world) { w.write("config.yaml", "console:\n  approvals: false\n") },
		"has no key": func(w *world) { rt.Must(0, os.Remove(filepath.Join(w.Dir, "keys", keyfile.Console))) },
		"active attester": func(w *world) {
			// The key is retired as the manual says, and then its file comes back.
			path := filepath.Join(w.Dir, "keys", keyfile.Console)
			rt.Must(0, os.Rename(path, path+".old"))
			w.OK(t, "key", "rotate", "console", "--grace", "0")
			rt.Must(0, os.Rename(path+".old", path))
		},
	} {
		w := newWorld(t, "")
		run, _ := w.stale()
		id := w.request(run, "It stands.")
		turnOff(w)
		operator := w.serve()
		want(t, operator.get(pageOf(id)), http.StatusOK, saying, "counterfoil approve")
		want(t, operator.post(pageOf(id)+"/approve"), http.StatusForbidden, saying)
		want(t, operator.post(pageOf(id)+"/reject"), http.StatusForbidden, saying)
		w.expectState(id, "pending")
	}
}

func TestEveryClaimThatNamesAPersonIsCompared(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w, provider := newWorld(t, database), oidctest.Start(t)
		provider.Configure(t, w.Dir, "")
		run, _ := w.stale()
		key := filepath.Join(w.Dir, "approver.pem")
		w.OK(t, "key", "add", "--generate", key, "--name", "plee", "--role", "approver")
		w.serve()
		as := func(email string) person {
			claims := oidctest.Claims{"sub": "u-17", "email": email, "preferred_username": "plee", "groups": []string{"approvers"}}
			callback, cookie := provider.Begin(t, w.server.API+"/sign-in/start", claims)
			return person{w, servetest.Do(t, http.MethodGet, callback, nil, "Cookie", cookie).Cookies()}
		}
		pat := as("pat@acme.test")
		for _, requester := range []string{"pat", "PLee", "u-17"} {
			page := pageOf(w.request(run, "It stands.", "--requester", requester))
			want(t, pat.get(page), http.StatusOK, "someone else must approve")
			want(t, pat.post(page+"/approve"), http.StatusConflict, "You requested this plan, so someone else must approve it.")
		}
		own := pat.post("/plans", "target", run, "accept", "It stands.").Header.Get("Location")
		w.Fails(t, 1, "self-approval", "approve", strings.TrimPrefix(own, "/plans/"), "--key", key)

		id := w.request(run, "It stands.", "--approvers", "2")
		want(t, pat.post(pageOf(id)+"/approve"), http.StatusSeeOther)
		w.OK(t, "approve", id, "--key", key)
		want(t, as("p.lee@new.test").post(pageOf(id)+"/approve"), http.StatusSeeOther)
		w.expectState(id, "pending")
		if bundle := string(rt.Must(os.ReadFile(w.Out(t, "export")))); !strings.Contains(bundle, `"authenticated":"u-17"`) {
			t.Error("no approval says who signed in")
		}
	})
}

func TestAFinishedPlanKeepsItsNamesWhenTheConsolesKeyIsRotated(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	run, _ := w.stale()
	id, operator := w.request(run, "It stands."), w.serve()
	want(t, operator.post(pageOf(id)+"/approve"), http.StatusSeeOther)
	operator.apply(id)
	w.OK(t, "key", "rotate", "console", "--grace", "0s")
	if shown := w.OK(t, "plans", id); !strings.Contains(shown, "approved by operator") {
		t.Error(shown)
	}
}
