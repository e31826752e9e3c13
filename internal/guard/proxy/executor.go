package proxy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

// Kind is that of the plans for held calls, and the action of their one step.
const Kind = "call"

// callTimeout bounds the start of a server, and then the call.
const callTimeout = 2 * time.Minute

// Holds keeps held calls, and is the executor of their plans.
type Holds struct {
	hold.Store
	// Gate is asked for only when a plan is to run.
	Gate   func() (*gate.Gate, error)
	Dialer *wire.Dialer
	// DataHub is the URL that a server's command is given, if any.
	DataHub string
	// Keep is how long arguments, and then replies, are kept.
	Keep time.Duration
}

// callParams hold no content, since they go into receipts.
type callParams struct {
	Tool string `json:"tool"`
	// Arguments and Server are commitments.
	Arguments string `json:"arguments"`
	Server    string `json:"server"`
	// Protocol is set for a call of the stateless era.
	Protocol string  `json:"protocol,omitempty"`
	ReadOnly bool    `json:"read_only,omitzero"`
	Grounds  grounds `json:"grounds"`
	// Nonce keeps an old approval from serving the same call when it is held anew.
	Nonce string `json:"nonce"`
}

var errUnknownStep = errors.New("this Counterfoil cannot read the step; if it came from a newer one, upgrade")

func paramsOf(step plan.Step) (params callParams, err error) {
	if step.Action != Kind || json.Unmarshal(step.Params, &params, json.RejectUnknownMembers(true)) != nil {
		err = errUnknownStep
	}
	return params, err
}

// A binding is where a call goes.
type binding struct {
	Address wire.Address `json:"address"`
	DataHub string       `json:"datahub,omitempty"`
}

// grounds are why a call was held. An approval is for these and no others.
type grounds struct {
	Policy string   `json:"policy"`
	Hits   []ground `json:"hits"`
	Gaps   []string `json:"gaps,omitempty"`
	// Recalls are those that hold the call.
	Recalls []impact.Concern `json:"recalls,omitempty"`
}

type ground struct {
	Rule    string       `json:"rule"`
	Verdict gate.Verdict `json:"verdict"`
	Target  string       `json:"target,omitempty"`
}

func groundsOf(j *gate.Judgement) grounds {
	d := j.Decision
	g := grounds{Policy: d.Policy, Gaps: d.Gaps, Recalls: j.Request.Quarantining()}
	for _, hit := range d.Hits {
		// A warning holds no call, and can come and go as a run's spans arrive, so an approval does not depend on it.
		if hit.Verdict != gate.Warn {
			g.Hits = append(g.Hits, ground{hit.Rule, hit.Verdict, hit.Target})
		}
	}
	return g
}

// cover reports whether an approval on these grounds is one on the others too.
func (g grounds) cover(other grounds) bool {
	return g.Policy == other.Policy && slices.Equal(g.Hits, other.Hits) && slices.Equal(g.Gaps, other.Gaps) && gate.AmongCampaigns(other.Recalls, g.Recalls)
}

// A heldCall is a step with the texts that it commits to.
type heldCall struct {
	callParams
	arguments jsontext.Value
	server    binding
}

func openStep(f *plan.File, step plan.Step) (c heldCall, err error) {
	if c.callParams, err = paramsOf(step); err != nil {
		return c, err
	}
	arguments, _, err := f.Text(c.Arguments)
	if err != nil {
		return c, err
	}
	c.arguments = jsontext.Value(arguments)
	err = f.Decode(c.Server, &c.server, errUnknownStep)
	return c, err
}

// Describe implements [plan.Executor].
func (*Holds) Describe(f *plan.File, step plan.Step) ([]string, error) {
	c, err := openStep(f, step)
	if err != nil && (c.Tool == "" || len(f.Held) > 0) {
		return nil, err
	}
	lines := []string{fmt.Sprintf("Call the tool %s once, for %s", c.Tool, f.Plan.Requester)}
	address := c.server.Address
	if err != nil {
		lines = append(lines, "Its arguments are no longer kept, so it cannot run any more")
	} else {
		lines = append(lines, "with "+string(c.arguments))
		if address.URL != "" {
			lines = append(lines, "on the server at "+address.URL)
		} else {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("on the server %s, run in %s %s", wire.Marshal(address.Command), address.Dir, strings.Join(address.Env, " "))))
		}
	}
	for _, hit := range c.Grounds.Hits {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s [%s] %s", hit.Verdict, hit.Rule, hit.Target)))
	}
	for _, recall := range c.Grounds.Recalls {
		lines = append(lines, recall.Lines()...)
	}
	if len(c.Grounds.Gaps) > 0 {
		lines = append(lines, "judged with missing evidence: "+strings.Join(c.Grounds.Gaps, ", "))
	}
	return lines, nil
}

var errExpired = plan.Refusef("arguments-expired", "the call's arguments have expired, or a later call has replaced it, so the agent must ask again")

func (h *Holds) open(ctx context.Context, f *plan.File, step plan.Step) (row *hold.Call, held *hold.Secrets, c heldCall, err error) {
	if row, held, err = h.Load(ctx, f.Plan.ID()); err != nil {
		return nil, nil, c, err
	} else if row == nil {
		return nil, nil, c, errExpired
	}
	c, err = openStep(&plan.File{Held: held.Texts}, step)
	return row, held, c, err
}

func (h *Holds) judge(ctx context.Context, f *plan.File, c heldCall, bases []gate.Basis) (*gate.Judgement, error) {
	g, err := h.Gate()
	if err != nil {
		return nil, err
	}
	bases = append([]gate.Basis{{At: time.Now()}}, bases...)
	return g.JudgeCall(ctx, gate.Call{Actor: f.Plan.Requester, Tool: c.Tool, Arguments: c.arguments, ReadOnly: c.ReadOnly, Bases: bases})
}

// Evaluate implements [plan.Executor].
func (h *Holds) Evaluate(ctx context.Context, f *plan.File, step plan.Step) error {
	row, held, c, err := h.open(ctx, f, step)
	if err != nil || row.State != hold.Waiting {
		// A call that was sent may itself have changed the facts.
		return err
	}
	if c.server.DataHub != h.DataHub {
		return fmt.Errorf("the call was held for another DataHub; apply it with --datahub %s", cmp.Or(c.server.DataHub, "none"))
	}
	j, err := h.judge(ctx, f, c, held.Bases)
	switch {
	case err != nil || j.Decision.Verdict == gate.Review && c.Grounds.cover(groundsOf(j)):
		return err
	case j.Trouble != nil:
		return fmt.Errorf("the call cannot be judged again, and was not made: %w", j.Trouble)
	case j.Decision.Policy != c.Grounds.Policy:
		return plan.Refusef("plan-changed", "the rules have changed since the call was held")
	}
	return plan.Refusef("plan-changed", "the verdict is now %s, by the rules [%s]", j.Decision.Verdict, strings.Join(j.Decision.Rules, ", "))
}

// Execute implements [plan.Executor]. The call is marked as sent before it is, and
// only whoever made that mark sends it.
func (h *Holds) Execute(ctx context.Context, f *plan.File, step plan.Step, _ bool) (*plan.Result, error) {
	row, held, c, err := h.open(ctx, f, step)
	if err != nil {
		return nil, err
	}
	if row.State == hold.Waiting {
		if err := h.send(ctx, row, held, c); err != nil {
			return nil, err
		}
	}
	result := &plan.Result{Status: dbom.StatusOK, Refusal: failureOf(held.Reply)}
	item := dbom.Item{Type: dbom.TypeTool, Name: c.Tool}
	if held.Reply != nil {
		digest := sha256.Sum256(held.Reply)
		item.Output = dbom.Commit(h.Key.Nonce([16]byte{}, [8]byte{}, digest, dbom.LabelOutput), digest, dbom.EncodingText)
		result.Items = []dbom.Item{item}
	}
	if result.Refusal != nil {
		result.Status = plan.Failed
	} else if h.DataHub != "" {
		var touched []string
		for _, hit := range c.Grounds.Hits {
			touched = append(touched, hit.Target)
		}
		slices.Sort(touched)
		touched = slices.Compact(touched)
		result.Pending = func(string) []jobs.Job { return agentJobs(f.Plan.Requester, touched) }
	}
	return result, nil
}
