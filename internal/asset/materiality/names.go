package materiality

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// This file compares a recall's names with a run's. The search of the index goes by it too.

// A ModelPattern is the model that a recall asks for.
type ModelPattern struct {
	// start is set if the name ended in "*".
	start, base, snapshot string
}

// snapshotEnding matches how providers end the name of a model's snapshot, as in
// -2024-08-06, -0613, -08-2024, -002, @20240620 and -20241022-v2:0, or of its latest.
var snapshotEnding = lazy.Regexp(`(?:[-:@]latest|(?:(?:-v\d+)?[-@](?:\d{3,8}|\d\d-\d{2,4})(?:-\d\d){0,2})?(?:-v\d+:\d+)?)$`)

func splitSnapshot(name string) (base, snapshot string) {
	ending := snapshotEnding.FindString(name)
	return strings.TrimSuffix(name, ending), strings.Trim(strings.TrimSuffix(ending, "latest"), "-:@")
}

// NewModelPattern reads a model's name, which may end in "*".
func NewModelPattern(asked string) (p ModelPattern) {
	name, open := strings.CutSuffix(usage.ModelName(asked), "*")
	if open {
		p.start = name
	}
	p.base, p.snapshot = splitSnapshot(strings.TrimSuffix(name, "-"))
	return p
}

// Rule returns what a call means that has these names, requested or served, or "".
func (p ModelPattern) Rule(names ...string) Reason {
	var undated, dated bool
	for _, name := range names {
		name = usage.ModelName(name)
		if name == "" || !strings.HasPrefix(name, p.base) {
			continue
		}
		if p.start != "" && strings.HasPrefix(name, p.start) {
			return UsedModel
		}
		switch base, snapshot := splitSnapshot(name); {
		case base != p.base:
		case p.start == "" && strings.Contains(snapshot, p.snapshot):
			return UsedModel
		case snapshot == "":
			undated = true
		default:
			dated = true
		}
	}
	if undated && !dated && p.snapshot != "" {
		return VersionUnknown
	}
	return ""
}

// toolSpelling evens out what clients do to a tool's name: they put a server's before it,
// and replace the characters that a provider refuses.
var toolSpelling = strings.NewReplacer("__", ".", "/", ".", ":", ".", "-", "_", " ", "_")

// ToolRule returns what a call of a tool means for a recall of another name, or "".
func ToolRule(asked, name string) Reason {
	asked, name = "."+toolSpelling.Replace(strings.ToLower(asked)), "."+toolSpelling.Replace(strings.ToLower(name))
	switch {
	case strings.HasSuffix(name, asked):
		return UsedTool
	case name != "." && strings.HasSuffix(asked, name):
		return SimilarTool
	}
	return ""
}

// MayBeVersion reports whether a run's NAME@VERSION is, or may be, the one asked for.
func MayBeVersion(asked, seen string) bool {
	name, version := usage.SplitVersion(seen)
	return versionRule(asked, &dbom.Item{Name: name, Version: version}, UsedPrompt) != ""
}

// versionRule compares an item with NAME@VERSION, of which either side may be missing.
func versionRule(asked string, item *dbom.Item, match Reason) Reason {
	name, version := usage.SplitVersion(asked)
	switch {
	case name != "" && !strings.EqualFold(item.Name, name):
		return ""
	case version == "" || plainVersion(item.Version) == plainVersion(version):
		return match
	case name != "" && item.Version == "":
		return VersionUnknown
	}
	return ""
}

// plainVersion returns a version in lower case, and without a "v" before its number.
func plainVersion(version string) string {
	version = strings.ToLower(version)
	if len(version) > 1 && version[0] == 'v' && version[1] >= '0' && version[1] <= '9' {
		return version[1:]
	}
	return version
}

// documentSpots leaves out the retrievals that list just the kind of name that was recalled.
func documentSpots(r *statement.Recall) []usage.BlindSpot {
	spots := []usage.BlindSpot{usage.HidesDocuments, usage.HidesData, usage.HidesDocumentSources, usage.HidesDocumentIDs}
	return slices.DeleteFunc(spots, func(spot usage.BlindSpot) bool {
		return spot == usage.HidesDocumentSources && r.DocumentBy == usage.ByID || spot == usage.HidesDocumentIDs && r.DocumentBy == usage.BySource
	})
}
