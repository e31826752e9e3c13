package console

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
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

// chainedLeaf is the width of a decision where there are several columns of them.
const chainedLeaf = 268

// A radius is a blast radius, laid out from left to right. Every branch has rows of its
// own, so no line crosses another or a box.
type radius struct {
	Width, Height int
	Headings      []heading
	Boxes         []*box
	// Sampled is set if groups may be larger than they say.
	Sampled bool

	widths
	// decisions is where their first column starts.
	decisions int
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
	// Title, Subtitle and Column are cut to fit. Tip is whole, and so is Caption, the subtitle of a list.
	Title, Subtitle, Column, Tip, Caption string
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
	d, byID := &radius{Sampled: !g.ScanComplete}, map[string]*box{}
	hops, steps := 0, 0
	for _, node := range g.Nodes {
		b := &box{Node: node}
		if parent := byID[node.Parent]; parent != nil {
			parent.Children = append(parent.Children, b)
		}
		byID[node.ID] = b
		d.Boxes = append(d.Boxes, b)
		steps = max(steps, node.Step)
		if node.Kind == query.NodeAsset {
			hops = max(hops, node.Depth)
		}
	}
	d.widths = roomy
	if hops+steps > 2 {
		d.widths = tight
	}
	if steps > 0 {
		d.leaf, d.gap = chainedLeaf, tight.gap
	}
	boxes, gaps := d.root+hops*d.asset+(steps+1)*d.leaf, hops+steps+1
	d.gap = max(d.gap, (leastWidth-boxes)/gaps)
	d.Width, d.Height = boxes+gaps*d.gap, topMargin
	d.decisions = d.root + hops*d.asset + (hops+1)*d.gap
	d.Headings = []heading{{0, "Changed"}}
	for step, text := range []string{"Decisions", "Decisions that rest on those", "Further along the chain"}[:steps+1] {
		d.Headings = append(d.Headings, heading{d.decisions + step*(d.leaf+d.gap), text})
	}
	if s.Recall != nil {
		d.Headings[0].Text = "Recalled"
	}
	if hops > 0 {
		d.Headings = append(d.Headings, heading{d.root + d.gap, "Downstream"})
	}
	root := d.Boxes[0]
	root.Column = changed(*s)
	if len(s.Changes) == 1 {
		root.Column = s.Changes[0].Field
		root.Subtitle = strings.ToLower(words(s.Changes[0].Kind))
	}
	root.Detail = changed(*s)
	d.place(root)
	d.Height = max(d.Height-rowHeight+boxHeight, root.Y+root.Height) + 2
	drawn := root.Count
	for _, b := range root.Children {
		if b.Kind == query.NodeRest {
			drawn -= b.Count
		}
	}
	for _, b := range d.Boxes {
		b.describe(b.Kind == query.NodeGroup && d.Sampled || b.Kind == query.NodeRest && b.State == materiality.Unknown && s.Counts.MoreUnknown)
		b.connect(drawn, d.gap)
	}
	return d
}

// linkGroups leads from each group to its findings, further down the page. The radius may be nil.
func (d *radius) linkGroups(p *page) {
	if d == nil {
		return
	}
	for _, b := range d.Boxes {
		step := strconv.Itoa(b.Step)
		if b.Kind == query.NodeRest {
			step = ""
		}
		if b.Kind == query.NodeGroup || b.Kind == query.NodeRest {
			b.Link = p.With("state", b.State, "agent", b.Agent, "used", b.Asset, "step", step, "q", "", "progress", "", "effect", "") + "#findings"
		}
	}
}

func (d *radius) place(b *box) {
	b.Height = boxHeight
	b.X, b.Width = d.decisions+b.Step*(d.leaf+d.gap), d.leaf
	if len(b.Children) == 0 {
		b.Y = d.Height
		d.Height += rowHeight
		return
	}
	for _, child := range b.Children {
		d.place(child)
	}
	if b.Depth == 0 {
		b.X, b.Width = 0, d.root
		if b.Column != "" {
			b.Height = rootHeight
		}
	} else if !b.IsLeaf() {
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

// Tone is that of the box's state, unless all its runs have been accepted.
func (b *box) Tone() string {
	if b.Count > 0 && b.Accepted == b.Count {
		return tone(query.Accepted)
	}
	return tone(b.State)
}

// standing words the state of a box of decisions, and how they came by it.
func (b *box) standing() string {
	text := words(b.State)
	if b.Accepted == b.Count {
		text = "Accepted"
	} else if b.Accepted > 0 {
		text += " · " + number(b.Accepted) + " accepted"
	}
	return strings.TrimSuffix(text+" · "+linkWords[b.Node.Link], " · ")
}

// tellApart returns what a decision's title leaves out.
func (b *box) tellApart() string {
	if b.Note != "" {
		return b.Label
	}
	return hashid.Short(b.Receipt)
}

// describe takes whether the count is only a least.
func (b *box) describe(atLeast bool) {
	title, subtitle := b.Label, platform(b.Asset)
	switch b.Kind {
	case query.NodeChange:
		if b.Asset != "" {
			b.Link = usePage(browse.Asset, b.Asset)
		}
		subtitle = strings.Trim(subtitle+" · "+b.Subtitle, " ·")
	case query.NodeAsset:
		if b.Asset != "" {
			b.Link = usePage(browse.Asset, b.Asset)
		}
		subtitle = cmp.Or(b.Detail, subtitle)
		if b.Skipped > 0 {
			subtitle = "after " + number(b.Skipped) + " not drawn"
		}
	case query.NodeDecision:
		b.Link = href(b.Receipt)
		title = cmp.Or(b.Note, title)
		subtitle = b.standing()
		if b.Node.Link == "" {
			subtitle += " · " + b.tellApart()
		}
	default:
		b.Total = number(b.Count)
		subtitle = b.standing()
	}
	if atLeast {
		b.Total += "+"
	}
	b.Tip = strings.TrimSuffix(title+": "+b.Detail, ": ")
	b.TextWidth = b.Width - 28
	if b.IsLeaf() {
		b.TextWidth -= 14 + 11*len(b.Total)
	}
	b.Title = fit(title, b.TextWidth)
	b.Caption = subtitle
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
