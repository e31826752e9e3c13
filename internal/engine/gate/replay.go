package gate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Replay is a past verdict beside the one that a policy gives on the same facts.
type Replay struct {
	Judgement
	Was      Verdict
	WasRules []string
	// Changed is set if any target's verdict or steps would be other ones.
	Changed bool
}

// ErrWithheld means that a verdict's facts have been pruned or withheld.
var ErrWithheld = errors.New("the receipt does not show its facts")

// Replay judges a recorded request again. Facts that its receipt does not hold,
// such as the arguments, are unknown.
func (p *Policy) Replay(r *receipt.Receipt) (*Replay, error) {
	if r.Shown() < r.Header().Size {
		return nil, ErrWithheld
	}
	header := statement.ReadVerdict(r.Header())
	if header.Malformed != nil || !slices.Contains(kinds, header.Request) {
		return nil, fmt.Errorf("%s is not a verdict that this version can replay", r.ID())
	}
	request := &Request{Kind: header.Request, Actor: header.Actor, Operation: header.Operation, Effect: header.Effect}
	vocabulary := Vocabulary(request.Kind)
	var before []outcome
	for _, item := range r.Items() {
		members := statement.ReadEvidence(item)
		if members.Malformed != nil {
			return nil, fmt.Errorf("%s has a malformed item", r.ID())
		}
		facts := readFacts(members.Facts, vocabulary)
		switch item.Type {
		case itemRequest:
			request.Facts = facts
		case itemTarget:
			target := Target{URN: item.URN, Facts: facts}
			if len(item.Columns) > 0 {
				target.Column = item.Columns[0]
			}
			request.Targets = append(request.Targets, target)
			before = append(before, outcome{})
			for _, hit := range members.Hits {
				before[len(before)-1].add(Verdict(hit.Verdict), hit.Steps)
			}
		}
	}
	// A verdict from before the gate saw recalls was judged as if there were none.
	if _, saw := request.Facts["call.effect"]; request.Kind == KindCall && request.Facts != nil && !saw {
		maps.Copy(request.Facts, recallFacts(nil))
	}
	if len(request.Targets) == 0 {
		before = []outcome{{}}
	}
	replay := &Replay{Judgement: Judgement{Request: request, Decision: p.Evaluate(request)}, Was: Verdict(header.Verdict), WasRules: header.Rules}
	after := make([]outcome, len(before))
	for _, hit := range replay.Decision.Hits {
		after[hit.Index].add(hit.Verdict, hit.Steps)
	}
	replay.Changed = !slices.Equal(before, after)
	return replay, nil
}

// readFacts leaves out what this version does not know, which no rule can read.
func readFacts(recorded map[string]jsontext.Value, vocabulary []Fact) Facts {
	facts := Facts{}
	for _, fact := range vocabulary {
		if value, err := fact.read(func(out any) error { return json.Unmarshal(recorded[fact.Name], out) }); err == nil {
			facts[fact.Name] = value
		}
	}
	return facts
}

// An outcome is what hits mean for one target. The zero value allows.
type outcome struct {
	strictness int
	steps      string
}

func (o *outcome) add(verdict Verdict, steps []string) {
	o.strictness = max(o.strictness, slices.Index(verdicts, verdict))
	for _, step := range steps {
		o.steps += step + " "
	}
}
