package statement

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// A Verdict is what a gate said about an action.
type Verdict struct {
	// Request is call, change or rights.
	Request   string `json:"request"`
	Actor     string `json:"actor"`
	Operation string `json:"operation"`
	// Effect is read, write or remove.
	Effect string `json:"effect"`
	// Verdict is allow, warn, redact, review or deny.
	Verdict  string   `json:"verdict"`
	Severity string   `json:"severity"`
	Rules    []string `json:"rules"`
	// Policy is the digest of the rules.
	Policy string `json:"policy"`
	Score  *int   `json:"score,omitzero"`
	// Plan is the plan whose approval would let the action go ahead.
	Plan string `json:"plan,omitempty"`
	// Shadow is set if the verdict was not enforced.
	Shadow bool `json:"shadow,omitzero"`
	// Authenticated is the token, key or subject with which the request came, if
	// any. Actor is only what the request claimed.
	Authenticated string `json:"authenticated,omitempty"`

	Malformed []string `json:"-"`
}

// HoldsCall reports whether the verdict is on a tool call that its Plan holds.
func (v Verdict) HoldsCall() bool { return v.Request == "call" && v.Plan != "" }

// ReadVerdict reads the header of a verdict.
func ReadVerdict(h dbom.Header) Verdict {
	r := readerOf(&h, dbom.KindVerdict)
	v := Verdict{
		Request: r.text("request"), Actor: r.text("actor"), Operation: r.text("operation"), Effect: r.text("effect"),
		Verdict: r.text("verdict"), Severity: r.text("severity"), Rules: r.texts("rules"), Policy: r.text("policy"),
		Score: r.number("score"), Plan: r.text("plan"), Shadow: decode[bool](r, "shadow"), Authenticated: r.text("authenticated"),
	}
	v.Malformed = r.malformed
	return v
}

// Evidence is what the rules saw of a verdict's request, or of one of its targets.
type Evidence struct {
	Facts map[string]jsontext.Value
	Hits  []Hit

	Malformed []string
}

// A Hit is a rule that matched a target, or could not be ruled out.
type Hit struct {
	Rule    string   `json:"rule"`
	Verdict string   `json:"verdict"`
	Steps   []string `json:"steps,omitempty"`
	Unknown []string `json:"unknown,omitempty"`
}

// ReadEvidence reads an item of a verdict.
func ReadEvidence(item dbom.Item) Evidence {
	r := &reader{members: item.Extra}
	e := Evidence{Facts: decode[map[string]jsontext.Value](r, "facts"), Hits: decode[[]Hit](r, "hits")}
	e.Malformed = r.malformed
	return e
}
