package console

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// The measures of a drawing, in pixels.
const (
	leastWidth = 1060
	boxHeight  = 54
	rootHeight = 88
	rowHeight  = 66
	topMargin  = 42
	// letterWidth is a little above the average of the labels' type.
	letterWidth = 7.4
)

// widths are those of the boxes, and the least between two columns.
type widths struct{ root, asset, leaf, gap int }

// With more than two columns of lineage, a drawing needs to be tight to fit.
var roomy, tight = widths{220, 190, 320, 48}, widths{190, 140, 260, 26}

// A radius is a blast radius, laid out from left to right. Every decision or group
// has a row of its own in the last column, so no line crosses another or a box.
type radius struct {
	Width, Height int
	Headings      []heading
	Boxes         []*box
	// Sampled is set if groups may be larger than they say.
	Sampled bool

	widths
}

// ViewWidth leaves room for the outlines at both sides.
func (d *radius) ViewWidth() int { return d.Width + 4 }

type heading struct {
	X    int
	Text string
}

type box struct {
	query.Node
	X, Y, Width, Height int
	// Title, Subtitle and Column are cut to fit, and Tip is whole.
	Title, Subtitle, Column, Tip string
	// Total is shown at the right, and TextWidth is what that leaves.
	Total     string
	TextWidth int
	Link      string
	// Edge leads to it from its parent, as thick as its share of the decisions.
	Edge      string
	Thickness float64
	Children  []*box
}

func (b *box) middle() int { return b.Y + b.Height/2 }

// IsLeaf reports whether the box stands for decisions.
func (b *box) IsLeaf() bool { return b.Kind != query.NodeChange && b.Kind != query.NodeAsset }

// layOut returns nil if the change reaches no decision.
func layOut(g *query.Graph, s *impact.Summary) *radius {
	if len(g.Nodes) < 2 {
		return nil
	}
	d, byID, hops := &radius{Sampled: !g.ScanComplete}, map[string]*box{}, 0
	for _, node := range g.Nodes {
		b := &box{Node: node}
		if parent := byID[node.Parent]; parent != nil {
			parent.Children = append(parent.Children, b)
		}
		byID[node.ID] = b
		d.Boxes = append(d.Boxes, b)
		if node.Kind == query.NodeAsset {
			hops = max(hops, node.Depth)
		}
	}
	d.widths = roomy
	if hops > 2 {
		d.widths = tight
	}
	boxes := d.root + hops*d.asset + d.leaf
	d.gap = max(d.gap, (leastWidth-boxes)/(hops+1))
	d.Width, d.Height = boxes+(hops+1)*d.gap, topMargin
	d.Headings = []heading{{0, "Changed"}, {d.Width - d.leaf, "Decisions"}}
	if s.Recall != nil {
		d.Headings[0].Text = "Recalled"
	}
	if hops > 0 {
		d.Headings = append(d.Headings, heading{d.root + d.gap, "Downstream"})
	}
	root := d.Boxes[0]
	root.Column = root.Detail
	if len(s.Changes) == 1 {
		root.Column = s.Changes[0].Field
		root.Subtitle = strings.ToLower(words(s.Changes[0].Kind))
	}
	d.place(root)
	d.Height = max(d.Height-rowHeight+boxHeight, root.Y+root.Height) + 2
	drawn := root.Count
	for _, b := range root.Children {
		if b.Kind == query.NodeRest {
			drawn -= b.Count
		}
	}
	for _, b := range d.Boxes {
		b.describe(g.Campaign, b.Kind == query.NodeGroup && d.Sampled || b.Kind == query.NodeRest && b.State == materiality.Unknown && s.Counts.MoreUnknown)
		b.connect(drawn, d.gap)
	}
	return d
}

func (d *radius) place(b *box) {
	b.Height = boxHeight
	if b.IsLeaf() || len(b.Children) == 0 {
		b.X, b.Y, b.Width = d.Width-d.leaf, d.Height, d.leaf
		d.Height += rowHeight
		return
	}
	for _, child := range b.Children {
		d.place(child)
	}
	if b.Depth == 0 {
		b.Width = d.root
		if b.Column != "" {
			b.Height = rootHeight
		}
	} else {
		b.X, b.Width = d.root+d.gap+(b.Depth-1)*(d.asset+d.gap), d.asset
	}
	b.Y = (b.Children[0].middle()+b.Children[len(b.Children)-1].middle())/2 - b.Height/2
}

// connect draws the edges to a box's children. They leave side by side, and bend
// within the first gap.
func (b *box) connect(total, gap int) {
	// One decision of three is not a flood, so few decisions get thin lines.
	widest := min(22, 3+2*math.Log2(float64(max(total, 1))))
	together := 0.0
	for _, child := range b.Children {
		child.Thickness = math.Round(10*max(1.5, widest*math.Sqrt(float64(child.Count)/float64(max(total, 1))))) / 10
		if child.Kind == query.NodeRest {
			child.Thickness = 1.5 // Its path is not known.
		}
		together += child.Thickness
	}
	squeeze := min(1, float64(b.Height-24)/together)
	x, y := b.X+b.Width, float64(b.middle())-together*squeeze/2
	for _, child := range b.Children {
		from, to := y+child.Thickness*squeeze/2, child.middle()
		child.Edge = fmt.Sprintf("M%d %.1fC%d %.1f %d %d %d %dH%d", x, from, x+gap/2, from, x+gap/2, to, x+gap, to, child.X)
		y += child.Thickness * squeeze
	}
}

// describe takes the campaign unless the change is supposed, and whether the count is only a least.
func (b *box) describe(campaign string, atLeast bool) {
	title, subtitle := b.Label, platform(b.Asset)
	switch b.Kind {
	case query.NodeChange:
		if b.Asset != "" {
			b.Link = to("/receipts", "asset", b.Asset)
		}
		subtitle = strings.Trim(subtitle+" · "+b.Subtitle, " ·")
	case query.NodeAsset:
		if b.Asset != "" {
			b.Link = to("/receipts", "asset", b.Asset)
		}
		subtitle = cmp.Or(b.Detail, subtitle)
		if b.Skipped > 0 {
			subtitle = "after " + number(b.Skipped) + " not drawn"
		}
	case query.NodeDecision:
		b.Link = href(b.Receipt)
		subtitle = words(b.State) + " · " + hashid.Short(b.Receipt)
	default:
		b.Total = number(b.Count)
		subtitle = words(b.State)
		if campaign != "" {
			b.Link = to(href(campaign), "state", string(b.State), "agent", b.Agent, "used", b.Asset) + "#findings"
		}
	}
	if atLeast {
		b.Total += "+"
	}
	if b.Quarantined > 0 && campaign != "" {
		subtitle += " · "
		if b.Quarantined < b.Count {
			subtitle += number(b.Quarantined) + " "
		}
		subtitle += "in quarantine"
	}
	b.Tip = strings.TrimSuffix(title+": "+b.Detail, ": ")
	b.TextWidth = b.Width - 28
	if b.IsLeaf() {
		b.TextWidth -= 14 + 11*len(b.Total)
	}
	b.Title = fit(title, b.TextWidth)
	b.Subtitle = fit(subtitle, b.TextWidth*6/5)
	b.Column = fit(b.Column, b.TextWidth-20)
}

// fit cuts the middle out of text that is too wide, since names often differ
// only at their end.
func fit(text string, pixels int) string {
	letters := []rune(string(visible([]byte(text))))
	width := func(r rune) float64 {
		if unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana, unicode.So) {
			return 2 * letterWidth
		}
		return letterWidth
	}
	head, tail, room := 0, len(letters), float64(pixels)
	for head < tail {
		if head <= len(letters)-tail {
			room = room - width(letters[head])
			head = head + 1
		} else {
			room = room - width(letters[tail-1])
			tail = tail - 1
		}
		if room < 0 {
			return string(letters[:max(head-2, 0)]) + "…" + string(letters[tail:])
		}
	}
	return string(letters)
}
