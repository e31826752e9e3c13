package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/guard/review"
)

const entriesPerPage = 30

type queueView struct {
	Entries []review.Entry
	// Matching counts those on all pages, of which this has First to Last.
	Matching, First, Last int
	// Open, Mine and All count each tab's entries under the same filters.
	Open, Mine, All int
	// Earlier and Later are the numbers of the pages around this one, or 0.
	Earlier, Later int
	Kinds          []string
	States         []review.State
	Filtered       bool
}

// person returns whoever is signed in, as approvals know them.
func (c *Console) person(r *http.Request) (*plan.Person, error) {
	who := signin.From(r.Context())
	return c.planner.Person(r.Context(), who.Name, who.Subject)
}

func mayDecide(r *http.Request) bool { return signin.From(r.Context()).Role >= signin.Approver }

// entries returns the whole queue, and what tells those that wait for the person.
func (c *Console) entries(r *http.Request) (all []review.Entry, mine func(review.Entry) bool, err error) {
	person, err := c.person(r)
	if err != nil {
		return nil, nil, err
	}
	all, err = c.reviews.All(r.Context())
	return all, func(e review.Entry) bool { return mayDecide(r) && e.WaitsFor(person) }, err
}

func keep(entries []review.Entry, wanted func(review.Entry) bool) []review.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e review.Entry) bool { return !wanted(e) })
}

// waitingFor returns the newest entries that the person can act on, and how many there are.
func (c *Console) waitingFor(r *http.Request, limit int) (newest []review.Entry, total int, err error) {
	all, mine, err := c.entries(r)
	if err != nil {
		return nil, 0, err
	}
	waiting := keep(all, mine)
	return waiting[:min(len(waiting), limit)], len(waiting), nil
}

func (c *Console) queue(_ http.ResponseWriter, r *http.Request) (*page, error) {
	view := &queueView{Kinds: slices.Compact(slices.Sorted(maps.Values(review.KindNames))), States: review.States}
	search, kind, state := r.Form.Get("q"), r.Form.Get("kind"), review.State(r.Form.Get("state"))
	at, err := strconv.Atoi(cmp.Or(r.Form.Get("cursor"), "1"))
	if err != nil || at < 1 || state != "" && !slices.Contains(view.States, state) || kind != "" && !slices.Contains(view.Kinds, kind) {
		return nil, badRequest("The queue has no such page, kind or state. Open Review, and choose again.")
	}
	all, isMine, err := c.entries(r)
	if err != nil {
		return nil, err
	}
	view.Filtered = search != "" || kind != "" || state != ""
	all = keep(all, func(e review.Entry) bool {
		return e.Matches(search) && (kind == "" || e.KindName() == kind) && (state == "" || e.State == state)
	})
	listed, mine := keep(all, review.Entry.Open), keep(all, isMine)
	view.Open, view.Mine, view.All = len(listed), len(mine), len(all)
	if r.Form.Get("all") != "" {
		listed = all
	} else if r.Form.Get("mine") != "" {
		listed = mine
	}
	view.show(listed, at)
	return &page{template: "plans", Title: "Review", Section: "/plans", Data: view}, nil
}

// show takes a page of entries, or the last one if the queue has shrunk.
func (v *queueView) show(entries []review.Entry, at int) {
	pages := max((len(entries)+entriesPerPage-1)/entriesPerPage, 1)
	at = min(at, pages)
	v.Matching, v.First, v.Last = len(entries), (at-1)*entriesPerPage+1, min(at*entriesPerPage, len(entries))
	v.Entries, v.Earlier = entries[v.First-1:v.Last], at-1
	if at < pages {
		v.Later = at + 1
	}
}
