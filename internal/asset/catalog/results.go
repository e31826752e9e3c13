package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// Results are what the runs of a pipeline report. They hold names and times, and no rows or messages.
type Results struct {
	Checks   []Check
	Rebuilds []Rebuild
}

// A Check is one run of a test of an asset. One that could not run is not reported.
type Check struct {
	// URN is that of an assertion, the same in each run of the test. Name is for people.
	URN, Name string
	Asset     string
	// Columns is empty if the test is of the whole asset.
	Columns []string
	// OfRows says that a failure spoils whole rows, as duplicates do, whatever columns show it.
	OfRows    bool
	Freshness bool
	Passed    bool
	// Warning marks a failure that the test's author does not count as an error.
	Warning bool
	// The test saw the data as it was at some time from Started to At.
	Started, At time.Time
}

// A Rebuild is one successful build of a table.
type Rebuild struct {
	Asset string
	// It read its inputs no earlier than Started, and readers saw the result by At.
	Started, At time.Time
	// Partial says that older rows were kept, as in an incremental model, so bad ones may remain.
	Partial bool
}

// Sort puts both lists in order of time.
func (r *Results) Sort() {
	slices.SortStableFunc(r.Checks, func(a, b Check) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.URN, b.URN)) })
	slices.SortStableFunc(r.Rebuilds, func(a, b Rebuild) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Asset, b.Asset)) })
}

// IsOfRows reports whether a kind of test finds rows that should not be there, or that are missing.
func IsOfRows(test string) bool { return rowTest.MatchString(test) }

var rowTest = lazy.Regexp(`(?i)unique|duplicate|distinct|row_?count|recency|at_least_one`)

var columnName = lazy.Regexp("^(?:[\\pL\\pN_$.]+|\"[^\"]+\"|`[^`]+`)$")

// CheckedColumns returns the columns that a test names, unquoted. If one is an expression
// it returns none, so that the test is of the whole asset.
func CheckedColumns(names ...string) (columns []string) {
	for _, name := range names {
		switch {
		case name == "":
		case !columnName.MatchString(name):
			return nil
		default:
			columns = append(columns, strings.Trim(name, "\"`"))
		}
	}
	return columns
}
