package browse

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const (
	// maxRelated bounds the runs that are read, on each side of a run.
	maxRelated = 15
	maxTied    = 5000
)

// A Relative is a run that is linked to another, or that run itself.
type Relative struct {
	Row
	// Link is empty for the run itself.
	Link usage.Link
}

// Relatives returns a run and the nearest that it is linked to, in order of start, and
// reports whether there are more. Runs that only share a table are not among them. It
// returns none if the run has no such link.
func (s *Service) Relatives(ctx context.Context, id string) (relatives []Relative, more bool, err error) {
	record, err := s.query.Ledger.Find(ctx, id)
	if err != nil {
		return nil, false, err
	}
	r, err := record.Parse()
	if err != nil {
		return nil, false, err
	}
	links, err := s.linked(ctx, usage.Read(r).Ties())
	if err != nil {
		return nil, false, err
	}
	links[record.Seq] = ""
	seqs := slices.Sorted(maps.Keys(links))
	own, _ := slices.BinarySearch(seqs, record.Seq)
	nearest := seqs[max(own-maxRelated, 0):min(own+maxRelated+1, len(seqs))]
	rows, err := s.Rows(ctx, nearest)
	for _, row := range rows {
		if row.ID == record.ID || row.Standing != "" && row.AmendedBy == nil {
			relatives = append(relatives, Relative{row, links[row.Position]})
		}
	}
	if len(relatives) < 2 {
		return nil, false, err
	}
	slices.SortStableFunc(relatives, func(a, b Relative) int { return a.Started.Compare(b.Started) })
	return relatives, len(nearest) < len(seqs), err
}

// linked returns the most telling link to each run at the other end of some ties.
func (s *Service) linked(ctx context.Context, ties usage.Ties) (map[int64]usage.Link, error) {
	links := map[int64]usage.Link{}
	for _, link := range []usage.Link{usage.Conversation, usage.History, usage.SharedHistory, usage.Follows, usage.SpanLink, usage.FollowsRef, usage.Cites, usage.SameTrace} {
		for takers, side := range map[bool][]usage.Tie{true: ties.Gives, false: ties.Takes} {
			search := ledger.TieSearch{Link: link, Takers: takers, Limit: maxTied}
			for _, tie := range side {
				if tie.Link == link && !slices.Contains(search.Keys, tie.Key) {
					search.Keys = append(search.Keys, tie.Key)
				}
			}
			found, err := s.query.Ledger.Tied(ctx, search)
			if err != nil {
				return nil, err
			}
			for _, seq := range slices.Concat(slices.Collect(maps.Values(found))...) {
				links[seq] = cmp.Or(links[seq], link)
			}
		}
	}
	return links, nil
}
