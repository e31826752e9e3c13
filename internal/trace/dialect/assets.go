package dialect

import (
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

const (
	URNPrefix = "urn:li:"
	maxURN    = 512
)

// An Asset is a DataHub entity that a decision can depend on. URNs of people,
// tags and the like are not assets, and may be personal data.
type Asset struct{ URN, column string }

// Columns returns the column that the URN named, if any.
func (a Asset) Columns() []string {
	if a.column == "" {
		return nil
	}
	return []string{a.column}
}

// otherAssets matches the assets that are not keyed by platform, name and
// environment. Those are common enough to be read by hand.
var otherAssets = lazy.Regexp(`^urn:li:(?:` +
	`(?:chart|dashboard|mlFeature|mlFeatureTable|mlPrimaryKey|notebook)\:\([^(),"]+,[^()"]+\)|` +
	`dataFlow:\([^(),"]+,[^(),"]+,[^(),"]+\)|` +
	`dataJob:\(urn:li:dataFlow:\([^()"]+\),[^()"]+\)|` +
	`(?:glossaryTerm|document|container|dataProduct):[\pL\pN_.%-]*[\pL\pN_])`)

// assetAt reads the URN that s starts with and returns its length, or zero.
func assetAt(s string) (Asset, int) {
	s = s[:min(len(s), maxURN+1)]
	entity, body, _ := strings.Cut(after(s, URNPrefix), ":")
	n := 0
	switch entity {
	case "dataset", "mlModel", "mlModelGroup":
		n = platformKeyLength(body)
		if n > 0 {
			n += len(s) - len(body)
		}
	case "schemaField":
		return fieldAt(s, body)
	default:
		n = len(otherAssets.FindString(s))
	}
	if n == 0 || !Printable(s[:n], maxURN) {
		return Asset{}, 0
	}
	return Asset{URN: strings.Clone(s[:n])}, n
}

// platformKeyLength measures "(urn:li:dataPlatform:P,NAME,ENV)".
func platformKeyLength(s string) int {
	platform, rest, _ := strings.Cut(after(s, "(urn:li:dataPlatform:"), ",")
	name, rest, _ := strings.Cut(rest, ",")
	environment, rest, closed := strings.Cut(rest, ")")
	if !closed || !IsIdentifier(platform) || name == "" || environment == "" ||
		strings.Trim(environment, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != "" {
		return 0
	}
	return len(s) - len(rest)
}

// fieldAt reads "(DATASET,PATH)" as a column of its dataset.
func fieldAt(s, body string) (Asset, int) {
	if !strings.HasPrefix(body, "(urn:li:dataset:") {
		return Asset{}, 0
	}
	dataset, n := assetAt(body[1:])
	path, rest, closed := strings.Cut(after(body[1+n:], ","), ")")
	if n == 0 || !closed || path == "" || !Printable(path, MaxName) {
		return Asset{}, 0
	}
	dataset.column = strings.Clone(path)
	return dataset, len(s) - len(rest)
}

// ParseAsset reads a string that is one URN and nothing else.
func ParseAsset(s string) (Asset, bool) {
	found, n := assetAt(s)
	return found, n > 0 && n == len(s)
}

// EachAsset visits the assets that a string mentions.
func EachAsset(in Literal, visit func(Asset)) {
	for s := in.Text; ; {
		i := strings.Index(s, URNPrefix)
		if i < 0 {
			return
		}
		found, n := assetAt(s[i:])
		s = s[i+max(n, len(URNPrefix)):]
		// Only a closing parenthesis shows that a URN at a cut is whole.
		if n > 0 && (!in.Cut || s != "" || strings.HasSuffix(found.URN, ")")) {
			visit(found)
		}
	}
}
