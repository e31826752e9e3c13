package recompute

import (
	"cmp"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// compare fills in the report.
func (a *assessment) compare() {
	a.findGiven()
	r := a.report
	r.Recomputed = true
	nodes := a.solve(a.log.size, nil)
	var doubted []int
	for i, n := range nodes {
		switch {
		case !a.agrees(n):
			doubted = append(doubted, i)
		case n.Direct.Blind() && !n.Replaced() && !a.keyed.Lists(n):
			r.Unknown++
		}
	}
	if len(a.supersededAcceptances()) > 0 {
		doubted = a.differingAt(a.log.size, doubted)
	}
	// The log goes on while a campaign is assessed, and after its last part. A finding that
	// was right at either of those sizes has only been overtaken.
	wrong := a.differingAt(a.position, a.differingAt(a.assessed, doubted))
	for _, i := range doubted {
		n := nodes[i]
		_, neverRight := slices.BinarySearch(wrong, i)
		r.Differences = append(r.Differences, Difference{
			Receipt: n.ID, Sealed: describe(a.findings[n.ID]), Recomputed: describe(new(a.keyed.Result(n))), Behind: !neverRight || a.latest.Unfinished,
		})
	}
	r.Runs, r.Early = len(nodes)-len(a.given), len(a.early)
	r.conclude()
	a.checkCounts()
	r.noteClaims(a.campaign)
}

// differingAt returns those of some runs, by index, whose findings were wrong at a size of the log.
func (a *assessment) differingAt(size int64, runs []int) []int {
	views := [][]*linkage.Release{nil}
	if lapsed := a.supersededAcceptances(); lapsed != nil {
		views = append(views, lapsed)
	}
	for _, releases := range views {
		if len(runs) == 0 {
			break
		}
		nodes := a.solve(size, releases)
		runs = slices.DeleteFunc(slices.Clone(runs), func(i int) bool {
			if i >= len(nodes) {
				return a.findings[a.log.runs[i].node.ID] == nil
			}
			return a.agrees(nodes[i])
		})
	}
	return runs
}

// supersededAcceptances returns those that the findings about their runs no longer name. The
// runs that rest on one keep it, unless the campaign had not taken it up by then.
func (a *assessment) supersededAcceptances() (releases []*linkage.Release) {
	for _, release := range a.acceptances {
		if _, superseded := a.log.supersessions[release.Run]; superseded {
			releases = append(releases, release)
		}
	}
	return releases
}

// findGiven notes the runs that were pruned, and those with findings that lead through one.
func (a *assessment) findGiven() {
	for _, run := range a.log.runs {
		if id := run.node.ID; run.node.Withheld {
			a.given[id] = true
			if !a.log.pruned[id] {
				a.report.unrecorded = append(a.report.unrecorded, id)
			}
		}
	}
	a.report.Pruned = len(a.given)
	if a.report.Pruned == 0 {
		return
	}
	var through []string
	for id, f := range a.findings {
		if _, known := a.log.indexes[id]; known && !a.given[id] && (f.Skipped > 0 || a.anyGiven(f.Chain)) {
			through = append(through, id)
		}
	}
	for _, id := range through {
		a.given[id] = true
	}
	a.report.ThroughPruned = len(through)
}

func (a *assessment) anyGiven(ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return a.given[id] })
}

// agrees reports whether the campaign says of a solved run what the rules do.
func (a *assessment) agrees(n *linkage.Node) bool {
	sealed := a.findings[n.ID]
	if n.Replaced() || sealed == nil && !a.keyed.Lists(n) {
		return true
	}
	want := a.keyed.Result(n)
	got := cmp.Or(sealed, &linkage.Result{Finding: materiality.Because(materiality.NotUsed)})
	// Pruning erases links, so what is left of them sets only a lower bound.
	lostLink := a.report.Pruned > 0 && cmp.Or(want.Origin, want.Reason) == materiality.EarlierRunMissing
	if lostLink || a.given[n.ID] || a.anyGiven(got.Chain) || a.anyGiven(want.Chain) {
		return !want.State.Affected() || (got.State == want.State || got.State == materiality.Stale) && mayRelease(got, &want)
	}
	if want.State == materiality.Unaffected || got.State != want.State {
		return got.State == want.State
	}
	sameChain := slices.Equal(got.Chain, want.Chain) && slices.Equal(got.Links, want.Links)
	return got.Reason == want.Reason && sameChain && slices.Equal(got.Irreversible, want.Irreversible) && mayRelease(got, &want)
}

// mayRelease lets a campaign keep a run in quarantine for longer than need be, which hides nothing.
func mayRelease(got, want *linkage.Result) bool { return got.AcceptedIn == "" || want.AcceptedIn != "" }

// checkCounts holds the last part's counts against the findings. A campaign that was
// imported in part, or from two ledgers, has counts of other findings too.
func (a *assessment) checkCounts() {
	var found statement.Counts
	for id, f := range a.findings {
		if _, known := a.log.indexes[id]; !known || a.merged {
			return
		}
		switch f.State {
		case materiality.Stale:
			found.Stale++
		case materiality.AtRisk:
			found.AtRisk++
		}
	}
	if stated := a.latest.Counts; stated.Stale != found.Stale || stated.AtRisk != found.AtRisk {
		a.report.fail(Differs, "counts-differ", "it counts %d stale and %d at-risk, and its findings are %d and %d", stated.Stale, stated.AtRisk, found.Stale, found.AtRisk)
	}
}
