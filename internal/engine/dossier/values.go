package dossier

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/engine/reveal"
	"github.com/counterfoil-dev/counterfoil/internal/format/dossierfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// choice is [ID:]N[.MEMBER].
var choice = lazy.Regexp(`^(?:(.+):)?(\d{1,6})(?:\.(\w+))?$`)

// Targets returns the values that some choices name, or with none all those of the decisions.
// A choice is "answer", or an item's number as N, N.MEMBER, ID:N or ID:N.MEMBER.
func (d *Dossier) Targets(choices []string) (targets []*reveal.Target, err error) {
	var all []*reveal.Target
	for _, r := range d.decisions {
		all = append(all, reveal.All(r)...)
	}
	if len(choices) == 0 {
		return all, nil
	}
	for _, text := range choices {
		chosen := slices.DeleteFunc(slices.Clone(all), func(t *reveal.Target) bool { return !t.IsAnswer() })
		if text != "answer" {
			chosen, err = d.choose(text)
		}
		if err != nil {
			return nil, err
		}
		if len(chosen) == 0 {
			return nil, errors.New("no answer was recorded; see counterfoil show for what was")
		}
		targets = append(targets, chosen...)
	}
	return targets, nil
}

func (d *Dossier) choose(text string) ([]*reveal.Target, error) {
	parts := choice.FindStringSubmatch(text)
	if parts == nil {
		return nil, fmt.Errorf("%.80q is not an item; give answer, a number from counterfoil show, or one of its values, as in 2.input", text)
	}
	var ids []string
	var named []*receipt.Receipt
	for _, r := range d.decisions {
		ids = append(ids, hashid.Short(r.ID()))
		if strings.HasPrefix(hashid.Digits(r.ID()), hashid.Digits(strings.ToLower(parts[1]))) {
			named = append(named, r)
		}
	}
	if len(named) != 1 {
		return nil, fmt.Errorf("say which run the item is of, as in %s:%s; the dossier is about %s", ids[0], parts[2], strings.Join(ids, ", "))
	}
	index, _ := strconv.Atoi(parts[2]) // It has at most six digits.
	target, err := reveal.Choose(named[0], index, parts[3])
	if err != nil {
		return nil, err
	}
	return target.Each(), nil
}

// Show adds values to the page. Each must open a commitment of one of the decisions.
func (d *Dossier) Show(openings ...*receipt.Opening) error {
	type place struct {
		receipt, member string
		item            int
	}
	shown := map[place]bool{}
	for _, v := range d.Contents.Values {
		shown[place{v.Receipt, v.Member, v.Item}] = true
	}
	for _, o := range openings {
		i := slices.IndexFunc(d.decisions, func(r *receipt.Receipt) bool { return r.ID() == o.Receipt })
		if i < 0 {
			return fmt.Errorf("it opens %s, which the dossier is not about", hashid.Short(o.Receipt))
		}
		if err := d.decisions[i].CheckOpening(o); err != nil {
			return err
		}
		if at := (place{o.Receipt, o.Member, o.Item}); !shown[at] {
			shown[at] = true
			d.Contents.Values = append(d.Contents.Values, dossierfile.ValueOf(o))
		}
	}
	return nil
}
