package redact

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/set"
)

const (
	// maxNesting bounds JSON in strings in JSON.
	maxNesting = 8
	// A shorter value is not looked for elsewhere: it would match by chance.
	minEcho = 4
)

type scrubber struct {
	names map[string]bool
	// strict is set if only structure passes.
	blind, strict bool
	// keep has folded names, columns names in lower case, and open and withheld URNs.
	keep, columns, open, withheld map[string]bool

	count, nesting int
	removed        map[string]bool
	folded         map[string]string
	// echoes is set for the second pass.
	echoes *strings.Replacer
}

func newScrubber(r Rules) *scrubber {
	s := &scrubber{names: map[string]bool{}, blind: r.Blind, removed: map[string]bool{}, folded: map[string]string{}}
	for _, name := range r.Names {
		s.names[s.fold(name)], s.names[s.fold(lastPart(name))] = true, true
	}
	delete(s.names, "")
	s.strict, s.open, s.withheld = r.Blind || r.StructureOnly, set.Of(r.Open...), set.Of(r.Withheld...)
	s.keep, s.columns = map[string]bool{}, map[string]bool{}
	for _, name := range r.Keep {
		s.keep[s.fold(name)] = true
	}
	delete(s.keep, "")
	for _, name := range r.Columns {
		s.columns[strings.ToLower(name)], s.columns[strings.ToLower(lastPart(name))] = true, true
	}
	return s
}

// fold remembers its answers, since a reply repeats a few names many times.
func (s *scrubber) fold(name string) string {
	folded, known := s.folded[name]
	if !known {
		folded = strings.Map(foldRune, name)
		s.folded[name] = folded
	}
	return folded
}

func foldRune(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

func lastPart(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }

func (s *scrubber) sensitive(name string) bool {
	return s.names[s.fold(name)] || strings.Contains(name, ".") && s.names[s.fold(lastPart(name))]
}

// Folded names of members.
var (
	// samples hold values of some column.
	samples = set.Of("samplevalues", "samplevalue", "samples", "sampledata", "samplerows", "distinctvaluefrequencies", "distinctvalues", "topvalues")
	// labels say which column or property their object is about, and figures are its values.
	labels  = set.Of("fieldpath", "column", "columnname", "field", "fieldname", "name", "key")
	figures = set.Of("value", "values", "min", "max", "mean", "median", "stdev", "quantiles", "histogram", "default", "defaultvalue", "example", "examples", "sample")
	// headings name the columns of the rows beside them.
	headings = set.Of("columns", "columnnames", "fields", "header", "headers", "schema")
	// structure is what DataHub says of schemas and lineage, and is never a column's value.
	structure = set.Of("fieldpath", "nativedatatype", "lineagecolumns", "degree", "hasmore", "totalfields", "remainingcount", "matchingcount", "pathcount")
	// counters are structure unless a column is known to have their name.
	counters = set.Of("start", "count", "total", "offset", "returned", "success")
	// captions are an asset's or a column's own, even if some column has their name.
	captions = set.Of("name", "type", "description", "qualifiedname", "properties", "editableproperties")
)

// value scrubs data. Described is set within the description of an asset or a column.
func (s *scrubber) value(n *node, described bool) {
	switch n.kind {
	case '{':
		s.object(n, described)
	case '[':
		for _, child := range n.children {
			s.value(child, described)
		}
	case '"':
		s.text(n)
	}
}

func isAsset(text string) bool {
	return strings.HasPrefix(text, "urn:li:") && urn.Type(text) != "corpuser" && urn.Valid(text)
}

func (s *scrubber) object(n *node, described bool) {
	if s.strict && s.isWithheld(n.get("urn").text) {
		s.structure(n, place{withheld: true})
		return
	}
	// A row can have a urn column too, and then has sensitive members of its own.
	entity := isAsset(n.get("urn").text) && !slices.ContainsFunc(n.children, func(c *node) bool { return s.sensitive(c.name) && !captions[s.fold(c.name)] })
	described = described || entity || n.get("fieldPath") != absent
	aboutSensitive := false
	var columns []*node
	for _, child := range n.children {
		name := s.fold(child.name)
		aboutSensitive = aboutSensitive || labels[name] && child.kind == '"' && s.sensitive(child.text)
		if headings[name] && child.kind == '[' {
			columns = child.children
		}
	}
	for _, child := range n.children {
		name := s.fold(child.name)
		if strings.Contains(child.name, "@") {
			child.name = s.patterns(child.name)
		}
		switch {
		case samples[name], aboutSensitive && figures[name]:
			s.mask(child)
		case structure[name] && !slices.ContainsFunc(child.children, func(c *node) bool { return c.kind != '"' }) && child.kind != '{':
		case described && (name == "name" || name == "type" || name == "qualifiedname") && child.kind == '"':
		case described && captions[name]:
			s.value(child, true)
		case s.sensitive(child.name):
			s.mask(child)
		case counters[name] && child.kind != '"' && child.children == nil:
		case headings[name] && child.kind == '[':
			for _, column := range child.children {
				if column.kind != '"' || strings.ContainsAny(column.text, " @'{") {
					s.value(column, column.get("type") != absent)
				}
			}
		default:
			s.rows(child, columns)
			s.value(child, false)
		}
	}
}

// rows masks by position, where rows are arrays.
func (s *scrubber) rows(table *node, columns []*node) {
	for i, column := range columns {
		if !s.sensitive(cmp.Or(column.text, column.get("name").text, column.get("fieldPath").text)) {
			continue
		}
		for _, row := range table.children {
			if table.kind == '[' && row.kind == '[' && i < len(row.children) {
				s.mask(row.children[i])
			}
		}
	}
}

// mask removes every scalar in a value, and remembers them in case they are quoted elsewhere.
func (s *scrubber) mask(n *node) {
	for _, child := range n.children {
		s.mask(child)
	}
	if n.kind == '"' || n.kind == '0' && len(n.text) > minEcho+1 {
		s.remember(n.text)
	}
	s.withhold(n)
}

// withhold removes a scalar.
func (s *scrubber) withhold(n *node) {
	blank := n.text
	switch n.kind {
	case '"':
		if n.text != "" {
			blank = Mask
		}
	case '0':
		blank = "0"
	case 't':
		n.kind, blank = 'f', "false"
	}
	if blank != n.text {
		n.text = blank
		s.count++
	}
}

func (s *scrubber) remember(value string) {
	if len(value) >= minEcho && !s.sensitive(value) && !strings.Contains(Mask, value) {
		s.removed[value] = true
	}
}

func (s *scrubber) replacer() *strings.Replacer {
	pairs := []string{Mask, Mask}
	for _, value := range slices.SortedFunc(maps.Keys(s.removed), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, value, Mask)
	}
	return strings.NewReplacer(pairs...)
}

func holdsJSON(text string) bool {
	text = strings.TrimSpace(text)
	return len(text) > 1 && strings.IndexByte(`{["`, text[0]) >= 0 && text != Mask
}

// text scrubs a string, which may hold JSON.
func (s *scrubber) text(n *node) {
	if n.text == Mask || isAsset(n.text) {
		return
	}
	if holdsJSON(n.text) {
		switch inner, err := parse([]byte(n.text)); {
		case errors.Is(err, errTooDeep), err == nil && s.nesting == maxNesting:
			s.mask(n)
			return
		case err == nil:
			n.text = cmp.Or(s.nested(inner), n.text)
			return
		}
	}
	n.text = s.prose(n.text)
}

// nested scrubs JSON that was found in a string, and returns "" if it was clean.
func (s *scrubber) nested(inner *node) string {
	before := s.count
	s.nesting++
	s.value(inner, false)
	s.nesting--
	if s.count == before {
		return ""
	}
	return string(inner.encode(nil))
}
