package plan_test

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

// A script is an executor that notes what it is asked to do.
type script struct {
	mu       sync.Mutex
	executed []string
	// evaluate and execute give errors by subject.
	evaluate, execute map[string]error
}

func (s *script) Describe(_ *plan.File, step plan.Step) ([]string, error) {
	return []string{step.Subject}, nil
}

func (s *script) Evaluate(_ context.Context, _ *plan.File, step plan.Step) error {
	return s.evaluate[step.Subject]
}

func (s *script) Execute(_ context.Context, _ *plan.File, step plan.Step, again bool) (*plan.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.executed = append(s.executed, step.Subject)
	if again {
		s.executed = append(s.executed, "(again)")
	}
	return &plan.Result{Status: "done"}, s.execute[step.Subject]
}

// An office is a ledger whose policy knows the approvers "ops", "risk" and
// "requester", and the issuer "ci".
type office struct {
	*testing.T
	*plan.Service
	home   *clitest.Home
	keys   map[string]crypto.Signer
	script *script
}

func eachOffice(t *testing.T, test func(*office)) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		o := &office{T: t, home: clitest.New(t, database), keys: map[string]crypto.Signer{}, script: new(script)}
		for name, role := range map[string]string{"ops": "approver", "risk": "approver", "requester": "approver", "ci": "issuer"} {
			path := filepath.Join(t.TempDir(), "key.pem")
			o.home.OK(t, "key", "add", "--generate", path, "--name", name, "--role", role)
			key, err := keyfile.ReadSigner(path)
			o.check(err)
			o.keys[name] = key
		}
		o.Service = o.newService()
		test(o)
	})
}

func (o *office) newService() *plan.Service {
	a, err := app.Open(o.home.Dir, "--database="+o.home.Database, "--datahub=none")
	o.check(err)
	o.Cleanup(func() { a.Close() })
	plans, err := a.Plans(o.Context(), nil)
	o.check(err)
	plans.Executors = map[string]plan.Executor{"test": o.script}
	return plans
}

func (o *office) check(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *office) refused(code string, err error) {
	o.Helper()
	if refusal, ok := errors.AsType[*plan.Refusal](err); !ok || refusal.Code != code {
		o.Fatalf("got %v, want the refusal %s", err, code)
	}
}

func steps(subjects ...string) (all []plan.Step) {
	for _, subject := range subjects {
		all = append(all, plan.Step{Action: "do", Subject: subject, Params: []byte("{}")})
	}
	return all
}

func (o *office) propose(approvers int, steps []plan.Step) *plan.Record {
	o.Helper()
	r, err := o.Propose(o.Context(), &plan.File{Plan: plan.Plan{Kind: "test", Requester: "Requester", Approvers: approvers, Steps: steps}}, false)
	o.check(err)
	return r
}

func (o *office) decideAt(r *plan.Record, by string, terms plan.Terms, at time.Time) error {
	terms.Lifetime = time.Hour
	signed, _, err := plan.Decide(&r.Plan, terms, o.keys[by], at)
	if err == nil {
		_, err = o.Admit(o.Context(), r.ID, signed.Bytes())
	}
	return err
}

func (o *office) approve(r *plan.Record, by string, scope ...int) {
	o.Helper()
	o.check(o.decideAt(r, by, plan.Terms{Steps: scope}, time.Now()))
}

func (o *office) apply(r *plan.Record, only ...int) error {
	_, err := o.Apply(o.Context(), r.ID, plan.Options{Steps: only})
	return err
}

func (o *office) executed(want ...string) {
	o.Helper()
	if !slices.Equal(o.script.executed, want) {
		o.Fatalf("executed %v, want %v", o.script.executed, want)
	}
}

func TestEachRefusalHasItsOwnReason(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a", "b"))
		o.refused("no-approval", o.apply(r))
		o.refused("wrong-role", o.decideAt(r, "ci", plan.Terms{}, time.Now()))
		o.refused("self-approval", o.decideAt(r, "requester", plan.Terms{}, time.Now()))

		other := o.propose(1, steps("a", "c"))
		signed, _, err := plan.Decide(&other.Plan, plan.Terms{Lifetime: time.Hour}, o.keys["ops"], time.Now())
		o.check(err)
		_, err = o.Admit(o.Context(), r.ID, signed.Bytes())
		o.refused("plan-changed", err)
		_, err = o.Admit(o.Context(), other.ID, []byte(strings.Replace(string(signed.Bytes()), `"scope":[1,2]`, `"scope":[1]`, 1)))
		o.refused("approval-not-valid", err)

		o.check(o.decideAt(r, "ops", plan.Terms{}, time.Now().Add(-2*time.Hour)))
		o.refused("approval-expired", o.apply(r))
		o.approve(r, "ops", 1)
		o.refused("out-of-scope", o.apply(r, 1, 2))
		o.executed()

		o.check(o.apply(r))
		o.refused("approval-used", o.apply(r))
		o.refused("approval-used", o.decideAt(r, "risk", plan.Terms{Reject: true}, time.Now()))
		o.executed("a")

		o.approve(other, "ops")
		o.check(o.decideAt(other, "risk", plan.Terms{Reject: true}, time.Now()))
		o.refused("rejected", o.apply(other))
		o.refused("rejected", o.decideAt(other, "risk", plan.Terms{}, time.Now()))
		o.executed("a")
	})
}

func TestSameRequestAgainIsANewPlanOnlyOnceClosed(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a"))
		if o.propose(1, steps("a")).ID != r.ID {
			o.Error("an open request was doubled")
		}
		o.approve(r, "ops")
		o.check(o.apply(r))
		again := o.propose(1, steps("a"))
		o.refused("no-approval", o.apply(again))
	})
}

func TestTwoApprovers(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(2, steps("a", "b", "c"))
		o.approve(r, "ops")
		o.approve(r, "ops", 1, 2)
		o.refused("too-few-approvers", o.apply(r))
		o.approve(r, "risk", 2, 3)
		o.check(o.apply(r))
		o.executed("b")

		// The home's own minimum holds whatever a plan asks for.
		lax := o.propose(1, steps("d"))
		o.approve(lax, "ops")
		o.Approvers = 2
		o.refused("too-few-approvers", o.apply(lax))
	})
}

func TestHazardsMustBeApprovedAsSuch(t *testing.T) {
	eachOffice(t, func(o *office) {
		all := steps("safe", "risky")
		all[1].Hazards = []string{"irreversible-effects"}
		r := o.propose(1, all)
		o.refused("hazard-not-approved", o.decideAt(r, "ops", plan.Terms{}, time.Now()))
		o.approve(r, "ops", 1)
		o.refused("out-of-scope", o.apply(r, 2))
		o.check(o.decideAt(r, "ops", plan.Terms{AcceptHazards: true}, time.Now()))
		o.check(o.apply(r))
		o.executed("safe", "risky")
	})
}

func TestChangeSinceApprovalEndsThePlan(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a", "b"))
		o.approve(r, "ops")
		o.script.evaluate = map[string]error{"b": errors.New("no runtime")}
		if err := o.apply(r); err == nil || !strings.Contains(err.Error(), "no runtime") {
			o.Fatalf("got %v", err)
		}
		o.script.evaluate = nil
		_, err := o.Apply(o.Context(), r.ID, plan.Options{DryRun: true})
		o.check(err) // Neither the obstacle nor the dry run has used the approval.

		o.script.evaluate = map[string]error{"b": plan.Refusef("image-changed", "it moved")}
		o.refused("image-changed", o.apply(r))
		o.script.evaluate = nil
		o.refused("image-changed", o.apply(r))
		o.executed()
	})
}

func TestEditedRowsApproveNothing(t *testing.T) {
	eachOffice(t, func(o *office) {
		r, forged := o.propose(1, steps("a")), o.propose(1, steps("b"))
		o.approve(r, "ops")
		db := o.home.SQL(o)
		_, err := db.Exec(`UPDATE plans SET journal = (SELECT journal FROM plans WHERE revision > 0) WHERE revision = 0`)
		o.check(err)
		o.refused("no-approval", o.apply(forged))
		_, err = db.Exec(`UPDATE plan_bodies SET body = (SELECT body FROM plan_bodies JOIN plans USING (id) WHERE revision = 0)
			WHERE id IN (SELECT id FROM plans WHERE revision > 0)`)
		o.check(err)
		o.refused("plan-changed", o.apply(r))
		o.executed()
	})
}

func TestRevokedApproverStopsCounting(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a"))
		o.approve(r, "ops")
		o.home.OK(o, "key", "revoke", "ops")
		o.Service = o.newService()
		o.refused("no-approval", o.apply(r))
	})
}

func TestRunResumesAndSkipsWhatLostItsPrerequisite(t *testing.T) {
	eachOffice(t, func(o *office) {
		all := steps("a", "b", "c", "d")
		all[2].Needs, all[3].Needs = []int{2}, []int{1}
		r := o.propose(1, all)
		o.approve(r, "ops")
		o.script.execute = map[string]error{"b": errors.New("the disk is full")}
		if err := o.apply(r); err == nil || !strings.Contains(err.Error(), "step 2") {
			o.Fatalf("got %v", err)
		}
		o.script.execute = map[string]error{"b": plan.Refusef("replay-failed", "no")}
		o.check(o.apply(r))
		o.executed("a", "b", "b", "(again)", "d")
		progress, err := o.Progress(o.Context(), r)
		o.check(err)
		var got []string
		for _, p := range progress {
			got = append(got, fmt.Sprintf("%s%s", p.Outcome.Header().Status, p.Outcome.Header().Extra["cause"]))
		}
		if want := []string{"done", `failed"replay-failed"`, `skipped"prerequisite-failed"`, "done"}; !slices.Equal(got, want) {
			o.Errorf("got %v", got)
		}
	})
}

func TestWorkersRunEachStepOnce(t *testing.T) {
	eachOffice(t, func(o *office) {
		r := o.propose(1, steps("a", "b", "c"))
		o.approve(r, "ops")
		var workers sync.WaitGroup
		for _, plans := range []*plan.Service{o.Service, o.newService(), o.newService()} {
			workers.Go(func() {
				if _, err := plans.Apply(context.Background(), r.ID, plan.Options{}); err != nil && !strings.Contains(err.Error(), "approval-used") {
					o.Error(err)
				}
			})
		}
		workers.Wait()
		o.executed("a", "b", "c")
		if outcomes := o.home.IDs(o, "list", "--kind", "outcome"); len(outcomes) != 3 {
			o.Errorf("got %d outcomes", len(outcomes))
		}
	})
}

func sampleFile() (*plan.File, []byte) {
	f := &plan.File{Plan: plan.Plan{Version: 1, Kind: "test", Requester: "r", Approvers: 1, Serial: 1, Steps: steps("a")}}
	return f, plan.Canonical(f)
}

func TestPlanFiles(t *testing.T) {
	f, data := sampleFile()
	parsed, err := plan.ParseFile([]byte("\ufeff" + strings.ReplaceAll(string(data), ",", ",\r\n  ")))
	if err != nil || parsed.Plan.ID() != f.Plan.ID() {
		t.Errorf("a plan saved on Windows: %v", err)
	}
	for _, edit := range [][2]string{
		{`"kind"`, `"hidden":1,"kind"`}, {`"kind"`, `"kind":"x","kind"`}, {`"kind"`, `"Kind"`}, {`"approvers":1`, `"approvers":0`},
		{`"dbom_plan":1`, `"dbom_plan":2`}, {`"action"`, `"needs":[1],"action"`}, {`"params":{}`, `"params":{"n":1.5}`},
	} {
		if _, err := plan.ParseFile([]byte(strings.Replace(string(data), edit[0], edit[1], 1))); err == nil {
			t.Errorf("accepted %s", edit[1])
		}
	}
}

func FuzzParseFile(f *testing.F) {
	_, data := sampleFile()
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := plan.ParseFile(data); err == nil {
			if again, err := plan.ParseFile(plan.Canonical(file)); err != nil || again.Plan.ID() != file.Plan.ID() {
				t.Errorf("the digest does not survive storage: %v", err)
			}
			_, _ = app.DescribeStep(file, file.Plan.Steps[0]) // It may refuse, but must not panic.
		}
	})
}
