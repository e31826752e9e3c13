package materiality

import (
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// A ModelPattern is the model that a recall asks for.
type ModelPattern struct {
	// start is set if the name ended in "*".
	start, base, snapshot string
	// letters are those of the base. Providers write 3.5 as 3-5 and as 35.
	letters string
}

// snapshotEnding matches how providers end the name of a model's snapshot, as in
// -2024-08-06, -0613, -08-2024, -002, @20240620 and -20241022-v2:0, or of its latest.
var snapshotEnding = lazy.Regexp(`(?:[-:@]latest|(?:(?:-v\d+)?[-@](?:\d{3,8}|\d\d-\d{2,4})(?:-\d\d){0,2})?(?:-v\d+:\d+)?)$`)

var (
	// routings end a name to choose how the same model is served.
	routings = []string{":free", ":beta", ":online", ":nitro", ":floor", ":thinking", ":extended", "[1m]"}
	dashed   = strings.NewReplacer(".", "-", "_", "-", ":", "-")
	// deploymentWords follow a model's name in that of one's own deployment of it.
	deploymentWords = strings.Fields(`prod production dev test staging deployment deploy default global standard ptu
		eu us uk east west eastus eastus2 westus westeurope sweden swedencentral fp8 awq gguf`)
)

func splitSnapshot(name string) (base, snapshot string) {
	for _, routing := range routings {
		name = strings.TrimSuffix(name, routing)
	}
	ending := snapshotEnding.FindString(name)
	base = strings.TrimSuffix(name, ending)
	return strings.TrimSuffix(strings.TrimSuffix(base, "-0"), ".0"), strings.Trim(strings.TrimSuffix(ending, "latest"), "-:@")
}

// NewModelPattern reads a model's name, which may end in "*".
func NewModelPattern(asked string) (p ModelPattern) {
	name, open := strings.CutSuffix(usage.ModelName(asked), "*")
	if open {
		p.start = name
	}
	p.base, p.snapshot = splitSnapshot(strings.TrimSuffix(name, "-"))
	p.letters = usage.Letters(p.base)
	return p
}

// Rule returns what a call means that has these names, the requested before the served, or "".
func (p ModelPattern) Rule(names ...string) Reason {
	var undated, dated, similar bool
	for _, name := range names {
		name = usage.ModelName(name)
		if name == "" {
			continue
		}
		if p.start != "" && strings.HasPrefix(name, p.start) {
			return UsedModel
		}
		base, snapshot := splitSnapshot(name)
		same := usage.Letters(base) == p.letters
		similar = (!same || p.start != "") && p.resembles(name, base)
		switch {
		case !same:
		case p.start == "" && sameSnapshot(p.snapshot, snapshot):
			return UsedModel
		case snapshot == "":
			undated = true
		default:
			dated = true
		}
	}
	switch {
	case undated && !dated && p.snapshot != "":
		return VersionUnknown
	case similar:
		return SimilarModel
	}
	return ""
}

// sameSnapshot goes by the dates where both have one, since each cloud adds a version of its own.
func sameSnapshot(asked, seen string) bool {
	date := func(snapshot string) string {
		parts := strings.FieldsFunc(snapshot, func(r rune) bool { return r == '-' || r == '@' })
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part[0] == 'v' }), "")
	}
	a, b := date(asked), date(seen)
	return strings.Contains(seen, asked) || a != "" && b != "" && (strings.HasSuffix(a, b) || strings.HasSuffix(b, a))
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// resembles reports whether a name may be that of a deployment, a tag or a fine-tuning of the model.
func (p ModelPattern) resembles(name, base string) bool {
	if p.start != "" {
		return strings.Contains("-"+dashed.Replace(name), "-"+dashed.Replace(p.start))
	}
	if strings.Contains(base, ":") {
		for part := range strings.SplitSeq(base, ":") {
			if untagged, _ := splitSnapshot(part); usage.Letters(untagged) == p.letters {
				return true
			}
		}
	}
	words := wordsOf(base)
	for len(words) > 1 && slices.Contains(deploymentWords, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	return endsWith(words, p.letters) || endsWith(wordsOf(p.base), strings.Join(words, ""))
}

// endsWith reports whether the last of some words spell these letters.
func endsWith(words []string, letters string) bool {
	for _, word := range slices.Backward(words) {
		rest, ok := strings.CutSuffix(letters, word)
		if !ok || rest == "" {
			return ok
		}
		letters = rest
	}
	return false
}
