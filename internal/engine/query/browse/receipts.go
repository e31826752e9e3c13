package browse

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
)

// A Row is a receipt in a list, as it stands at this moment.
type Row struct {
	query.Summary
	// Tools are those that a run called, in order and but for the Irreversible ones.
	Tools, Irreversible []string
	// Assets are the short names of what it used.
	Assets []string
	Opaque bool
}

// Receipts is a page of them.
type Receipts struct {
	Rows []Row
	Window
}

// Receipts returns a page of those that match, the latest to start first. The other orders
// are oldest, standing, agent and label.
func (s *Service) Receipts(ctx context.Context, f Filter, p Paging) (*Receipts, error) {
	seqs, window, err := s.Positions(ctx, f, p)
	if err != nil {
		return nil, err
	}
	rows, err := s.Rows(ctx, seqs)
	return &Receipts{rows, window}, err
}

// Positions is [Service.Receipts] without reading them.
func (s *Service) Positions(ctx context.Context, f Filter, p Paging) (seqs []int64, w Window, err error) {
	err = s.scan(ctx, f, func(q *selection) error {
		compare, err := chooseOrder(p.Sort, q.orders())
		if err != nil {
			return err
		}
		var picked []int
		picked, w = list{size: len(q.rows), matches: q.matches, compare: compare, key: q.cursorOf, find: q.indexOf}.page(p)
		for _, i := range picked {
			seqs = append(seqs, q.base+int64(i))
		}
		return nil
	})
	return seqs, w, err
}

func (c *census) cursorOf(i int) string { return strconv.FormatInt(c.base+int64(i), 10) }

func (c *census) indexOf(cursor string) int {
	seq, err := strconv.ParseInt(cursor, 10, 64)
	if err != nil || seq < c.base || seq-c.base >= int64(len(c.rows)) {
		return -1
	}
	return int(seq - c.base)
}

func (c *census) orders() map[string]order[int] {
	rows, profiles := c.rows, c.profiles.all
	newest := func(a, b int) int { return cmp.Or(cmp.Compare(rows[b].started, rows[a].started), b-a) }
	return map[string]order[int]{
		"": newest, "newest": newest,
		"oldest": func(a, b int) int { return newest(b, a) },
		// A receipt that is no run has the code 0, which wraps around to come last.
		"standing": func(a, b int) int { return cmp.Or(cmp.Compare(rows[a].standing-1, rows[b].standing-1), newest(a, b)) },
		"agent": func(a, b int) int {
			return cmp.Or(emptyLast(profiles[rows[a].profile].agent, profiles[rows[b].profile].agent), newest(a, b))
		},
		"label": func(a, b int) int { return cmp.Or(emptyLast(rows[a].label, rows[b].label), newest(a, b)) },
	}
}

func emptyLast(a, b string) int {
	if a == "" || b == "" {
		return len(b) - len(a)
	}
	return cmp.Compare(a, b)
}

// Rows reads the receipts at some positions, in that order.
func (s *Service) Rows(ctx context.Context, seqs []int64) ([]Row, error) {
	const headBytes = 16 << 10 // They nearly always hold a header.
	records, err := s.query.Ledger.Skim(ctx, seqs, headBytes, math.MaxInt)
	if err != nil {
		return nil, err
	}
	summaries, err := s.query.Summarize(ctx, records)
	if err != nil {
		return nil, err
	}
	rows := make([]Row, len(records))
	for i, record := range records {
		rows[i].Summary = summaries[i]
		if summaries[i].Kind != dbom.KindRun {
			continue
		}
		r, err := record.Parse()
		if err != nil {
			return nil, err
		}
		rows[i].addDeeds(usage.Read(r))
	}
	return rows, status.AddLabels(ctx, s.query.Ledger, s.query.LabelKey(), rows, func(r *Row) (string, *string) { return r.ID, &r.Label })
}

func (r *Row) addDeeds(run *usage.Run) {
	r.Irreversible, r.Opaque = run.Irreversible(), run.Has(usage.HidesData)
	add := func(names *[]string, name string) {
		if name != "" && !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	for i := range run.Items {
		item := &run.Items[i]
		if item.Type == dbom.TypeTool && !slices.Contains(r.Irreversible, item.Name) {
			add(&r.Tools, item.Name)
		}
		add(&r.Assets, query.ShortName(assetName(item)))
	}
}
