package query

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

// The bounds on a graph.
const (
	// maxSingles is how many findings are drawn one by one, and not in groups.
	maxSingles = 12
	// maxGroups and maxAssets leave the rest to one node for each state.
	maxGroups, maxAssets = 16, 16
	// maxPath is the most assets on a path, beyond which its middle is skipped.
	maxPath = 4
)

// The kinds of node.
const (
	// NodeChange is the root: the asset, with what happened to it.
	NodeChange = "change"
	// NodeAsset is downstream of it.
	NodeAsset = "asset"
	// NodeDecision is one run, and NodeGroup those of one agent and state that used one asset.
	NodeDecision = "decision"
	NodeGroup    = "group"
	// NodeRest is the runs in one state that no other node stands for, on whatever path.
	NodeRest = "rest"
)

// A Graph is a campaign's blast radius, as a tree of at most 37 nodes. For each
// state but unaffected, the nodes' counts add up to the campaign's.
type Graph struct {
	Campaign string `json:"campaign"`
	// Nodes start with the root, and each comes after its parent. Siblings that
	// lead to worse states come first.
	Nodes []Node `json:"nodes"`
	// ScanComplete is false if only the newest findings of a state were read. A
	// group's count is then a least, and the others are in a NodeRest.
	ScanComplete bool `json:"scan_complete"`
}

// A Node is one box of a [Graph].
type Node struct {
	ID string `json:"id"`
	// Parent is empty for the root, and Depth counts the nodes above it.
	Parent string `json:"parent,omitempty"`
	Depth  int    `json:"depth"`
	Kind   string `json:"kind"`
	// Label names it, and Detail says what changed, or why the runs have their state.
	Label  string `json:"label"`
	Detail string `json:"detail,omitempty"`
	// Asset is the URN that the node is, or that its runs used.
	Asset string `json:"asset,omitempty"`
	// Skipped counts the assets between its parent and it that are not drawn.
	Skipped int    `json:"skipped,omitzero"`
	Agent   string `json:"agent,omitempty"`
	Receipt string `json:"receipt,omitempty"`
	// State is the worst at or below the node, and Count the runs there.
	State materiality.State `json:"state,omitempty"`
	Count int               `json:"count"`
	// Quarantined counts those of a decision's or a group's runs that are.
	Quarantined int `json:"quarantined,omitzero"`

	// The rest is for outlines. Accepted counts the runs that are, and Note is a decision's label.
	Accepted int    `json:"-"`
	Note     string `json:"-"`
	// Step is 1 for runs that rest on one that used the cause, by Link, and 2 for those further on.
	Step int        `json:"-"`
	Link usage.Link `json:"-"`
}

// A group is the findings that one node will stand for.
type group struct {
	findings []*sample
	mixed    bool
}

// BlastRadius draws the campaign with an id.
func (s *Service) BlastRadius(ctx context.Context, id string) (*Graph, error) {
	c, findings, complete, err := s.sample(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Graph{c.ID, draw(&c.Summary, singles(findings)).nodes, complete}, nil
}

// sample returns a campaign with its newest findings in each state.
func (s *Service) sample(ctx context.Context, id string) (c *impact.Campaign, findings []impact.Finding, complete bool, err error) {
	if c, err = s.Campaign(ctx, id); err != nil {
		return nil, nil, false, err
	}
	complete = true
	states := worstFirst[:len(worstFirst)-1]
	budget := s.bound(findingBudget)
	for i, state := range states {
		// Each later state keeps a share, so that a flood in one hides no other.
		limit := budget - len(findings) - (len(states)-1-i)*budget/8
		_, some, err := impact.FindingsInState(ctx, s.Ledger, c, state, math.MaxInt64, limit+1)
		if err != nil {
			return nil, nil, false, err
		}
		findings = append(findings, some[:min(len(some), limit)]...)
		complete = complete && len(some) <= limit
	}
	return c, findings, complete, nil
}

// groupFindings returns the groups by state, and within one the largest first.
func groupFindings(findings []*sample) (groups []*group) {
	byKey, few := map[[4]string]*group{}, total(findings) <= maxSingles
	for _, f := range findings {
		key := [4]string{string(f.State), UsedAsset(f.Finding), f.Agent}
		if few {
			key[3] = f.Receipt
		}
		g := byKey[key]
		if g == nil {
			g = new(group)
			byKey[key] = g
			groups = append(groups, g)
		}
		g.findings = append(g.findings, f)
		g.mixed = g.mixed || f.Reason != g.findings[0].Reason
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(slices.Index(worstFirst, a.findings[0].State)-slices.Index(worstFirst, b.findings[0].State), total(b.findings)-total(a.findings))
	})
	return groups
}

type drawing struct {
	nodes []Node
	// assets holds the index of each asset's node, and parents that of each node's parent.
	assets  map[string]int
	parents []int
}

func newDrawing(c *impact.Summary) *drawing {
	d := &drawing{assets: map[string]int{c.Asset: 0}}
	d.add(-1, Node{Kind: NodeChange, Label: CauseName(c), Detail: c.Describe(func(name string) string { return name }), Asset: c.Asset})
	return d
}

func draw(c *impact.Summary, findings []*sample) *drawing {
	d := newDrawing(c)
	d.addGroups(groupFindings(findings))
	d.addRests(c)
	return d
}

// addGroups adds as many groups as there is room for, each below its path.
func (d *drawing) addGroups(groups []*group) {
	drawn := 0
	inState := map[materiality.State]int{}
	for _, g := range groups {
		f := g.findings[0]
		// The last places are kept for the states that have none yet.
		if crowded := drawn >= maxGroups-3 && inState[f.State] > 0; crowded || drawn == maxGroups {
			continue
		}
		parent, fits := d.path(f.Path)
		if !fits {
			continue
		}
		node := Node{Label: cmp.Or(f.Agent, "an unnamed agent"), Agent: f.Agent}
		if !g.mixed {
			node.Detail = f.Reason.Meaning()
		}
		d.addGroup(parent, node, g.findings)
		drawn++
		inState[f.State]++
	}
}

// addGroup adds the node for findings that have one state.
func (d *drawing) addGroup(parent int, node Node, findings []*sample) {
	first := findings[0]
	node.Kind, node.State, node.Count, node.Asset = NodeGroup, first.State, total(findings), UsedAsset(first.Finding)
	if node.Count == 1 {
		node.Kind, node.Receipt, node.Note = NodeDecision, first.Receipt, first.Label
	}
	for _, f := range findings {
		if f.Quarantined {
			node.Quarantined += f.count
		}
		if f.AcceptedIn != "" {
			node.Accepted += f.count
		}
		if UsedAsset(f.Finding) != node.Asset {
			node.Asset = ""
		}
		f.node = len(d.nodes)
	}
	d.add(parent, node)
}

func (n *Node) holdsRuns() bool { return n.Kind == NodeGroup || n.Kind == NodeDecision }

// addRests adds a node for the runs of each state that are counted and not drawn.
func (d *drawing) addRests(c *impact.Summary) {
	rest := map[materiality.State]int{
		materiality.Stale: c.Counts.Stale, materiality.AtRisk: c.Counts.AtRisk, materiality.Unknown: c.Counts.Unknown, materiality.Superseded: c.Counts.Superseded,
	}
	for _, node := range d.nodes {
		if node.holdsRuns() {
			rest[node.State] -= node.Count
		}
	}
	for _, state := range worstFirst {
		if rest[state] <= 0 {
			continue
		}
		node := Node{Kind: NodeRest, Label: "other decisions", State: state, Count: rest[state]}
		if state == materiality.Unknown {
			node.Detail = "their traces do not show all that they used"
		}
		d.add(0, node)
	}
}

// path returns the node of a path's last asset, and adds those that are new if
// there is room for all of them.
func (d *drawing) path(path []string) (node int, fits bool) {
	if len(path) < 2 {
		return 0, true
	}
	steps, skipped := path[1:], max(len(path)-1-maxPath, 0)
	if known, ok := d.assets[path[len(path)-1]]; ok {
		return known, true
	}
	if skipped > 0 {
		steps = append(slices.Clone(steps[:maxPath-1]), path[len(path)-1])
	}
	missing := slices.DeleteFunc(slices.Clone(steps), func(asset string) bool { _, ok := d.assets[asset]; return ok })
	if len(d.assets)-1+len(missing) > maxAssets {
		return 0, false
	}
	for i, asset := range steps {
		if _, ok := d.assets[asset]; !ok {
			next := Node{Kind: NodeAsset, Label: ShortName(asset), Asset: asset}
			if i == len(steps)-1 {
				next.Skipped = skipped
			}
			d.assets[asset] = d.add(node, next)
		}
		node = d.assets[asset]
	}
	return node, true
}

// add counts the node's runs in the assets above it, and in the root.
func (d *drawing) add(parent int, node Node) int {
	node.ID = fmt.Sprint("n", len(d.nodes))
	if parent >= 0 {
		node.Parent, node.Depth = d.nodes[parent].ID, d.nodes[parent].Depth+1
	}
	for above := parent; above >= 0 && node.Count > 0; above = d.parents[above] {
		n := &d.nodes[above]
		if n.holdsRuns() {
			continue
		}
		n.Count += node.Count
		if n.State == "" || slices.Index(worstFirst, node.State) < slices.Index(worstFirst, n.State) {
			n.State = node.State
		}
	}
	d.nodes = append(d.nodes, node)
	d.parents = append(d.parents, parent)
	return len(d.nodes) - 1
}
