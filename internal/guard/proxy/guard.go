package proxy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/redact"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

// A guard is what is known, before a reply comes, of how to scrub it.
type guard struct {
	// active is set for a reply that can hold data.
	active bool
	// open is set if the request named no asset, so that the reply can be about any.
	open    bool
	keys    []string
	targets []string

	// catalogued is set if the call is about the catalog's assets, or may be.
	catalogued bool
	// withholds is set if a rule leaves of the reply only its structure, and the fields in keep.
	withholds bool
	keep      []string
	// confirms is set for one of DataHub's own writes.
	confirms bool
	// request is nil for anything but one tool call.
	request *gate.Request

	tool, receipt string
	writes        bool
}

func (g guard) with(other guard) guard {
	g.active, g.open = g.active || other.active, g.open || other.open
	g.catalogued = g.catalogued || other.catalogued
	// What is let through for one call may not be for the other.
	g.withholds, g.keep, g.confirms, g.request = g.withholds || other.withholds, nil, false, nil
	g.keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.keys, other.keys))))
	g.targets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.targets, other.targets))))
	return g
}

func (p *Proxy) guardFor(v *verdict) guard {
	g := guard{
		active: !p.Gate.Shadow, open: len(v.Request.Targets) == 0, keys: v.Decision.Redact, catalogued: v.NeedsCatalog,
		tool: v.Request.Operation, receipt: v.receipt, writes: v.Request.Effect != gate.Read,
		withholds: v.Decision.Withhold, confirms: v.BuiltIn && v.Request.Effect != gate.Read, request: v.Request,
	}
	for _, hit := range v.Decision.Hits {
		if !hit.Undecided {
			g.keep = append(g.keep, hit.Keep...)
		}
	}
	for _, target := range v.Request.Targets {
		// The server may make more of a name than the catalog did.
		exists, _ := gate.Get[bool](target.Facts, "asset.exists")
		g.targets = append(g.targets, target.URN)
		g.open = g.open || !exists
	}
	return g
}

// plumbing are the methods whose messages are about the connection and what it offers.
var plumbing = []string{
	wire.Initialize, "server/discover", "ping", "logging/setLevel", "subscriptions/listen", "notifications/subscriptions/acknowledged",
	wire.ListTools, "prompts/list", "resources/list", "resources/templates/list", "roots/list", "resources/subscribe", "resources/unsubscribe",
	"notifications/progress", wire.Cancelled,
}

// guardOf is for any message but a tool call. A resource or a task's result can
// hold what a tool's reply can.
func (p *Proxy) guardOf(m *wire.Message) guard {
	if p.Gate.Shadow || slices.Contains(plumbing, m.Method) {
		return guard{}
	}
	began, _ := p.tasks.Get(m.Params.Text("taskId"))
	return guard{active: true, open: true, tool: began.tool, targets: assetsIn(m.Raw)}.with(began)
}

// observe learns from a response on its way to the client.
func (p *Proxy) observe(request, response *wire.Message, g guard) {
	switch request.Method {
	case wire.ListTools:
		p.tools.learn(wire.ObjectOf(response.Result))
	case wire.CallTool:
		result := wire.ObjectOf(response.Result)
		if task := cmp.Or(result.Object("task").Text("taskId"), result.Text("taskId")); task != "" {
			p.tasks.Add(task, g)
		}
	}
}

// assetTypes are those of the entities that can hold or show data.
var assetTypes = strings.Fields(`dataset container chart dashboard notebook dataJob dataFlow dataProduct document
	mlFeature mlFeatureTable mlPrimaryKey mlModel mlModelGroup`)

func assetsIn(message []byte) []string {
	return slices.DeleteFunc(redact.Assets(message), func(name string) bool { return !slices.Contains(assetTypes, urn.Type(name)) })
}

// rulesFor adds what the catalog says of the assets that a reply turns out to name.
func (p *Proxy) rulesFor(g guard, message []byte) redact.Rules {
	if !p.Gate.Policy.Scrubs() {
		return redact.Rules{}
	}
	named := assetsIn(message)
	// Before a server that has nothing to do with a catalog, only the rules that hit count.
	if p.Gate.Catalog == nil && !g.catalogued && len(named) == 0 {
		return redact.Rules{Names: g.keys, StructureOnly: g.withholds, Keep: g.keep}
	}
	anyKeys := p.Gate.Policy.RedactKeys()
	x, err := p.Gate.Exposure(context.Background(), g.request, slices.Concat(g.targets, named))
	if err != nil {
		return redact.Rules{Names: slices.Concat(g.keys, anyKeys), Blind: true}
	}
	rules := redact.Rules{Names: slices.Concat(g.keys, x.SensitiveColumns), Columns: x.Columns, Withheld: x.Withheld, Keep: x.Keep}
	if g.open || x.Sensitive && slices.ContainsFunc(named, func(name string) bool { return !slices.Contains(g.targets, name) }) {
		rules.Names = append(rules.Names, anyKeys...)
	}
	isTarget := func(name string) bool { return slices.Contains(g.targets, name) }
	switch {
	case x.Withheld == nil:
		rules.StructureOnly, rules.Keep = g.withholds, g.keep
	case !g.withholds && !slices.ContainsFunc(x.Withheld, isTarget):
		rules.StructureOnly, rules.Open = true, x.Open
	default:
		// An agent must learn why DataHub refused its write, and such a reply has nothing else.
		rules.StructureOnly = !g.confirms || slices.ContainsFunc(x.Withheld, func(name string) bool { return !isTarget(name) })
	}
	return rules
}

// scrub returns what a client may see of a server's message, which is nil for a
// notification that is withheld.
func (p *Proxy) scrub(g guard, m *wire.Message) *wire.Message {
	if !g.active {
		return m
	}
	scrubbed, count, err := p.rulesFor(g, m.Raw).Message(m.Raw, func(structured []byte) bool { return p.tools.fits(g.tool, structured) })
	if err != nil {
		p.Log.Warn("withheld a message of the server's", "cause", err, "receipt", g.receipt)
		if m.Method != "" {
			return nil
		}
		return wire.Failure(m.ID, wire.InternalError, "the server answered, and Counterfoil withheld the reply: "+err.Error())
	}
	if count == 0 {
		return m
	}
	// Only the bytes go to a client, but nothing unscrubbed should travel beside them.
	clean, fault := wire.ParseReply(scrubbed)
	if fault != nil {
		return wire.Failure(m.ID, wire.InternalError, "the server answered, and Counterfoil withheld the reply: "+fault.Reason)
	}
	clean.Status = m.Status
	return clean
}
