package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

func plansCommand(e *env) *cobra.Command {
	var out string
	var limit int
	var erase bool
	cmd := &cobra.Command{
		Use:   "plans [PLAN]",
		Short: "List plans, or show exactly what one will do",
		Long: `Lists plans, the newest first. Given a plan's id, or a file that --out wrote, it
shows every step.

--erase removes what the ledger keeps encrypted beside a plan: its SQL, reason, replay
variables or rights event, and its reviewers' reasons. Its receipts stay, and if it
has not run, it never can.`,
		Args: takes(0, 1, "the id or file of at most one plan"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			if len(args) == 0 {
				if out != "" || erase {
					return errors.New("--out and --erase need the id of a plan")
				}
				return listPlans(ctx, e, limit)
			}
			if erase {
				return e.refused(erasePlan(ctx, e, args[0]))
			}
			if file, err := readPlanFile(args[0]); err != nil {
				return err
			} else if file != nil {
				return e.printPlan(&plan.Record{File: file}, nil)
			}
			service, r, err := findPlan(ctx, e, args[0])
			if err != nil {
				return err
			}
			if out != "" {
				if err := atomicfile.Write(out, append(indented(plan.Canonical(r.File)), '\n'), 0o600); err != nil {
					return err
				}
				e.notef("Wrote the plan. On any machine: counterfoil approve %s --key KEY --out approval.json", out)
				return nil
			}
			return e.printProgress(ctx, service, r)
		}),
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "write the plan to a `file`, for an approver on another machine")
	cmd.Flags().IntVarP(&limit, "limit", "n", defaultPage, "the most plans to list")
	cmd.Flags().BoolVar(&erase, "erase", false, "erase the text that the ledger keeps for the plan")
	cmd.MarkFlagsMutuallyExclusive("out", "erase")
	return cmd
}

func erasePlan(ctx context.Context, e *env, id string) error {
	service, r, err := findPlan(ctx, e, id)
	if err != nil {
		return err
	}
	if err := service.Erase(ctx, r.ID); err != nil {
		return err
	}
	e.notef("Erased the text of %s. Backups and files that --out wrote still have it.", shortID(r.ID))
	return nil
}

type planJSON struct {
	Plan          string         `json:"plan"`
	Kind          string         `json:"kind"`
	State         string         `json:"state,omitempty"`
	Requester     string         `json:"requester"`
	Authenticated string         `json:"authenticated,omitempty"`
	Approvers     int            `json:"approvers"`
	Created       time.Time      `json:"created,omitzero"`
	Obstacle      *plan.Refusal  `json:"obstacle,omitempty"`
	Decisions     []decisionJSON `json:"decisions,omitempty"`
	Steps         []stepJSON     `json:"steps"`
}

type decisionJSON struct {
	ID       string    `json:"id"`
	By       string    `json:"by"`
	Decision string    `json:"decision"`
	Scope    []int     `json:"scope"`
	Expires  time.Time `json:"expires"`
	Attested string    `json:"attested,omitempty"`
	Reason   string    `json:"reason,omitempty"`
}

type stepJSON struct {
	Step      int      `json:"step"`
	Action    string   `json:"action"`
	Subject   string   `json:"subject"`
	Hazards   []string `json:"hazards,omitempty"`
	Does      []string `json:"does,omitempty"`
	Status    string   `json:"status,omitempty"`
	Outcome   string   `json:"outcome,omitempty"`
	Successor string   `json:"successor,omitempty"`
	Answer    string   `json:"answer,omitempty"`
	Cause     string   `json:"cause,omitempty"`
}

func newStepJSON(p *plan.Plan, progress plan.Progress) stepJSON {
	step := p.Steps[progress.Number-1]
	s := stepJSON{Step: progress.Number, Action: step.Action, Subject: step.Subject, Hazards: step.Hazards, Status: progress.Status}
	if outcome := progress.Outcome; outcome != nil {
		stated := statement.ReadOutcome(outcome.Header())
		s.Outcome = outcome.ID()
		s.Successor, s.Answer, s.Cause = stated.Successor, stated.Answer, stated.Cause
	}
	return s
}

// result says how a step ended.
func (s *stepJSON) result() string {
	parts := []string{s.Status}
	for _, part := range [][2]string{{"", s.Cause}, {"successor ", shortID(s.Successor)}, {"answer ", s.Answer}, {"outcome ", shortID(s.Outcome)}} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	return safe(sentence(parts...))
}

func newPlanJSON(r *plan.Record, progress []plan.Progress) (*planJSON, error) {
	p := &planJSON{
		Plan: r.Plan.ID(), Kind: r.Plan.Kind, State: r.State, Requester: r.Plan.Requester, Approvers: r.Plan.Approvers,
		Authenticated: r.Plan.Authenticated, Created: r.Created, Obstacle: r.Obstacle,
	}
	for _, d := range r.Decisions {
		p.Decisions = append(p.Decisions, decisionJSON{ID: d.ID, By: d.By, Decision: d.Decision, Scope: d.Scope, Expires: d.Expires, Attested: d.Attested})
	}
	for i := range r.Plan.Steps {
		state := plan.Progress{Number: i + 1}
		if progress != nil {
			state = progress[i]
		}
		step := newStepJSON(&r.Plan, state)
		var err error
		step.Does, err = app.DescribeStep(r.File, r.Plan.Steps[i])
		// A plan with no state is about to be signed, and must be shown whole.
		if errors.Is(err, plan.ErrNoText) && len(r.Held) == 0 && r.State != "" {
			step.Does = []string{step.Action + " " + step.Subject, "its text has been erased, or is not in this ledger"}
		} else if err != nil {
			return nil, fmt.Errorf("step %d: %w", i+1, err)
		}
		p.Steps = append(p.Steps, step)
	}
	return p, nil
}

func (e *env) printPlan(r *plan.Record, progress []plan.Progress) error {
	p, err := newPlanJSON(r, progress)
	if err != nil {
		return err
	}
	return e.printPlanJSON(p)
}

func (e *env) printPlanJSON(p *planJSON) error {
	if e.json {
		return e.printJSON(p)
	}
	e.printf("%s", p.text())
	return nil
}

func (e *env) printProgress(ctx context.Context, service *plan.Service, r *plan.Record) error {
	progress, err := service.Progress(ctx, r)
	if err != nil {
		return err
	}
	p, err := newPlanJSON(r, progress)
	if err != nil {
		return err
	}
	notes, err := service.Notes(ctx, r)
	if err != nil {
		return err
	}
	for i, d := range p.Decisions {
		p.Decisions[i].Reason = notes[d.ID].Text
	}
	return e.printPlanJSON(p)
}

func (p *planJSON) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n%s\n", p.Plan, safe(sentence(p.Kind+" requested by "+p.Requester, "needs "+count(p.Approvers, "approver"), p.State)))
	for _, step := range p.Steps {
		for i, line := range step.Does {
			if i == 0 {
				fmt.Fprintf(&b, "%3d. %s\n", step.Step, safe(line))
			} else {
				fmt.Fprintf(&b, "     %s\n", safe(line))
			}
		}
		if len(step.Hazards) > 0 {
			fmt.Fprintf(&b, "     RISKS %s\n", safe(strings.Join(step.Hazards, " and ")))
		}
		if step.Status != "" {
			fmt.Fprintf(&b, "     => %s\n", step.result())
		}
	}
	for _, d := range p.Decisions {
		if d.Attested != "" {
			d.By += " (attested by the server)"
		}
		if d.Decision == statement.Reject {
			fmt.Fprintf(&b, "rejected by %s, in %s\n", safe(d.By), shortID(d.ID))
		} else {
			fmt.Fprintf(&b, "approved by %s for %d of %s until %s, in %s\n", safe(d.By), len(d.Scope), count(len(p.Steps), "step"), formatTime(d.Expires), shortID(d.ID))
		}
		if d.Reason != "" {
			fmt.Fprintf(&b, "  because: %s\n", safe(d.Reason))
		}
	}
	if p.State == plan.Superseded {
		fmt.Fprintf(&b, "%s\n", safe(p.Obstacle.Error()))
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func listPlans(ctx context.Context, e *env, limit int) error {
	service, err := e.app.Plans(ctx, nil)
	if err != nil {
		return err
	}
	records, err := service.List(ctx, "", max(limit, 1))
	if err != nil {
		return err
	}
	if len(records) == 0 {
		e.notef("There are no plans. counterfoil recover makes one for a decision that is in quarantine.")
		return nil
	}
	table := tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)
	if !e.json {
		fmt.Fprintln(table, "PLAN\tCREATED\tSTATE\tREQUESTER\tDOES")
	}
	for _, r := range records {
		if e.json {
			if err := e.printProgress(ctx, service, r); err != nil {
				return err
			}
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s, %s\n", shortID(r.ID), formatTime(r.Created), r.State, safe(r.Plan.Requester),
			safe(r.Plan.Steps[0].Action), count(len(r.Plan.Steps), "step"))
	}
	return table.Flush()
}

// refused turns a refusal into the answer "no", and passes other errors on.
func (e *env) refused(err error) error {
	refusal, ok := errors.AsType[*plan.Refusal](err)
	if !ok {
		return err
	}
	if e.json {
		return errors.Join(e.printJSON(map[string]string{"refused": refusal.Code, "detail": refusal.Detail}), answerNo)
	}
	e.notef("Refused: %s", safe(refusal.Error()))
	return answerNo
}
