package impact

import (
	"cmp"
	"context"
	"iter"
	"math"
	"math/big"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A campaignIndex has the scopes of a ledger's campaigns as they were at a stamp or later. It
// only ever spares work: each campaign that it does not rule out is assessed in full.
//
// It is safe for concurrent use. Its sets have a bit for each place in scopes.
type campaignIndex struct {
	ledger *ledger.Ledger
	stamp  string
	// floor is the earliest horizon that it has.
	floor time.Time

	// scopes come oldest first.
	scopes []*scope
	// unscoped are the campaigns of which it knows nothing. They are in every set.
	everyone, unscoped, unfinished, strict, writeFollowers big.Int
	bySign                                                 map[materiality.Sign][]int
	outlooks                                               map[string]*outlook

	numbering *numbering
	datasets  map[string]int
	byName    func() map[string][]int

	// doubters holds the campaigns to which a table is of unknown origin.
	doubters *lru.Cache[materiality.Table, *big.Int]
	parsed   *lru.Cache[campaignVersion, *campaign]
}

// An outlook is one with the campaigns that have it.
type outlook struct {
	materiality.Outlook
	members big.Int
}

// A campaignVersion has the size too, since a row can be changed behind the engine's back.
type campaignVersion struct{ seq, revision, size int64 }

// A keptIndex is the latest that this process has read of a ledger.
type keptIndex struct {
	mu    sync.Mutex
	index *campaignIndex
}

var keptIndexes, _ = lru.New[*ledger.Ledger, *keptIndex](8) // Only a size below 1 fails.

// recently is how far back most questions reach. They need none of the campaigns that ended earlier.
const recently = 24 * time.Hour

// indexOf returns an index that has every campaign whose horizon a time reaches, with all that
// any process had committed when it was called.
func indexOf(ctx context.Context, l *ledger.Ledger, reaching time.Time) (*campaignIndex, error) {
	stamp, err := readStamp(ctx, l)
	if err != nil {
		return nil, err
	}
	kept, found := keptIndexes.Get(l)
	if !found {
		kept = new(keptIndex)
		keptIndexes.Add(l, kept)
	}
	kept.mu.Lock()
	defer kept.mu.Unlock()
	// With no stamp, nothing shows that the campaigns are as they were.
	if x := kept.index; x != nil && stamp != "" && x.stamp == stamp && !reaching.Before(x.floor) {
		return x, nil
	}
	floor := time.Now().Add(-recently)
	if reaching.Before(floor) {
		floor = time.Time{}
	}
	kept.index, err = readIndex(ctx, l, stamp, floor)
	return kept.index, err
}

func readIndex(ctx context.Context, l *ledger.Ledger, stamp string, floor time.Time) (*campaignIndex, error) {
	type row struct {
		seq, horizon    int64
		numbering, body []byte
	}
	var rows []row
	var next row
	err := l.Read(ctx).Each(`SELECT c.seq, c.horizon, s.numbering, s.body FROM campaigns c LEFT JOIN campaign_scopes s ON s.seq = c.seq WHERE c.horizon >= ?`,
		[]any{floor.UnixMicro()}, func() error { rows = append(rows, next); return nil }, &next.seq, &next.horizon, &next.numbering, &next.body)
	if err != nil {
		return nil, err
	}
	// The numbering is read last, so that it has every table of the scopes.
	n, err := readNumbering(l.Read(ctx))
	if err != nil {
		return nil, err
	}
	x := newIndex(l, stamp, floor, n)
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.seq, b.seq) })
	for _, r := range rows {
		s := &scope{seq: r.seq}
		usable := string(r.numbering) == n.id && json.Unmarshal(r.body, s) == nil && x.learnOutlook(s)
		if !usable {
			s = &scope{seq: r.seq, Since: math.MinInt64, Start: math.MinInt64, LastUse: math.MaxInt64, Horizon: r.horizon}
		}
		x.add(s)
	}
	return x, nil
}

func newIndex(l *ledger.Ledger, stamp string, floor time.Time, n *numbering) *campaignIndex {
	x := &campaignIndex{
		ledger: l, stamp: stamp, floor: floor, numbering: n, datasets: n.Datasets.numbers(),
		bySign: map[materiality.Sign][]int{}, outlooks: map[string]*outlook{},
	}
	x.byName = sync.OnceValue(func() map[string][]int {
		byName := map[string][]int{}
		for number, dataset := range n.Datasets {
			key := materiality.DatasetKey(dataset)
			byName[key] = append(byName[key], number)
		}
		return byName
	})
	// The sizes are positive.
	x.doubters, _ = lru.New[materiality.Table, *big.Int](16_384)
	x.parsed, _ = lru.New[campaignVersion, *campaign](128)
	return x
}

// learnOutlook reports whether that of a scope can be read.
func (x *campaignIndex) learnOutlook(s *scope) bool {
	if x.outlooks[string(s.Outlook)] != nil {
		return true
	}
	o := new(outlook)
	if json.Unmarshal(s.Outlook, &o.Outlook) != nil {
		return false
	}
	x.outlooks[string(s.Outlook)] = o
	return true
}

func (x *campaignIndex) add(s *scope) {
	place, unscoped := len(x.scopes), s.Outlook == nil
	x.scopes = append(x.scopes, s)
	for set, member := range map[*big.Int]bool{
		&x.everyone: true, &x.unscoped: false, &x.unfinished: s.Unfinished, &x.strict: s.Strict, &x.writeFollowers: s.FollowsWrites,
	} {
		if member || unscoped {
			include(set, place)
		}
	}
	for _, sign := range s.Signs {
		x.bySign[sign] = append(x.bySign[sign], place)
	}
	if !unscoped {
		include(&x.outlooks[string(s.Outlook)].members, place)
	}
}

func include(set *big.Int, place int) { set.SetBit(set, place, 1) }

// places yields the members of a set, the highest first.
func places(set *big.Int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for place := set.BitLen() - 1; place >= 0; place-- {
			if set.Bit(place) == 1 && !yield(place) {
				return
			}
		}
	}
}

func (x *campaignIndex) allFinished() bool { return x.unfinished.Sign() == 0 }

// using returns the campaigns whose cause may be among some uses.
func (x *campaignIndex) using(uses materiality.Uses) *big.Int {
	set := new(big.Int).Set(&x.unscoped)
	for _, sign := range uses.Signs() {
		for _, place := range x.bySign[sign] {
			include(set, place)
		}
	}
	return set
}

// placeOf finds a campaign by its number.
func (x *campaignIndex) placeOf(seq int64) (place int, found bool) {
	return slices.BinarySearchFunc(x.scopes, seq, func(s *scope, seq int64) int { return cmp.Compare(s.seq, seq) })
}

// doubting returns the campaigns to which a table is of unknown origin. It must not be changed.
func (x *campaignIndex) doubting(table materiality.Table) *big.Int {
	if set, found := x.doubters.Get(table); found {
		return set
	}
	var related []int
	if number, known := x.datasets[table.URN]; known {
		related = []int{number}
	} else if table.URN == "" {
		related = x.byName()[table.NameKey()]
	}
	set := new(big.Int)
	for _, o := range x.outlooks {
		x.addDoubters(set, o, table, related)
	}
	x.doubters.Add(table, set)
	return set
}

// addDoubters asks the rules once for each way in which campaigns list the datasets that a table may be.
func (x *campaignIndex) addDoubters(set *big.Int, o *outlook, table materiality.Table, related []int) {
	const traced, untraced = 1, 2
	listing, doubts := make([]byte, len(related)), map[string]bool{}
	listed := func(as byte) (datasets []string) {
		for i, number := range related {
			if listing[i]&as != 0 {
				datasets = append(datasets, x.numbering.Datasets[number])
			}
		}
		return datasets
	}
	for place := range places(&o.members) {
		s := x.scopes[place]
		clear(listing)
		for i, number := range related {
			if s.Traced.has(number) {
				listing[i] |= traced
			}
			if s.Untraced.has(number) {
				listing[i] |= untraced
			}
		}
		doubted, asked := doubts[string(listing)]
		if !asked {
			doubted = o.Doubts(table, listed(traced), listed(untraced))
			doubts[string(listing)] = doubted
		}
		// No campaign lists its own asset.
		if doubted && (table.URN == "" || table.URN != s.Asset) {
			include(set, place)
		}
	}
}

// campaign returns one as it is now, which must not be changed, or nil if it is gone.
func (x *campaignIndex) campaign(ctx context.Context, seq int64) (*campaign, error) {
	v := campaignVersion{seq: seq}
	found, err := x.ledger.Read(ctx).Row(`SELECT revision, length(body) FROM campaigns WHERE seq = ?`, []any{seq}, &v.revision, &v.size)
	if !found {
		return nil, err
	}
	if c, found := x.parsed.Get(v); found {
		return c, nil
	}
	c, err := loadOne(ctx, x.ledger, campaignFilter{Seq: &seq})
	if c == nil {
		return nil, err
	}
	c.rules() // From here on it is only read.
	for _, old := range x.parsed.Keys() {
		if old.seq == seq {
			x.parsed.Remove(old)
		}
	}
	// A key that could not be read may be there next time.
	if c.key != nil {
		x.parsed.Add(v, c)
	}
	return c, nil
}
