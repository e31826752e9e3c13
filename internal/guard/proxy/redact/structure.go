package redact

import (
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/set"
)

// This file has the allow-list. A value passes only if its name, its place and its form all
// show it to be structure, so whatever a server adds later is withheld.

// Folded names of the members of DataHub's replies.
var (
	// parts hold more of an asset's description. Below any other member, all is data.
	parts = set.OfWords(`properties editableproperties info definition platform schemametadata editableschemametadata schemafieldstruncated
		foreignkeys viewproperties statement sqlassertion subtypes statssummary health deprecation deprecated tags glossaryterms terms domain
		parentdomains parentnodes ownership owners relateddocuments entities searchresults facets aggregations upstreams downstreams paths
		queries assertions runevents runsummary page batch`)
	// wrappers are what a whole answer comes in. A list in one may be rows of data.
	wrappers = set.OfWords(`result results data`)
	// dictionaries have names that people chose.
	dictionaries = set.OfWords(`customproperties structuredproperties nativeresults nativeparameters parameters sourcedetail`)

	counts = set.OfWords(`start count total offset returned degree totalfields includedfields remainingcount matchingcount pathcount rowcount
		columncount nullcount uniquecount succeeded failed querycountlast30days uniqueusercountlast30days updatecountlast30days sizeinbytes`)
	flags = set.OfWords(`success hasmore truncatedduetotokenbudget nullable ispartofkey ispartitioningkey recursive materialized deprecated removed`)
	// The rest count only within an entity or a column.
	constants   = set.OfWords(`type language source origin status sourcetype latestresulttype`)
	ownNames    = set.OfWords(`name qualifiedname displayname hierarchicalname typenames`)
	columnNames = set.OfWords(`fieldpath lineagecolumns primarykeys column`)
	columnTags  = set.OfWords(`tags glossaryterms editedtags editedglossaryterms`)
	queryTexts  = set.OfWords(`statement logic formattedlogic viewlogic sql`)
)

var (
	// namedTypes are the entities whose names are structure. The title of a query, a document
	// or an incident is free text, and a user is a person.
	namedTypes = set.OfWords(`dataset schemaField container chart dashboard notebook dataJob dataFlow dataProduct dataPlatform dataPlatformInstance
		mlFeature mlFeatureTable mlPrimaryKey mlModel mlModelGroup tag glossaryTerm glossaryNode domain structuredProperty ownershipType`)
	otherTypes = set.OfWords(`query document assertion incident corpGroup`)

	constant   = lazy.Regexp(`^[A-Z][A-Z_]{0,39}$`)
	memberName = lazy.Regexp(`^[a-z_][A-Za-z0-9_]{0,63}$`)
	columnName = lazy.Regexp(`^[\pL_][\pL\pN_.$]{0,127}$`)
)

// A place is where a value stands in a reply.
type place struct {
	// top is set for the reply's own value, and known wherever members are DataHub's.
	top, known bool
	// entity is the type of the nearest one, and column is set within a column's description.
	entity string
	column bool
	// withheld is set within a sensitive asset.
	withheld bool
}

var topPlace = place{top: true, known: true}

func (p place) data() place { return place{withheld: p.withheld} }

// structure withholds all of a value that is not known to be structure.
func (s *scrubber) structure(n *node, at place) {
	switch {
	case n.kind == '{':
		s.structureOf(n, at)
	case n.kind == '[':
		if at.top {
			at = at.data()
		}
		for _, child := range n.children {
			s.structure(child, at)
		}
	case n.kind == '"' && at.top && holdsJSON(n.text):
		s.structureIn(n)
	case n.kind != '"' || !isReference(n.text):
		s.withhold(n)
	}
}

// structureIn takes a text that is one JSON value for that value.
func (s *scrubber) structureIn(n *node) {
	inner, err := parse([]byte(n.text))
	if err != nil || inner.kind == '"' {
		s.withhold(n)
		return
	}
	before := s.count
	s.structure(inner, topPlace)
	if s.count != before {
		n.text = string(inner.encode(nil))
	}
}

// isReference reports whether a text is the URN of one of DataHub's entities, and no more.
func isReference(text string) bool {
	kind := urn.Type(text)
	return (namedTypes[kind] || otherTypes[kind]) && isAsset(text) && urnPattern.FindString(text) == text
}

func (s *scrubber) structureOf(n *node, at place) {
	at.top = false
	switch entity := n.get("urn").text; {
	case s.open[entity] && !at.withheld:
		s.object(n, false)
		return
	case isAsset(entity) && !s.isRow(n):
		at = place{known: true, entity: urn.Type(entity), withheld: at.withheld || s.isWithheld(entity)}
	// A user's members must not pass for those of the asset that they own.
	case entity != "":
		at = at.data()
	}
	if n.get("fieldPath").kind == '"' {
		at.known, at.column = true, true
	}
	key := n.get("key").text
	for i, child := range n.children {
		switch name := s.fold(child.name); {
		case samples[name], name == "value" && s.sensitive(key):
			s.mask(child)
		case s.keep[name] && !s.sensitive(child.name), s.keep[s.fold(key)] && (name == "key" || name == "value"):
			s.value(child, false)
		case !at.known || !s.knownMember(child, name, at):
			s.unknownMember(child, name, at)
		}
		if !memberName.MatchString(child.name) && !s.columns[strings.ToLower(child.name)] && !s.keep[s.fold(child.name)] {
			s.withholdName(child, i)
		}
	}
}

// isRow tells a row of data with a urn column from an entity.
func (s *scrubber) isRow(n *node) bool {
	return slices.ContainsFunc(n.children, func(c *node) bool {
		name := s.fold(c.name)
		return s.sensitive(c.name) && !captions[name] && !parts[name]
	})
}

func (s *scrubber) isWithheld(entity string) bool {
	if field, err := urn.Parse(entity); err == nil && field.Type == "schemaField" {
		entity = field.Parts[0]
	}
	return s.withheld[entity]
}

func (s *scrubber) unknownMember(child *node, name string, at place) {
	if s.sensitive(child.name) {
		s.mask(child)
	}
	s.structure(child, at.data())
	if dictionaries[name] && child.kind == '{' && child.get("properties") == absent {
		for i, entry := range child.children {
			if !s.keep[s.fold(entry.name)] {
				s.withholdName(entry, i)
			}
		}
	}
}

// knownMember scrubs a member that is on the list, and reports whether it is.
func (s *scrubber) knownMember(n *node, name string, at place) bool {
	described := at.entity != "" || at.column
	switch {
	case !described && s.sensitive(n.name):
		return false
	case n.kind == '0':
		return counts[name]
	case n.kind == 't' || n.kind == 'f':
		return flags[name]
	case headings[name] && n.kind == '[':
		s.heads(n, at)
	case isText(n):
		return s.knownText(n, name, at)
	case name == "statement" && described && n.get("value").kind == '"':
		s.statement(n, at)
	case parts[name], wrappers[name] && n.kind == '{':
		s.structure(n, at)
	default:
		return false
	}
	return true
}

// isText reports whether a value is a string, or a list of them.
func isText(n *node) bool {
	return n.kind == '"' || n.kind == '[' && !slices.ContainsFunc(n.children, func(c *node) bool { return c.kind != '"' })
}

func (s *scrubber) knownText(n *node, name string, at place) bool {
	switch {
	case name == "urn" && at.entity != "", name == "fieldpath", name == "lineagecolumns":
		return true
	case at.entity == "" && !at.column:
		return false
	case at.column && (name == "nativedatatype" || name == "type") && n.kind == '"':
		// The type of an enumeration lists its values.
		if strings.ContainsAny(n.text, `'"`) {
			n.text = s.sql(n.text, true)
		}
		return true
	case at.column:
		return name == "name" || columnTags[name]
	case queryTexts[name] && n.kind == '"':
		s.query(n)
		return true
	}
	return ownNames[name] && namedTypes[at.entity] || columnNames[name] || constants[name] && constant.MatchString(n.text)
}

// heads scrubs a list of columns.
func (s *scrubber) heads(list *node, at place) {
	at.column = true
	for _, column := range list.children {
		// With no catalog to ask, a name has only its form to show for it.
		named := s.columns[strings.ToLower(column.text)] || s.blind && columnName.MatchString(column.text)
		switch {
		case column.kind == '{' && (column.get("type") != absent || column.get("fieldPath") != absent):
			s.structure(column, at)
		case column.kind != '"' || !named:
			s.structure(column, at.data())
		}
	}
}

func (s *scrubber) statement(n *node, at place) {
	value := n.get("value")
	s.query(value)
	rest := &node{kind: '{', children: slices.DeleteFunc(slices.Clone(n.children), func(c *node) bool { return c == value })}
	s.structure(rest, at)
}

// query keeps SQL without its literals. Any other text goes.
func (s *scrubber) query(n *node) {
	start := sqlStart(n.text)
	before := n.text[:max(start, 0)]
	// What seems to start a statement may lie within a literal or a comment.
	unclosed := strings.Count(before, "'")%2 != 0 || strings.Count(before, `"`)%2 != 0 || strings.ContainsAny(before, "#$") ||
		strings.Contains(before, "/*") || strings.Contains(before, "--")
	switch {
	case start < 0 || unclosed:
		s.withhold(n)
	case strings.Trim(before, "( \t\r\n") == "":
		n.text = s.sql(n.text, true)
	default:
		n.text = s.hide(before) + s.sql(n.text[start:], true)
	}
}

// withholdName numbers the mask, since an object may not repeat a name.
func (s *scrubber) withholdName(member *node, i int) {
	if !strings.HasPrefix(member.name, Mask) && !isReference(member.name) {
		member.name = fmt.Sprint(Mask, " ", i+1)
		s.count++
	}
}
