package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Settings say which receipts become Documents.
type Settings struct {
	Receipts       string   `yaml:"receipts" flag:"publish" help:"{which} receipts are published: confirmed, all, quarantined or none"`
	Agents         []string `yaml:"agents" help:"publish only the receipts of these agents"`
	Searchable     bool     `yaml:"searchable" help:"show the Documents in DataHub's search"`
	RelateReceipts bool     `yaml:"relate_receipts" help:"also relate each receipt's own Document to its assets, where it can hide those that people wrote"`
}

// Options say how the Documents appear.
func (s *Settings) Options() datahub.PublishOptions {
	return datahub.PublishOptions{Searchable: s.Searchable, Unrelated: !s.RelateReceipts}
}

// The values of Settings.Receipts.
const (
	Confirmed   = "confirmed"
	All         = "all"
	Quarantined = "quarantined"
	None        = "none"
)

// Validate checks the settings.
func (s *Settings) Validate() error {
	choices := []string{Confirmed, All, Quarantined, None}
	if !slices.Contains(choices, s.Receipts) {
		return fmt.Errorf("publish.receipts is %q; use one of %s", s.Receipts, strings.Join(choices, ", "))
	}
	return nil
}

// These bound one batch where few receipts are selected, or large ones.
const (
	maxScanned    = 20 * datahub.BatchSize
	maxBatchBytes = 16 << 20
)

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func (p *Publisher) server() string { return digest(strings.TrimRight(strings.TrimSpace(p.URL), "/")) }

// layoutVersion grows when a release needs the Documents that were published before it to be written again.
const layoutVersion = 1

// layout stands for all that decides how a Document appears.
func (s *Settings) layout() int64 {
	layout := int64(layoutVersion << 2)
	if s.Searchable {
		layout |= 1
	}
	if s.RelateReceipts {
		layout |= 2
	}
	return layout
}

// A start says where publication takes up the log.
type start struct {
	cursor string
	// earlier is how much of the log may have Documents of another layout.
	earlier int64
	// begin records a new generation.
	begin []jobs.Work
}

func (s start) record(tx db.Session) error {
	for _, work := range s.begin {
		if err := jobs.Commit(tx, work); err != nil {
			return err
		}
	}
	return nil
}

// startingPoint names the cursor after the server and the selection, so that any
// other starts at the head of the log and misses nothing. A change of layout starts
// a new generation of the server's cursors, since going back to an old one would
// leave Documents as they last were.
func (p *Publisher) startingPoint(ctx context.Context) (s start, err error) {
	prefix := "publish " + p.server() + " "
	var generation, layout int64
	for name, value := range map[string]*int64{"generation": &generation, "layout": &layout, "earlier": &s.earlier} {
		if *value, err = jobs.Cursor(ctx, p.Ledger, prefix+name); err != nil {
			return s, err
		}
	}
	if layout != p.Settings.layout() {
		generation++
		s.earlier, err = p.publishedSoFar(ctx, prefix)
		s.begin = []jobs.Work{
			{Cursor: prefix + "generation", Seq: generation}, {Cursor: prefix + "earlier", Seq: s.earlier}, {Cursor: prefix + "layout", Seq: p.Settings.layout()},
		}
	}
	agents := slices.Compact(slices.Sorted(slices.Values(p.Settings.Agents)))
	s.cursor = fmt.Sprintf("%s%d %s %s", prefix, generation, p.Settings.Receipts, digest(agents...))
	return s, err
}

// publishedSoFar returns the size of the log if a cursor or a quarantine can have made Documents of it.
func (p *Publisher) publishedSoFar(ctx context.Context, prefix string) (int64, error) {
	followed, err := jobs.HasCursor(ctx, p.Ledger, prefix)
	if err != nil {
		return 0, err
	}
	for _, err := range p.Ledger.Records(ctx, ledger.Filter{Kind: dbom.KindCampaign}) {
		if err != nil {
			return 0, err
		}
		followed = true
		break
	}
	if !followed {
		return 0, nil
	}
	return p.Ledger.Size(ctx)
}

// position returns the cursor. The name is settled once, or else two processes
// that disagree about the layout would undo each other's work for ever.
func (p *Publisher) position(ctx context.Context) (int64, error) {
	if p.cursor == "" {
		s, err := p.startingPoint(ctx)
		if err == nil && s.begin != nil {
			err = p.Ledger.Write(ctx, s.record)
		}
		if err != nil {
			return 0, err
		}
		p.cursor = s.cursor
		p.earlier = s.earlier
	}
	return jobs.Cursor(ctx, p.Ledger, p.cursor)
}

// follows reports whether the settings select receipts from the log at all.
func (p *Publisher) follows() bool {
	return p.Settings.Receipts == Confirmed || p.Settings.Receipts == All
}

// whole is false for a pruned receipt, whose Document must not come back.
func whole(r *receipt.Receipt) bool { return r.Shown() == r.Header().Size }

// eligible is the part of the selection that needs no catalog.
func (p *Publisher) eligible(r *receipt.Receipt) bool {
	// Planning for a rights event changes nothing outside the ledger.
	if statement.ReadVerdict(r.Header()).Request == "rights" {
		return false
	}
	agents := p.Settings.Agents
	hasAgent := len(agents) == 0 || slices.Contains(agents, r.Header().Agent)
	hasAsset := p.Settings.Receipts == All
	for _, item := range r.Items() {
		hasAgent = hasAgent || item.Type == dbom.TypeAgent && slices.Contains(agents, item.Name)
		hasAsset = hasAsset || item.URN != ""
	}
	return p.follows() && hasAgent && hasAsset
}

// A batch is a stretch of the log.
type batch struct {
	receipts []*receipt.Receipt
	// damaged holds the error of each row that is no receipt, by id.
	damaged map[string]error
	next    int64
	// full is set if the stretch ended early.
	full bool
}

// scan reads on from a position until it has a batch of whole receipts to keep.
func (p *Publisher) scan(ctx context.Context, from, before int64, keep func(*receipt.Receipt) bool) (*batch, error) {
	b, size := &batch{next: from, damaged: map[string]error{}}, 0
	for record, err := range p.Ledger.Records(ctx, ledger.Filter{FromSeq: from, BeforeSeq: &before}) {
		if err != nil {
			return nil, err
		}
		if r, err := record.Parse(); err != nil {
			b.damaged[record.ID] = err
		} else if whole(r) && keep(r) {
			b.receipts = append(b.receipts, r)
			size = size + len(record.Body)
		}
		b.next = record.Seq + 1
		if len(b.receipts) == datahub.BatchSize || size >= maxBatchBytes || b.next-from >= maxScanned {
			b.full = b.next < before
			break
		}
	}
	return b, nil
}

// split parts whole receipts into those that the settings select and the rest.
func (p *Publisher) split(ctx context.Context, receipts []*receipt.Receipt) (selected, rest []*receipt.Receipt, err error) {
	var candidates []*receipt.Receipt
	for _, r := range receipts {
		if p.eligible(r) {
			candidates = append(candidates, r)
		} else {
			rest = append(rest, r)
		}
	}
	if p.Settings.Receipts == All || len(candidates) == 0 {
		return candidates, rest, nil
	}
	assets := make([][]string, len(candidates))
	for i, r := range candidates {
		for _, item := range r.Items() {
			if item.URN != "" {
				assets[i] = append(assets[i], item.URN)
			}
		}
	}
	confirmed, err := p.confirm(ctx, slices.Concat(assets...))
	for i, r := range candidates {
		if slices.ContainsFunc(assets[i], func(asset string) bool { return confirmed[asset] }) {
			selected = append(selected, r)
		} else {
			rest = append(rest, r)
		}
	}
	return selected, rest, err
}

// confirm asks the files and then the server. It uses no cache, since a stale
// "absent" would pass a receipt over for good.
func (p *Publisher) confirm(ctx context.Context, assets []string) (confirmed map[string]bool, err error) {
	if p.Files == nil && p.Client == nil {
		return nil, errors.New("there is no catalog to confirm assets; give --catalog FILE or --datahub URL, or use --publish all")
	}
	confirmed = map[string]bool{}
	assets = slices.Compact(slices.Sorted(slices.Values(assets)))
	if p.Files != nil {
		inFiles, err := p.Files.Exists(ctx, assets...)
		if err != nil {
			return nil, err
		}
		maps.Copy(confirmed, inFiles)
	}
	if p.Client != nil {
		onServer, err := p.Client.Exists(ctx, slices.DeleteFunc(assets, func(asset string) bool { return confirmed[asset] })...)
		if err != nil {
			return nil, err
		}
		maps.Copy(confirmed, onServer)
	}
	return confirmed, nil
}
