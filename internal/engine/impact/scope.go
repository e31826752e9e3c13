package impact

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"math/big"
	"math/bits"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A scope is what it takes to tell that a campaign has no bearing on a run. It is committed
// with its campaign, and is a small part of its size.
type scope struct {
	Asset string             `json:"asset,omitempty"`
	Signs []materiality.Sign `json:"signs,omitempty"`
	// Outlook is a [materiality.Outlook]. Campaigns with the same bytes are asked about together.
	Outlook jsontext.Value `json:"outlook"`
	// These are the times of the same names, in microseconds.
	Since   int64 `json:"since"`
	Start   int64 `json:"start"`
	LastUse int64 `json:"last_use"`
	Horizon int64 `json:"horizon"`
	// These are the lists of the same names in the campaign's reach.
	Traced   numberSet `json:"traced,omitempty"`
	Untraced numberSet `json:"untraced,omitempty"`
	Names    numberSet `json:"names,omitempty"`

	HasReach      bool `json:"has_reach,omitzero"`
	Strict        bool `json:"strict,omitzero"`
	FollowsWrites bool `json:"follows_writes,omitzero"`
	Unfinished    bool `json:"unfinished,omitzero"`
	// Due says that a pass has something to store even if no run is new.
	Due bool `json:"due,omitzero"`

	seq int64
}

// A numberSet is the bytes of a [big.Int] that has a bit for each member.
type numberSet []byte

func (s numberSet) has(number int) bool {
	return number/8 < len(s) && s[len(s)-1-number/8]&(1<<(number%8)) != 0
}

func (s numberSet) countAmong(others *big.Int) (n int) {
	both := new(big.Int).SetBytes(s)
	for _, word := range both.And(both, others).Bits() {
		n += bits.OnesCount(uint(word))
	}
	return n
}

// A numbering gives each table a number, which it keeps.
type numbering struct {
	id       string
	Datasets numberedList `json:"datasets"`
	Names    numberedList `json:"names"`
}

type numberedList []string

func (list numberedList) numbers() map[string]int {
	numbers := make(map[string]int, len(list))
	for number, text := range list {
		numbers[text] = number
	}
	return numbers
}

// setOf adds to the list what it lacks.
func (list *numberedList) setOf(texts []string) numberSet {
	if len(texts) == 0 {
		return nil
	}
	numbers := list.numbers()
	var set big.Int
	for _, text := range texts {
		if _, known := numbers[text]; !known {
			numbers[text] = len(*list)
			*list = append(*list, text)
		}
		set.SetBit(&set, numbers[text], 1)
	}
	return set.Bytes()
}

// numberingPrefix voids the scopes that other rules wrote.
var numberingPrefix = fmt.Sprint(materiality.ScopeVersion, " ")

// readNumbering returns a new one, which no scope has, if the stored one cannot be used.
func readNumbering(s db.Session) (*numbering, error) {
	n := new(numbering)
	var tables []byte
	if _, err := s.Row(`SELECT numbering, tables FROM campaign_index WHERE id = 1`, nil, &n.id, &tables); err != nil {
		return nil, err
	}
	usable := strings.HasPrefix(n.id, numberingPrefix) && json.Unmarshal(tables, n) == nil
	if !usable {
		return &numbering{id: numberingPrefix + rand.Text()}, nil
	}
	return n, nil
}

// readStamp returns what changes with any scope. It is random, so that a database which was
// restored never gives one again.
func readStamp(ctx context.Context, l *ledger.Ledger) (stamp string, err error) {
	_, err = l.Read(ctx).Row(`SELECT stamp FROM campaign_index WHERE id = 1`, nil, &stamp)
	return stamp, err
}

// encodeScope adds the campaign's tables to the numbering.
func (c *campaign) encodeScope(n *numbering) ([]byte, error) {
	rules := c.rules()
	outlook, err := json.Marshal(rules.Outlook(), json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	s := scope{
		Asset: c.Asset, Signs: rules.Signs(), Outlook: outlook,
		Since: c.Since.UnixMicro(), Start: rules.Start().UnixMicro(), LastUse: rules.LastUse().UnixMicro(), Horizon: c.horizon().UnixMicro(),
		HasReach: c.Reach != nil, Strict: c.strict(), FollowsWrites: c.followsWrites(), Unfinished: c.Unfinished,
		Due: c.Assessed < c.Counted || c.Quarantined > 0 && !c.Announced,
	}
	if c.Reach != nil {
		s.Traced = n.Datasets.setOf(c.Reach.Traced)
		s.Untraced = n.Datasets.setOf(c.Reach.Untraced)
		s.Names = n.Names.setOf(c.Reach.Names)
	}
	return json.Marshal(&s)
}

// storedScope returns nil if a campaign has none under a numbering.
func storedScope(s db.Session, seq int64, n *numbering) (body []byte, err error) {
	_, err = s.Row(`SELECT body FROM campaign_scopes WHERE seq = ? AND numbering = ?`, []any{seq, n.id}, &body)
	return body, err
}

// lockNumbering makes the writers of scopes take turns.
func lockNumbering(tx db.Session) (*numbering, error) {
	if err := tx.Serialize("campaign scopes"); err != nil {
		return nil, err
	}
	return readNumbering(tx)
}

// writeScope stores the campaign's scope. Unless that is new or always is set, it leaves the
// stamp, so that new findings make no process read the scopes again.
func (c *campaign) writeScope(tx db.Session, always bool) error {
	n, err := lockNumbering(tx)
	if err != nil {
		return err
	}
	stored, err := storedScope(tx, c.seq, n)
	if err != nil {
		return err
	}
	body, err := c.encodeScope(n)
	if err != nil || !always && bytes.Equal(body, stored) {
		return err
	}
	tables, err := json.Marshal(n)
	if err != nil {
		return err
	}
	err = tx.Exec(`INSERT INTO campaign_index (id, stamp, numbering, tables) VALUES (1, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET stamp = excluded.stamp, numbering = excluded.numbering, tables = excluded.tables`, rand.Text(), n.id, tables)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO campaign_scopes (seq, numbering, body) VALUES (?, ?, ?)
		ON CONFLICT (seq) DO UPDATE SET numbering = excluded.numbering, body = excluded.body`, c.seq, n.id, body)
}

// scopeDiffers reports whether the scope with a number is not the campaign's. To have none
// is no fault: the campaign is then read for every question.
func (c *campaign) scopeDiffers(ctx context.Context, l *ledger.Ledger, seq int64) (bool, error) {
	n, err := readNumbering(l.Read(ctx))
	if err != nil {
		return false, err
	}
	stored, err := storedScope(l.Read(ctx), seq, n)
	if stored == nil {
		return false, err
	}
	numbered := len(n.Datasets) + len(n.Names)
	want, err := c.encodeScope(n)
	return !bytes.Equal(want, stored) || len(n.Datasets)+len(n.Names) > numbered, err
}

// addScopes gives them to the campaigns that an earlier release stored.
func (e *Engine) addScopes(ctx context.Context) error {
	if e.scoped.Load() {
		return nil
	}
	n, err := readNumbering(e.Ledger.Read(ctx))
	if err != nil {
		return err
	}
	var lacking []int64
	var seq int64
	err = e.Ledger.Read(ctx).Each(`SELECT c.seq FROM campaigns c LEFT JOIN campaign_scopes s ON s.seq = c.seq AND s.numbering = ? WHERE s.seq IS NULL`,
		[]any{n.id}, func() error { lacking = append(lacking, seq); return nil }, &seq)
	if err != nil {
		return err
	}
	for _, seq := range lacking {
		if err := e.addScope(ctx, seq); err != nil {
			return err
		}
	}
	e.scoped.Store(true)
	return nil
}

func (e *Engine) addScope(ctx context.Context, seq int64) error {
	c, err := loadOne(ctx, e.Ledger, campaignFilter{Seq: &seq})
	if c == nil {
		return err
	}
	return e.Ledger.Write(ctx, func(tx db.Session) error {
		n, err := lockNumbering(tx)
		if err != nil {
			return err
		}
		// One that has come since is of a later revision.
		if stored, err := storedScope(tx, seq, n); stored != nil || err != nil {
			return err
		}
		return c.writeScope(tx, true)
	})
}
