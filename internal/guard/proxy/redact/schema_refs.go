package redact

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Keywords that hold schemas: for the same value, and for its parts or for later reference.
var (
	sameValueKeywords = strings.Fields(`allOf anyOf oneOf not if then else dependentSchemas dependencies`)
	schemaKeywords    = slices.Concat(sameValueKeywords, strings.Fields(`items prefixItems additionalItems unevaluatedItems contains
		properties patternProperties additionalProperties unevaluatedProperties propertyNames $defs definitions`))
	// namingKeywords are those among them that hold schemas by name.
	namingKeywords = strings.Fields(`dependentSchemas dependencies properties patternProperties $defs definitions`)
)

// A subschema is one of the schemas in a document.
type subschema struct {
	// keywords is nil for the schemas true and false.
	keywords map[string]any
	// pointer is its place in the document, and ref the URI that it refers to, if any.
	pointer, ref string
	// sameValue are the schemas that it applies to the value that it is applied to.
	sameValue         []*subschema
	entered, loopFree bool
}

// linkSchemas returns every schema in a document, whose references it rewrites as JSON
// pointers. It fails if one leads out of the document, or if a schema applies itself to
// the same value, which would overflow the stack of the library that validates.
func linkSchemas(document map[string]any) (all []*subschema, ok bool) {
	index := schemaIndex{byURI: map[string]*subschema{}}
	index.add(document, "", &url.URL{}, "")
	for _, s := range index.all {
		if s.ref == "" {
			continue
		}
		target := index.byURI[s.ref]
		if target == nil {
			return nil, false
		}
		s.keywords["$ref"] = "#" + url.PathEscape(target.pointer)
		s.sameValue = append(s.sameValue, target)
	}
	return index.all, !slices.ContainsFunc(index.all, (*subschema).loops)
}

func (s *subschema) loops() bool {
	if !s.entered {
		s.entered = true
		s.loopFree = !slices.ContainsFunc(s.sameValue, (*subschema).loops)
	}
	return !s.loopFree
}

type schemaIndex struct {
	all   []*subschema
	byURI map[string]*subschema
}

// add takes a schema and those within it. The nearest $id is base, and stands at basePointer.
func (x *schemaIndex) add(schema any, pointer string, base *url.URL, basePointer string) *subschema {
	s := &subschema{pointer: pointer}
	s.keywords, _ = schema.(map[string]any)
	x.all = append(x.all, s)
	x.byURI[schemaURI(base, "#"+url.PathEscape(pointer[len(basePointer):]))] = s
	if id := s.text("$id"); id != "" {
		x.byURI[schemaURI(base, id)] = s
		if own, err := base.Parse(id); err == nil && own.Fragment == "" {
			base, basePointer = own, pointer
		}
	}
	if anchor := cmp.Or(s.text("$anchor"), s.text("$dynamicAnchor")); anchor != "" {
		x.byURI[schemaURI(base, "#"+anchor)] = s
	}
	if ref := cmp.Or(s.text("$ref"), s.text("$dynamicRef")); ref != "" {
		s.ref = schemaURI(base, ref)
	}
	maps.DeleteFunc(s.keywords, misleads)
	for keyword, value := range s.keywords {
		for path, inner := range schemasUnder(keyword, value) {
			added := x.add(inner, pointer+path, base, basePointer)
			if slices.Contains(sameValueKeywords, keyword) {
				s.sameValue = append(s.sameValue, added)
			}
		}
	}
	return s
}

func (s *subschema) text(keyword string) string {
	text, _ := s.keywords[keyword].(string)
	return text
}

// misleads reports whether the library could find references by a member that we do not
// follow. It reads keywords in any case.
func misleads(name string, _ any) bool {
	if name == "$schema" || slices.Contains(schemaKeywords, name) {
		return false
	}
	return strings.HasPrefix(name, "$") || slices.ContainsFunc(schemaKeywords, func(keyword string) bool { return strings.EqualFold(keyword, name) })
}

// schemaURI resolves a reference, and spells it in one way.
func schemaURI(base *url.URL, reference string) string {
	uri, err := base.Parse(reference)
	if err != nil {
		return reference
	}
	address, _, _ := strings.Cut(uri.String(), "#")
	return address + "#" + uri.Fragment
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// schemasUnder returns the schemas in a keyword's value, by their JSON pointers.
func schemasUnder(keyword string, value any) map[string]any {
	if !slices.Contains(schemaKeywords, keyword) {
		return nil
	}
	found := map[string]any{}
	if list, ok := value.([]any); ok {
		for i, inner := range list {
			found[fmt.Sprintf("/%s/%d", keyword, i)] = inner
		}
		return found
	}
	if !slices.Contains(namingKeywords, keyword) {
		return map[string]any{"/" + keyword: value}
	}
	byName, _ := value.(map[string]any)
	for name, inner := range byName {
		found["/"+keyword+"/"+pointerEscapes.Replace(name)] = inner
	}
	return found
}
