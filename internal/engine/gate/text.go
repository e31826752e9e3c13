package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Reasons says, a line each, which rules hit, on what evidence, and what to do
// next. The lines quote the catalog and the request, so they need escaping.
func (d *Decision) Reasons(request *Request) (lines []string) {
	targets := request.targets()
	for i, hit := range d.Hits {
		line := fmt.Sprintf("%s [%s] %s", hit.Verdict, hit.Rule, hit.Message)
		target := targets[hit.Index]
		if target.URN == "" {
			lines = append(lines, line)
			continue
		}
		if i == 0 || d.Hits[i-1].Index != hit.Index {
			lines = append(lines, strings.TrimSpace(target.URN+" "+target.Column))
			for _, evidence := range Evidence(target) {
				lines = append(lines, "  "+evidence)
			}
		}
		lines = append(lines, "  "+line)
	}
	for _, concern := range request.Concerns {
		lines = append(lines, concern.Lines()...)
	}
	for _, next := range d.Next() {
		lines = append(lines, "Next: "+next)
	}
	return lines
}

// Next returns the advice of the hits that gave the verdict. A refusal always has some.
func (d *Decision) Next() (advice []string) {
	for _, hit := range d.Hits {
		if hit.Verdict == d.Verdict && hit.Next != "" && !slices.Contains(advice, hit.Next) {
			advice = append(advice, hit.Next)
		}
	}
	switch {
	case advice == nil && d.Verdict == Review:
		return []string{"Wait for a reviewer to approve it."}
	case advice == nil && d.Verdict == Deny:
		return []string{"No approval can unlock this. Ask the asset's owners, or the operator of this policy."}
	}
	return advice
}

// Evidence gives what is known of a target's labels, owners and consumers.
func Evidence(t Target) (lines []string) {
	if exists, _ := Get[bool](t.Facts, "asset.exists"); !exists {
		return nil
	}
	labels, _ := Get[[]string](t.Facts, "asset.labels")
	line := "labels: " + listed(labels)
	if ofColumn, _ := Get[[]string](t.Facts, "column.labels"); len(ofColumn) > 0 {
		line += "; on the column: " + listed(ofColumn)
	} else if ofAny, _ := Get[[]string](t.Facts, "asset.column_labels"); len(ofAny) > 0 {
		line += "; among its columns: " + listed(ofAny)
	}
	owners, _ := Get[[]string](t.Facts, "asset.owners")
	lines = []string{line, "owners: " + listed(owners)}
	if total, known := Get[int](t.Facts, "lineage.total"); known && total == 0 {
		lines = append(lines, "consumers: none")
	} else if known {
		direct, _ := Get[int](t.Facts, "lineage.direct")
		nearest, _ := Get[map[string]int](t.Facts, "lineage.nearest")
		lines = append(lines, fmt.Sprintf("consumers: %d direct, %d in all; %s", direct, total, distances(nearest)))
	}
	return lines
}

func listed(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

func distances(nearest map[string]int) string {
	types := slices.SortedFunc(maps.Keys(nearest), func(a, b string) int { return cmp.Or(cmp.Compare(nearest[a], nearest[b]), cmp.Compare(a, b)) })
	for i, entityType := range types {
		types[i] = fmt.Sprintf("%s at %d hops", entityType, nearest[entityType])
		if nearest[entityType] == 1 {
			types[i] = entityType + " at 1 hop"
		}
	}
	return listed(types)
}
