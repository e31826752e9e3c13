package dialect

import (
	"slices"
	"strings"
)

// A document is one result of a retrieval. Its sources are what it is a part of.
type document struct{ ids, sources, aliases []string }

// retrieved notes one document, by whichever ids and sources it has.
func (d *Draft) retrieved(found document) {
	add := func(names []string) bool {
		before := len(d.Documents)
		for _, name := range names {
			if name != "" && !IsPlaceholder(name) {
				d.Documents = append(d.Documents, name)
			}
		}
		return len(d.Documents) > before
	}
	d.DocumentAliases = append(d.DocumentAliases, found.aliases...)
	by := ""
	switch hasID, hasSource := add(found.ids), add(found.sources); {
	case !hasID && !hasSource:
		d.DocumentsMissing = true
	case !hasSource:
		by = ViaID
	case !hasID:
		by = ViaSource
	}
	if !d.DocumentsListed {
		d.DocumentsListed, d.DocumentsBy = true, by
	} else if by != d.DocumentsBy {
		d.DocumentsMissing, d.DocumentsBy = true, ""
	}
}

// readDocuments finds what a retrieval gave: in numbered attributes, in a vector
// store's events, or in its output.
func (d *Draft) readDocuments() {
	if d.DocumentsListed {
		return
	}
	numbered := map[int]document{}
	for _, a := range d.span.Attributes {
		index, field, ok := cutIndex(after(a.Key, "retrieval.documents."), 1<<20)
		if !ok {
			continue
		}
		found := numbered[index]
		switch field {
		case "document.id":
			found.ids = append(found.ids, Content{a.Value}.id())
		case "document.metadata":
			found = found.with(Content{a.Value}.json(), 2)
		}
		numbered[index] = found
	}
	for _, found := range numbered {
		d.retrieved(found)
	}
	for _, event := range d.span.Events {
		if event.Name == "db.query.result" {
			metadata := member(event.Attributes, "db.query.result.metadata").json()
			d.retrieved(document{ids: []string{member(event.Attributes, "db.query.result.id").id()}}.with(metadata, 2))
		}
	}
	if !d.DocumentsListed {
		output := d.Output.json()
		d.readDocumentList(output, 3)
		d.DocumentsMissing = d.DocumentsMissing || IsUnclosedJSON(output)
	}
	slices.Sort(d.Documents)
	slices.Sort(d.DocumentAliases)
}

func (d *Draft) readDocumentList(raw string, depth int) {
	if eachElement(raw, func(object string) { d.retrieved(document{}.with(object, 3)) }) {
		d.DocumentsListed = true
		return
	}
	eachMember(raw, func(name, raw string) {
		if depth > 0 && slices.Contains([]string{"documents", "output", "outputs", "results", "nodes"}, name) {
			d.readDocumentList(raw, depth-1)
		}
	})
}

// with adds the names that a JSON object has.
func (doc document) with(object string, depth int) document {
	eachMember(object, func(name, raw string) {
		switch strings.ToLower(name) {
		case "id", "id_":
			doc.ids = append(doc.ids, scalar(raw))
		case "doc_id", "document_id", "ref_doc_id", "source", "source_id", "uri", "url", "file_path", "file_name", "filename":
			doc.sources = append(doc.sources, scalar(raw))
		case "title", "path", "filepath", "file", "link", "source_url", "source_uri", "parent_id":
			doc.aliases = append(doc.aliases, scalar(raw))
		case "metadata", "meta", "kwargs", "document", "node":
			if depth > 0 {
				doc = doc.with(raw, depth-1)
			}
		}
	})
	return doc
}

// hasProse reports whether a result has a stretch of sentences. Rows, lists and JSON break one
// off long before.
func hasProse(result string) bool {
	// A script with no spaces has a word in about two characters, of three bytes each.
	const proseWords, bytesInWord = 25, 6
	words, wide := 0, 0
	for i := range len(result) {
		switch c := result[i]; {
		case c == ' ':
			if i > 0 && result[i-1] >= 'a' {
				words++
			}
		case c >= 0xe3 && c <= 0xe9: // The first byte of a kana or a Han character.
			wide += 3
		case c == '"' || c == '|' || c == '\t' || c == '{' || c == '[' || c == '(' && i+1 < len(result) && result[i+1] <= '9',
			c == '\n' && words < proseWords/3:
			words, wide = 0, 0
		}
		if words+wide/bytesInWord >= proseWords {
			return true
		}
	}
	return false
}
