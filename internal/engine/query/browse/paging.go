package browse

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

// Paging asks for one page of a list. The zero value is the first, in the list's own order.
type Paging struct {
	// After is the Next of a [Window], and Before its Previous.
	After, Before string
	Sort          string
	// Limit is [query.DefaultLimit] if zero.
	Limit int
}

// A Window says where a page lies among all that match. Its rows count from 1.
type Window struct {
	Total, First, Last int
	Previous, Next     string
}

// An order compares two things. Ties go by their place in the list.
type order[T any] func(a, b T) int

func chooseOrder[T any](name string, orders map[string]order[T]) (order[T], error) {
	if chosen := orders[name]; chosen != nil {
		return chosen, nil
	}
	names := slices.Sorted(maps.Keys(orders))[1:] // The first is the empty name of the default.
	return nil, query.BadInput("this list cannot be sorted by %.40q; use %s", name, strings.Join(names, ", "))
}

// A list has things at the indexes below its size.
type list struct {
	size    int
	matches func(i int) bool
	compare order[int]
	// key gives the cursor for a thing, and find its index or -1.
	key  func(i int) string
	find func(key string) int
}

// page returns the indexes on a page. It makes one pass, and sorts only a few pages'
// worth. A cursor that leads nowhere any more gives the first page.
func (l list) page(p Paging) (picked []int, w Window) {
	limit, pivot, sign := cmp.Or(p.Limit, query.DefaultLimit), -1, 1
	if cursor := cmp.Or(p.Before, p.After); cursor != "" {
		pivot = l.find(cursor)
	}
	if pivot >= 0 && p.Before != "" {
		sign = -1
	}
	compare := func(a, b int) int { return sign * cmp.Or(l.compare(a, b), cmp.Compare(a, b)) }
	// Starting at the end that comes first lets most things be turned down by one comparison.
	i, step := 0, 1
	if l.size > 0 && compare(0, l.size-1) > 0 {
		i, step = l.size-1, -1
	}
	ahead, worst := 0, -1
	for ; i >= 0 && i < l.size; i += step {
		if !l.matches(i) {
			continue
		}
		w.Total++
		if pivot >= 0 && compare(i, pivot) <= 0 {
			continue
		}
		ahead++
		if worst < 0 || compare(i, worst) < 0 {
			picked = append(picked, i)
		}
		if len(picked) == 2*limit {
			slices.SortFunc(picked, compare)
			picked, worst = picked[:limit], picked[limit-1]
		}
	}
	if pivot >= 0 && (ahead == 0 || sign < 0 && ahead < limit) {
		return l.page(Paging{Limit: limit})
	}
	slices.SortFunc(picked, compare)
	picked = picked[:min(len(picked), limit)]
	w.First = w.Total - ahead + 1
	if sign < 0 {
		slices.Reverse(picked)
		w.First = ahead - len(picked) + 1
	}
	w.Last = w.First + len(picked) - 1
	if w.First > 1 {
		w.Previous = l.key(picked[0])
	}
	if w.Last < w.Total {
		w.Next = l.key(picked[len(picked)-1])
	}
	return picked, w
}

// pageOf is [list.page] for a slice.
func pageOf[T any](all []T, p Paging, orders map[string]order[*T], key func(*T) string, matches func(*T) bool) ([]T, Window, error) {
	compare, err := chooseOrder(p.Sort, orders)
	if err != nil {
		return nil, Window{}, err
	}
	picked, w := list{
		size:    len(all),
		matches: func(i int) bool { return matches(&all[i]) },
		compare: func(a, b int) int { return compare(&all[a], &all[b]) },
		key:     func(i int) string { return key(&all[i]) },
		find: func(cursor string) int {
			for i := range all {
				if key(&all[i]) == cursor {
					return i
				}
			}
			return -1
		},
	}.page(p)
	page := make([]T, len(picked))
	for i, index := range picked {
		page[i] = all[index]
	}
	return page, w, nil
}

// Everything is a limit that no list reaches.
const Everything = 1 << 29
