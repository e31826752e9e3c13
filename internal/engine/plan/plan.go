// Package plan is the one way in which anything gets approved. A [Plan] is a list
// of typed steps with a digest, an approval is a receipt that binds that digest,
// and a [Service] runs the steps that were approved, once, with a signed outcome
// for each. What the steps do is up to an [Executor].
package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

const (
	version  = 1
	idPrefix = "plan:sha256:"
)

// MaxApprovers is the most people that a plan can ask for.
const MaxApprovers = 16

// A Plan is everything that an approver agrees to. It holds no time and no free
// text, so the same request gives the same digest.
type Plan struct {
	Version int `json:"dbom_plan"`
	// Kind chooses the executor.
	Kind      string `json:"kind"`
	Requester string `json:"requester"`
	// Authenticated is who was shown to be asking, where Requester is a claim or another
	// name for them.
	Authenticated string `json:"authenticated,omitempty"`
	// Approvers is how many different people must approve.
	Approvers int `json:"approvers"`
	// Justify means that an approval counts only if it gives a reason.
	Justify bool `json:"justify,omitzero"`
	// Serial tells a request from the same one made before, so that no approval
	// serves for both.
	Serial int    `json:"serial"`
	Steps  []Step `json:"steps"`

	// id is set for a cached plan, which no one changes.
	id string
}

// A Step is known to users by its number, from 1.
type Step struct {
	Action string `json:"action"`
	// Subject is the receipt or asset that it acts on.
	Subject string `json:"subject"`
	// Hazards are what an approver must accept by name.
	Hazards []string `json:"hazards,omitempty"`
	// Needs are the numbers of earlier steps that must have succeeded.
	Needs  []int          `json:"needs,omitempty"`
	Params jsontext.Value `json:"params"`
}

// A File is a plan with the text that it commits to. It is what an approver on
// another machine is given.
type File struct {
	Plan Plan `json:"plan"`
	// Held is by commitment, in hex.
	Held map[string]Held `json:"held"`
}

// Held is text that belongs to a plan and must stay out of receipts.
type Held struct {
	Nonce string `json:"nonce"`
	Value string `json:"value"`
}

func (h Held) commitment() (dbom.Commitment, bool) {
	var nonce [sha256.Size]byte
	ok := strictjson.DecodeHex(nonce[:], h.Nonce)
	return dbom.Commit(nonce, sha256.Sum256([]byte(h.Value)), dbom.EncodingText), ok
}

// Hold keeps text beside the plan, and returns what stands for it in a step.
func (f *File) Hold(key *dbom.CommitmentKey, text string) string {
	nonce := key.Tag("plan", text)
	held := Held{hex.EncodeToString(nonce[:]), text}
	commitment, _ := held.commitment()
	if f.Held == nil {
		f.Held = map[string]Held{}
	}
	name := hex.EncodeToString(commitment.Sum[:])
	f.Held[name] = held
	return name
}

// ErrNoText is the error of [File.Text].
var ErrNoText = errors.New("text that the plan commits to is missing or has been changed")

// Text returns the held text behind a commitment in a step.
func (f *File) Text(commitment string) (string, dbom.Commitment, error) {
	held, found := f.Held[commitment]
	opened, ok := held.commitment()
	if !found || !ok || hex.EncodeToString(opened.Sum[:]) != commitment {
		return "", opened, ErrNoText
	}
	return held.Value, opened, nil
}

// Decode reads held JSON into value. It returns unknown if the JSON does not fit.
func (f *File) Decode(commitment string, value any, unknown error) error {
	text, _, err := f.Text(commitment)
	if err != nil || json.Unmarshal([]byte(text), value, json.RejectUnknownMembers(true)) == nil {
		return err
	}
	return unknown
}

// Canonical returns the RFC 8785 bytes of a value that has no fractions.
func Canonical(value any) []byte {
	data, err := json.Marshal(value)
	if err := cmp.Or(err, (*jsontext.Value)(&data).Canonicalize()); err != nil {
		panic(fmt.Sprintf("plan: %T has no canonical form: %v", value, err))
	}
	return data
}

// ID returns the plan's digest.
func (p *Plan) ID() string {
	if p.id != "" {
		return p.id
	}
	return fmt.Sprintf("%s%x", idPrefix, sha256.Sum256(Canonical(p)))
}

func (p *Plan) validate() error {
	switch {
	case p.Version != version:
		return fmt.Errorf("it is not a plan of version %d; if it came from a newer Counterfoil, upgrade", version)
	case strings.TrimSpace(p.Requester) == "":
		return errors.New("it names no requester")
	case p.Approvers < 1 || p.Approvers > MaxApprovers:
		return errors.New("it must ask for 1 to 16 approvers")
	case len(p.Steps) == 0:
		return errors.New("it has no step")
	}
	for i, step := range p.Steps {
		if step.Params.Kind() != '{' || slices.ContainsFunc(step.Needs, func(n int) bool { return n < 1 || n > i }) {
			return fmt.Errorf("step %d is malformed", i+1)
		}
	}
	return nil
}

// hazards returns those of some steps, sorted.
func (p *Plan) hazards(steps []int) []string {
	var all []string
	for _, n := range steps {
		all = append(all, p.Steps[n-1].Hazards...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// scope checks step numbers and sorts them. None means all.
func (p *Plan) scope(steps []int) ([]int, error) {
	if len(steps) == 0 {
		for i := range p.Steps {
			steps = append(steps, i+1)
		}
	}
	steps = slices.Compact(slices.Sorted(slices.Values(steps)))
	if steps[0] < 1 || steps[len(steps)-1] > len(p.Steps) {
		return nil, fmt.Errorf("the plan's steps are numbered 1 to %d", len(p.Steps))
	}
	return steps, nil
}

// ParseFile reads a plan in any layout. An unknown member is an error, since an
// approver would not be shown it.
func ParseFile(data []byte) (*File, error) {
	text, err := textfile.Text(data)
	if err != nil {
		return nil, fmt.Errorf("this is not a plan: %w", err)
	}
	canonical, bad := strictjson.Canonical(text)
	if bad != nil {
		return nil, fmt.Errorf("this is not a plan: %w", bad)
	}
	f := new(File)
	if err := json.Unmarshal(canonical, f, json.RejectUnknownMembers(true)); err != nil {
		where := ""
		if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
			where = fmt.Sprintf(" (at %.80q)", semantic.JSONPointer)
		}
		return nil, fmt.Errorf("this is not a plan as counterfoil plans --out writes one%s", where)
	}
	if err := f.Plan.validate(); err != nil {
		return nil, fmt.Errorf("the plan cannot be used: %w", err)
	}
	return f, nil
}

// A Refusal is a "no" with a stable code.
type Refusal struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

func (r *Refusal) Error() string { return r.Detail + " [" + r.Code + "]" }

// Refusef returns a refusal.
func Refusef(code, format string, args ...any) *Refusal {
	return &Refusal{code, fmt.Sprintf(format, args...)}
}
