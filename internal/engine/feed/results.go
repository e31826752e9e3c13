package feed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

// AddResults adds the checks and rebuilds of a pipeline to the delivery. A warning is within what
// the test's author allows: it ends a failure, but is no pass that a later failure can start from.
func (d *Delivery) AddResults(results catalog.Results) error {
	type run struct {
		check string
		at    time.Time
	}
	index := map[run]int{}
	for _, check := range results.Checks {
		if err := d.CheckReport(check.Asset, check.At); err != nil {
			return fmt.Errorf("the check %.80q: %w", check.Name, err)
		}
		if !isStorable(check.URN) {
			return fmt.Errorf("the name of the check %.80q is too long or holds a control character", check.Name)
		}
		// One run of a test can be about several tables.
		i, known := index[run{check.URN, check.At}]
		if !known {
			i, index[run{check.URN, check.At}] = len(d.Observations), len(d.Observations)
			o := change.Observation{Entity: check.URN, Aspect: RunAspect, Source: change.Sampled, Position: change.Position{At: check.At}}
			d.Observations = append(d.Observations, o)
		}
		switch o := &d.Observations[i]; {
		case check.Passed:
			o.Passed = cmp.Or(check.Started, check.At)
		case check.Warning:
			d.Warnings++
		default:
			o.After.Marks = append(o.After.Marks, marksOf(check)...)
		}
	}
	for _, rebuild := range results.Rebuilds {
		if err := d.CheckReport(rebuild.Asset, rebuild.At); err != nil {
			return fmt.Errorf("a build of %.200q: %w", rebuild.Asset, err)
		}
	}
	d.Rebuilds = append(d.Rebuilds, results.Rebuilds...)
	return nil
}

// CheckReport refuses news of an asset that could not be stored, and otherwise moves Until on to its time.
func (d *Delivery) CheckReport(asset string, at time.Time) error {
	if !isStorable(asset) {
		return errors.New("a table's name is too long or holds a control character")
	}
	if at.Year() < 1980 {
		return errors.New("it is dated before 1980; correct its time")
	}
	if err := change.CheckTime(at); err != nil {
		return err
	}
	if at.After(d.Until) {
		d.Until = at
	}
	return nil
}

func marksOf(failed catalog.Check) (marks []change.Mark) {
	mark := change.Mark{Asset: failed.Asset, Kind: change.AssertionFailed, Cause: failed.URN}
	if failed.Freshness {
		mark.Kind = change.FreshnessIncident
	}
	if failed.Freshness || failed.OfRows || len(failed.Columns) == 0 {
		return []change.Mark{mark}
	}
	for _, mark.Field = range slices.Compact(slices.Sorted(slices.Values(failed.Columns))) {
		marks = append(marks, mark)
	}
	return marks
}
