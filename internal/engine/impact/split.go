package impact

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
)

// A campaign's header lists its changes, and AWS KMS signs only a short one. With such a key,
// a large set of changes is split, and each piece gets a campaign.

const (
	// otherMembers is the most that a header takes besides its asset and its changes.
	otherMembers = 1400
	// endMembers is what a change gains when it is renewed and ends.
	endMembers = 90
)

func roomForChanges(asset string) int { return keyring.MaxAWSMessage - otherMembers - len(asset) }

func sizeInHeader(c change.Change) int {
	data, _ := json.Marshal(c) // Its set or its request has been checked.
	if c.CanEnd() || c.Kind == materiality.Recalled {
		return len(data) + endMembers
	}
	return len(data) + len(",")
}

// split returns the changes in a set that open a campaign, in pieces that fit a short header,
// or nil if the whole does. It depends on nothing else, so the pieces can be found again.
func split(set change.Set) (pieces []change.Set) {
	room, left, trimmed := roomForChanges(set.Asset()), 0, false
	for _, each := range set.Changes {
		if each.Ended || !materiality.Matters(each) {
			continue
		}
		// A nested type can be of any length, and no rule reads it.
		if sizeInHeader(each) > room {
			each, trimmed = withoutTypes(each), true
		}
		size := sizeInHeader(each)
		if size > left {
			pieces = append(pieces, change.Set{})
			left = room
		}
		last := &pieces[len(pieces)-1]
		last.Changes = append(last.Changes, each)
		left -= size
	}
	if len(pieces) == 1 && !trimmed {
		return nil
	}
	return pieces
}

func withoutTypes(c change.Change) change.Change {
	c.OldType, c.NewType = "", ""
	return c
}

// checkRoom refuses a recall whose later parts might not be signed.
func (e *Engine) checkRoom(c *campaign) error {
	keys, err := e.Keyring.Keys()
	if err != nil || !keys.LimitsHeaders() {
		return err
	}
	left := roomForChanges(c.Asset)
	fitting := slices.IndexFunc(c.Changes, func(each materiality.Cause) bool {
		left -= sizeInHeader(each.Change)
		return left < 0
	})
	if fitting < 0 {
		return nil
	}
	return badInput("a key in AWS KMS can sign a recall of only %d of these columns; recall them in several steps, or recall the whole asset", fitting)
}
