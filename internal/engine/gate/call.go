package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// A tool says what a call does, and which of its arguments name what it does it to.
type tool struct {
	Effect  string   `json:"effect"`
	Targets []string `json:"targets"`
	// Columns is an argument with a column for each target.
	Columns string `json:"columns"`
	// Operands hold URNs or text that are applied to the targets.
	Operands []string `json:"operands"`

	// builtIn marks a tool of DataHub's MCP server.
	builtIn bool
}

// A Call is one use of a tool.
type Call struct {
	Actor, Tool string
	// Arguments is a JSON object, or empty.
	Arguments []byte
	// ReadOnly is set if a trusted server says that the tool only reads. It counts
	// only for a tool that no pack lists.
	ReadOnly bool
	// Effect is set for an agent's own tool, to one of [DeclaredEffects].
	Effect string
	// Bases are what the call rests on: as it is stated now, and then as it was when the
	// same call was held.
	Bases []Basis
	// RecentCalls and RateLimit are the facts of the same names.
	RecentCalls, RateLimit int
}

// DeclaredEffects are those of an agent's own tools, from the least to the most telling.
var DeclaredEffects = []string{"unknown", Read, "reversible", "irreversible"}

// An InputError says what is wrong with a call. It quotes no argument.
type InputError struct{ error }

// BadInput returns an [InputError].
func BadInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// A Judgement is a request with the decision on it.
type Judgement struct {
	Request  *Request
	Decision *Decision
	// Trouble is why facts were left unknown, if any were.
	Trouble error
	// NeedsCatalog is set for a call that is about the catalog's assets, or may be.
	NeedsCatalog bool
	// BuiltIn is set for a tool of DataHub's own MCP server.
	BuiltIn bool
}

const maxTargets = 1000

// JudgeCall gathers the facts for a call and evaluates it. It records nothing. It fails
// with an [InputError], or if the ledger cannot be read.
func (g *Gate) JudgeCall(ctx context.Context, call Call) (*Judgement, error) {
	request, t, err := g.Policy.request(call)
	if err != nil {
		return nil, err
	}
	// Any MCP server may change the catalog, if there is one.
	j := &Judgement{Request: request, BuiltIn: t.builtIn, NeedsCatalog: len(request.Targets) > 0 || t.builtIn || call.Effect == "" && g.Catalog != nil}
	if j.NeedsCatalog {
		j.Trouble = g.describeCall(ctx, request)
	}
	request.Facts["catalog.readable"] = j.Trouble == nil
	if request.Effect == Read {
		// Most rules about reads need neither lineage nor recalls.
		j.Decision = g.Policy.Evaluate(request)
		if !slices.Contains(j.Decision.Gaps, GapUnknownFact) {
			return j, nil
		}
	}
	if err := g.addRecalls(ctx, j, call); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, g.timeout())
	defer cancel()
	for i := range request.Targets {
		if reach := g.Survey(ctx, &request.Targets[i]); reach != nil && j.Trouble == nil {
			j.Trouble = reach.Err
		}
	}
	j.Decision = g.Policy.Evaluate(request)
	return j, nil
}

func (g *Gate) describeCall(ctx context.Context, request *Request) error {
	if request.Effect == Read || g.Catalog == nil {
		return g.Describe(ctx, request.Targets)
	}
	// A write is judged on what is so now, and never on a cache that hides an outage.
	if len(request.Targets) == 0 {
		return g.Probe(ctx)
	}
	for _, target := range request.Targets {
		g.Catalog.Forget(target.URN)
		if target.Column != "" {
			g.Catalog.Forget(urn.SchemaField(target.URN, target.Column))
		}
	}
	if err := g.Describe(ctx, request.Targets); err != nil {
		return err
	}
	for _, target := range request.Targets {
		// The server may read a column's name more loosely than we do, and so reach any column.
		if exists, _ := Get[bool](target.Facts, "column.exists"); target.Column != "" && !exists {
			target.Facts["column.labels"] = target.Facts["asset.column_labels"]
		}
	}
	return nil
}

// request reads a call by the table of tools.
func (p *Policy) request(call Call) (*Request, tool, error) {
	var arguments map[string]any
	if len(call.Arguments) > 0 && json.Unmarshal(call.Arguments, &arguments) != nil {
		return nil, tool{}, BadInput(`the arguments must be one JSON object with no repeated name, such as {"urn": "urn:li:..."}`)
	}
	if call.Effect != "" && !slices.Contains(DeclaredEffects, call.Effect) {
		return nil, tool{}, BadInput("the effect is %.40q; use one of %s", call.Effect, strings.Join(DeclaredEffects, ", "))
	}
	if arguments == nil {
		arguments = map[string]any{}
	}
	t, targets, listed := p.find(call, arguments)
	r := &Request{Kind: KindCall, Actor: call.Actor, Operation: call.Tool, Effect: t.Effect, Facts: Facts{
		"call.listed": listed, "call.arguments": arguments, "call.effect": call.Effect, "call.agent": "",
		"actor.recent_calls": call.RecentCalls, "actor.rate_limit": call.RateLimit,
	}}
	if len(call.Bases) > 0 {
		r.Facts["call.agent"] = call.Bases[0].Agent
	}
	seen := map[[2]string]bool{}
	for _, target := range targets {
		if key := [2]string{target.URN, target.Column}; !seen[key] {
			seen[key] = true
			r.Targets = append(r.Targets, target)
		}
	}
	if len(r.Targets) > maxTargets {
		return nil, t, BadInput("the call names %d assets, and the limit is %d; split it", len(r.Targets), maxTargets)
	}
	return r, t, nil
}

// find says what a call does, and to what. A tool that nothing describes is a write.
func (p *Policy) find(call Call, arguments map[string]any) (t tool, targets []Target, listed bool) {
	t, listed = p.tools[call.Tool]
	if call.Effect == "" {
		if !listed && call.ReadOnly {
			t.Effect = Read
		}
		t.Effect = cmp.Or(t.Effect, Write)
		return t, t.targets(arguments), listed || call.ReadOnly
	}
	// An agent's own tool has targets only where a pack says so, and may just share its
	// name with one of DataHub's.
	if len(t.Targets) > 0 {
		targets = t.targets(arguments)
	}
	if t.builtIn && !slices.ContainsFunc(targets, func(target Target) bool { return target.URN != notAURN }) {
		t, targets = tool{}, nil
	}
	switch call.Effect {
	case Read:
		t.Effect = cmp.Or(t.Effect, Read)
	case "unknown":
		t.Effect = cmp.Or(t.Effect, Write)
	default:
		t.Effect = higher(effects, t.Effect, Write)
	}
	return t, targets, true
}

// notAURN stands for a target that is no URN. Its text could be anything, so it is not kept.
const notAURN = "(not a URN)"

// anyColumn is in no schema, and so has the labels of every column.
const anyColumn = "(any column)"

// operandTypes are applied to assets. They are targets only where the table says so.
var operandTypes = []string{"tag", "glossaryTerm", "domain", "corpuser", "corpGroup", "structuredProperty", "ownershipType"}

func (t tool) targets(arguments map[string]any) (targets []Target) {
	columns := leaves(arguments[t.Columns])
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if name == t.Columns || slices.Contains(t.Operands, name) {
			continue
		}
		named := slices.Contains(t.Targets, name)
		for i, text := range leaves(arguments[name]) {
			found := findURNs(text)
			if !named {
				// A server may have more arguments than the table knows.
				found = slices.DeleteFunc(found, func(s string) bool { return slices.Contains(operandTypes, urn.Type(s)) })
			} else if len(found) == 0 && strings.TrimSpace(text) != "" {
				found = []string{notAURN}
			}
			column := ""
			switch {
			// A list that is malformed is one text, so which column goes with which URN is not known.
			case named && len(found) > 1 && strings.Join(columns, "") != "":
				column = anyColumn
			case named && i < len(columns):
				column = columns[i]
			}
			for _, entity := range found {
				targets = append(targets, newTarget(entity, column))
			}
		}
	}
	return targets
}

func newTarget(entity, column string) Target {
	if field, err := urn.Parse(entity); err == nil && field.Type == "schemaField" {
		entity, column = field.Parts[0], urn.Display(field.Parts[1])
	}
	// DataHub's server strips a column's name before it uses it.
	return Target{URN: entity, Column: strings.TrimFunc(column, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })}
}

// leaves returns the strings at any depth in a value, with "" for other scalars
// so that lists stay parallel. DataHub's server also takes a list as a string.
func leaves(value any) (all []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			all = append(all, leaves(item)...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			all = append(append(all, name), leaves(value[name])...)
		}
	case string:
		if !strings.HasPrefix(strings.TrimSpace(value), "[") {
			return []string{value}
		}
		var list []any
		if json.Unmarshal([]byte(value), &list) == nil {
			return leaves(list)
		}
		// The server repairs a malformed list, and then reads its escapes.
		return []string{escapes.ReplaceAllStringFunc(value, unescape)}
	default:
		return []string{""}
	}
	return all
}

var escapes = lazy.Regexp(`\\(u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|[/\\])`)

func unescape(escape string) string {
	if code, err := strconv.ParseInt(escape[2:], 16, 32); err == nil {
		return string(rune(code))
	}
	return escape[1:]
}

var urnStart = lazy.Regexp(`urn:li:[A-Za-z]+:`)

// findURNs returns the valid URNs in a text, but not those inside another.
func findURNs(text string) (found []string) {
	if whole := strings.TrimSpace(text); urn.Valid(whole) && (strings.HasSuffix(whole, ")") || strings.Count(whole, "urn:li:") == 1) {
		return []string{whole}
	}
	for {
		at := urnStart.FindStringIndex(text)
		if at == nil {
			return found
		}
		end := at[1] + keyLength(text[at[1]:])
		if urn.Valid(text[at[0]:end]) {
			found = append(found, text[at[0]:end])
		} else {
			end = at[1]
		}
		text = text[end:]
	}
}

// keyLength measures the key of a URN, which is a word or in balanced brackets.
func keyLength(text string) int {
	const longest = 1024 // so that unclosed brackets cost little
	text = text[:min(len(text), longest)]
	depth := 0
	for i, c := range []byte(text) {
		switch {
		case c == '(':
			depth++
		case c == ')' && depth == 1:
			return i + 1
		case c == ')' && depth > 1:
			depth--
		case depth == 0 && (c <= ' ' || strings.IndexByte(`"'\,)]}`+"`", c) >= 0):
			return i
		}
	}
	return len(text)
}
