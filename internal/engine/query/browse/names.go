package browse

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// The kinds of name. The first five are those of the inventory.
const (
	Agent  = "agent"
	Model  = "model"
	Prompt = "prompt"
	Tool   = "tool"
	Asset  = "asset"
	Column = "column"
	Gap    = "gap"
	Effect = "effect"
	// OpaqueTool is a tool in a run where it did not show what it read.
	OpaqueTool = "opaque-tool"
)

// Kinds are those of the things that have a page, and can be recalled.
var Kinds = []string{Agent, Model, Prompt, Tool, Asset}

// A Name is something that a receipt has. That of an asset is its URN, if it has one.
type Name struct {
	Kind, Name string
	// Asset is what a column is of.
	Asset string
}

// Short returns the name as people write it.
func (n Name) Short() string {
	if n.Kind == Asset {
		return query.ShortName(n.Name)
	}
	return n.Name
}

// searchable reports whether free text can match the name.
func (n Name) searchable() bool { return n.Kind == Column || slices.Contains(Kinds, n.Kind) }

var facetKinds = map[ledger.Facet]string{ledger.Agents: Agent, ledger.Models: Model, ledger.Prompts: Prompt, ledger.Tools: Tool, ledger.Assets: Asset}

// A description is what a receipt has in common with many others.
type description struct {
	kind, agent    string
	opaque, failed bool
	names          []Name
}

// describe is for a receipt that is not a run. It has the names that the ledger's index gives it.
func describe(r *receipt.Receipt) description {
	d := describeHeader(r.Header(), r.Shown() < r.Header().Size)
	for _, term := range ledger.IndexRowsOf(r, 0) {
		d.add(facetKinds[ledger.Facet(term.Kind)], term.Term)
	}
	return d
}

// describeRun gives a run the names that the index does, so that both count alike, and some more.
func describeRun(run *usage.Run) description {
	d := describeHeader(run.Header, run.Withheld())
	d.opaque = run.Has(usage.HidesData)
	d.add(OpaqueTool, run.OpaqueTools()...)
	for i := range run.Items {
		item := &run.Items[i]
		if item.Type == dbom.TypeAgent && !run.Withheld() {
			d.add(Agent, item.Name)
		}
		d.addItem(item)
	}
	return d
}

func describeHeader(header dbom.Header, pruned bool) description {
	d := description{kind: header.Kind, agent: header.Agent, failed: header.Status == dbom.StatusError}
	if !pruned {
		d.add(Agent, header.Agent)
		d.add(Gap, header.Gaps...)
	}
	return d
}

func (d *description) add(kind string, names ...string) {
	for _, name := range names {
		if kind != "" && name != "" {
			d.names = append(d.names, Name{Kind: kind, Name: name})
		}
	}
}

func (d *description) addItem(item *dbom.Item) {
	switch item.Type {
	case dbom.TypeModel:
		d.add(Model, usage.ModelName(item.Name), usage.ModelName(item.ResponseModel))
	case dbom.TypePrompt:
		d.add(Prompt, usage.JoinVersion(item.Name, item.Version))
	case dbom.TypeTool:
		d.add(Tool, item.Name)
		d.add(Effect, item.Effect)
	}
	asset := assetName(item)
	d.add(Asset, cmp.Or(asset, item.URN))
	if asset == "" {
		return
	}
	for _, field := range item.Columns {
		d.names = append(d.names, Name{Column, usage.ColumnName(field), asset})
	}
}

// assetName returns "" for an item that is no dependency.
func assetName(item *dbom.Item) string {
	if item.Type != dbom.TypeDependency {
		return ""
	}
	return cmp.Or(item.URN, strings.ToLower(usage.Name(item)))
}

// A profile is a description with its names as numbers.
type profile struct {
	kind, agent    string
	opaque, failed bool
	names          []uint32
}

// profiles keeps each name and each profile once. Most runs of an agent have one of a few
// profiles, so a filter is decided once for each and not for each run.
type profiles struct {
	all    []profile
	byKey  map[string]uint32
	names  []Name
	folded []string
	byName map[Name]uint32
	// bytes is about how much memory all that takes.
	bytes int
}

// entryBytes is about what a name or a profile takes besides its text.
const entryBytes = 160

// unread is the profile of a receipt that has not been read, or is damaged.
const unread = 0

func newProfiles() *profiles {
	return &profiles{all: make([]profile, 1), byKey: map[string]uint32{}, byName: map[Name]uint32{}}
}

func (p *profiles) add(d description) uint32 {
	numbers := make([]uint32, len(d.names))
	for i, name := range d.names {
		numbers[i] = p.number(name)
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	key := binary.AppendUvarint(nil, uint64(len(numbers)))
	for _, number := range numbers {
		key = binary.AppendUvarint(key, uint64(number))
	}
	key = append(key, flag(d.opaque), flag(d.failed))
	key = append(key, d.kind+"\x00"+d.agent...)
	number, known := p.byKey[string(key)]
	if !known {
		number = uint32(len(p.all))
		p.byKey[string(key)] = number
		p.bytes += entryBytes + len(key) + 4*len(numbers)
		p.all = append(p.all, profile{strings.Clone(d.kind), strings.Clone(d.agent), d.opaque, d.failed, slices.Clone(numbers)})
	}
	return number
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (p *profiles) number(name Name) uint32 {
	number, known := p.byName[name]
	if !known {
		// A name may be part of a receipt's bytes, and would keep them all in memory.
		name = Name{name.Kind, strings.Clone(name.Name), strings.Clone(name.Asset)}
		number = uint32(len(p.names))
		p.byName[name] = number
		p.bytes += entryBytes + 2*len(name.Name) + len(name.Asset)
		p.names = append(p.names, name)
		p.folded = append(p.folded, fold(name.Short()))
	}
	return number
}

// meant marks the names that someone means: the one that is spelled just so, or else
// those that differ in case, in a table's qualifiers or in a prompt's version.
func (p *profiles) meant(given Name) []bool {
	marks := make([]bool, len(p.names))
	if number, known := p.byName[given]; known {
		marks[number] = true
		return marks
	}
	wanted := strings.ToLower(given.Name)
	for i, name := range p.names {
		if name.Kind != given.Kind || given.Asset != "" && name.Asset != given.Asset {
			continue
		}
		short := strings.ToLower(name.Short())
		marks[i] = short == wanted || name.Kind == Asset && strings.HasSuffix(short, "."+wanted) || name.Kind == Prompt && strings.HasPrefix(short, wanted+"@")
	}
	return marks
}

// holding marks the names that have some folded text in them.
func (p *profiles) holding(text string) []bool {
	marks := make([]bool, len(p.names))
	for i, name := range p.names {
		marks[i] = name.searchable() && holds(p.folded[i], text)
	}
	return marks
}

func (p *profile) hasAny(marks []bool) bool {
	return slices.ContainsFunc(p.names, func(number uint32) bool { return marks[number] })
}
