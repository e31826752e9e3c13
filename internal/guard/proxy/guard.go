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

	tool, receipt string
	writes        bool
}

func (g guard) with(other guard) guard {
	g.active, g.open = g.active || other.active, g.open || other.open
	g.catalogued = g.catalogued || other.catalogued
	g.keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.keys, other.keys))))
	g.targets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.targets, other.targets))))
	return g
}

func (p *Proxy) guardFor(v *verdict) guard {
	g := guard{
		active: !p.Gate.Shadow, open: len(v.Request.Targets) == 0, keys: v.Decision.Redact, catalogued: v.NeedsCatalog,
		tool: v.Request.Operation, receipt: v.receipt, writes: v.Request.Effect != gate.Read,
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
	ctx := context.Background()
	anyKeys := p.Gate.Policy.RedactKeys()
	if len(anyKeys) == 0 {
		return redact.Rules{}
	}
	var others []gate.Target
	named := assetsIn(message)
	// Before a server that has nothing to do with a catalog, only the rules that hit count.
	if p.Gate.Catalog == nil && !g.catalogued && len(named) == 0 {
		return redact.Rules{Names: g.keys}
	}
	for _, name := range named {
		if !slices.Contains(g.targets, name) {
			others = append(others, gate.Target{URN: name})
		}
	}
	columns, err := p.Gate.SensitiveColumns(ctx, slices.Concat(g.targets, named)...)
	if err == nil && !g.open && len(others) > 0 {
		err = p.Gate.Describe(ctx, others)
	}
	rules := redact.Rules{Names: slices.Concat(g.keys, columns), Blind: err != nil}
	if g.open || rules.Blind || slices.ContainsFunc(others, p.isSensitive) {
		rules.Names = append(rules.Names, anyKeys...)
	}
	return rules
}

func (p *Proxy) isSensitive(target gate.Target) bool {
	own, _ := gate.Get[[]string](target.Facts, "asset.labels")
	ofColumns, _ := gate.Get[[]string](target.Facts, "asset.column_labels")
	return len(p.Gate.Policy.Sensitive(slices.Concat(own, ofColumns))) > 0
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
