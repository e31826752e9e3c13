package action

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
)

// Kind is that of the plans for the calls that agents make themselves.
const Kind = "action"

const stepAction = "call"

// params hold no content, since they go into receipts.
type params struct {
	Tool    string `json:"tool"`
	Agent   string `json:"agent,omitempty"`
	Effect  string `json:"effect,omitempty"`
	TraceID string `json:"trace_id,omitempty"`
	SpanID  string `json:"span_id,omitempty"`
	// CallID is a keyed digest, as in the run's receipt.
	CallID string `json:"call_id,omitempty"`
	// Arguments and Messages are commitments.
	Arguments string `json:"arguments"`
	Messages  string `json:"messages"`
	// Rules and Recalls are why the call is held. An approval is for these and no others.
	Policy  string           `json:"policy"`
	Rules   []string         `json:"rules"`
	Recalls []impact.Concern `json:"recalls,omitempty"`
	// Nonce keeps an old approval from serving the same call when it is held anew.
	Nonce string `json:"nonce"`
}

func paramsOf(step plan.Step) (p params, err error) {
	if step.Action != stepAction || json.Unmarshal(step.Params, &p, json.RejectUnknownMembers(true)) != nil {
		return p, errors.New("this Counterfoil cannot read the step; if it came from a newer one, upgrade")
	}
	for _, recall := range p.Recalls {
		if len(recall.Chain) != len(recall.Links) {
			return p, errors.New("the step's chain of runs is malformed")
		}
	}
	return p, nil
}

// ErrAgentApplies is what anyone but the agent gets for applying a plan. It uses nothing up.
var ErrAgentApplies = errors.New("there is nothing to apply: the agent makes the call itself when it next asks")

// An Executor shows held calls to reviewers. Only [Service.Ask] runs their plans.
type Executor struct{ hold.Store }

// Describe implements [plan.Executor]. With no held text it shows no content.
func (Executor) Describe(f *plan.File, step plan.Step) ([]string, error) {
	p, err := paramsOf(step)
	if err != nil {
		return nil, err
	}
	who := f.Plan.Requester
	if p.Agent != "" && p.Agent != who {
		who = fmt.Sprintf("the agent %s, which asks as %s,", p.Agent, who)
	}
	lines := []string{fmt.Sprintf("Let %s call %s once", who, p.Tool)}
	if p.Effect == "irreversible" {
		lines[0] += "; that cannot be undone"
	}
	content, err := p.content(f)
	if err != nil {
		return nil, err
	}
	lines = append(lines, content...)
	for _, recall := range p.Recalls {
		lines = append(lines, recall.Lines()...)
	}
	if p.TraceID != "" {
		lines = append(lines, "asked in the trace "+p.TraceID)
	}
	return lines, nil
}

func (p params) content(f *plan.File) ([]string, error) {
	if len(f.Held) == 0 {
		return []string{"with arguments that are concealed or no longer kept", "held by the rules " + strings.Join(p.Rules, ", ")}, nil
	}
	arguments, _, err := f.Text(p.Arguments)
	if err != nil {
		return nil, err
	}
	messages, _, err := f.Text(p.Messages)
	return append([]string{"with " + arguments}, strings.Split(messages, "\n")...), err
}

// Evaluate implements [plan.Executor].
func (Executor) Evaluate(context.Context, *plan.File, plan.Step) error { return ErrAgentApplies }

// Execute implements [plan.Executor].
func (Executor) Execute(context.Context, *plan.File, plan.Step, bool) (*plan.Result, error) {
	return nil, ErrAgentApplies
}
