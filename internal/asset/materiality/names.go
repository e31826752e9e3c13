package materiality

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// This file compares a recall's names with a run's. The search of the index goes by it too.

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
	case version == "" || sameVersion(plainVersion(version), plainVersion(item.Version)):
		return match
	case name != "" && item.Version == "", item.Version != "" && isLabel(item.Version) != isLabel(version):
		return VersionUnknown
	}
	return ""
}

// sameVersion allows for a build after a version, and for a hash that was shortened.
func sameVersion(asked, seen string) bool {
	const shortHash = 7
	release, _, _ := strings.Cut(seen, "+")
	if asked == seen || asked == plainVersion(release) {
		return true
	}
	isHash := func(text string) bool {
		return len(text) >= shortHash && strings.Trim(text, "0123456789abcdef") == "" && strings.ContainsAny(text, "abcdef")
	}
	return isHash(asked) && len(seen) >= shortHash && strings.HasPrefix(asked, seen) || isHash(seen) && len(asked) >= shortHash && strings.HasPrefix(seen, asked)
}

// labels point to one version after another.
var labels = []string{"latest", "production", "prod", "staging", "stable", "current", "default", "live", "main", "dev", "unknown"}

func isLabel(version string) bool { return slices.Contains(labels, strings.ToLower(version)) }

// plainVersion returns a version in lower case, with no "v" before its number and no ".0" after it.
func plainVersion(version string) string {
	version = strings.ToLower(version)
	for strings.HasSuffix(version, ".0") {
		version = strings.TrimSuffix(version, ".0")
	}
	if len(version) > 1 && version[0] == 'v' && version[1] >= '0' && version[1] <= '9' {
		return version[1:]
	}
	return version
}

// documentRule returns what a retrieval that lists some digests means for a recall, or "".
func documentRule(r *statement.Recall, listed []string) Reason {
	isListed := func(key string) bool { return slices.Contains(listed, key) }
	switch {
	case isListed(r.Document):
		return UsedDocument
	case slices.ContainsFunc(r.SimilarDocuments, isListed):
		return SimilarDocument
	case slices.ContainsFunc(r.NamesakeDocuments, isListed):
		return NamesakeDocument
	}
	return ""
}

// documentSpots leaves out the retrievals that list just the kind of name that was recalled.
func documentSpots(r *statement.Recall) []usage.BlindSpot {
	spots := []usage.BlindSpot{usage.HidesDocuments, usage.HidesData, usage.HidesDocumentSources, usage.HidesDocumentIDs}
	return slices.DeleteFunc(spots, func(spot usage.BlindSpot) bool {
		return spot == usage.HidesDocumentSources && r.DocumentBy == usage.ByID || spot == usage.HidesDocumentIDs && r.DocumentBy == usage.BySource
	})
}
