package dialect

import (
	"slices"
	"strings"
)

// retrieved notes one document, by whichever ids and sources it has.
func (d *Draft) retrieved(ids ...string) {
	before := len(d.Documents)
	for _, id := range ids {
		if id != "" && !IsPlaceholder(id) {
			d.Documents = append(d.Documents, id)
		}
	}
	d.DocumentsListed = true
	d.DocumentsMissing = d.DocumentsMissing || len(d.Documents) == before
}

// readDocuments finds what a retrieval gave: in numbered attributes, in a vector
// store's events, or in its output.
func (d *Draft) readDocuments() {
	if d.DocumentsListed {
		return
	}
	numbered := map[int][]string{}
	for _, a := range d.span.Attributes {
		index, field, ok := cutIndex(after(a.Key, "retrieval.documents."), 1<<20)
		if !ok {
			continue
		}
		ids := numbered[index]
		switch field {
		case "document.id":
			ids = append(ids, Content{a.Value}.id())
		case "document.metadata":
			ids = appendDocumentIDs(ids, Content{a.Value}.json(), 2)
		}
		numbered[index] = ids
	}
	for _, ids := range numbered {
		d.retrieved(ids...)
	}
	for _, event := range d.span.Events {
		if event.Name == "db.query.result" {
			metadata := member(event.Attributes, "db.query.result.metadata").json()
			d.retrieved(appendDocumentIDs([]string{member(event.Attributes, "db.query.result.id").id()}, metadata, 2)...)
		}
	}
	if !d.DocumentsListed {
		output := d.Output.json()
		d.readDocumentList(output, 3)
		d.DocumentsMissing = d.DocumentsMissing || IsUnclosedJSON(output)
	}
	slices.Sort(d.Documents)
}

func (d *Draft) readDocumentList(raw string, depth int) {
	if eachElement(raw, func(document string) { d.retrieved(appendDocumentIDs(nil, document, 3)...) }) {
		d.DocumentsListed = true
		return
	}
	eachMember(raw, func(name, raw string) {
		if depth > 0 && slices.Contains([]string{"documents", "output", "outputs", "results", "nodes"}, name) {
			d.readDocumentList(raw, depth-1)
		}
	})
}

func appendDocumentIDs(ids []string, document string, depth int) []string {
	eachMember(document, func(name, raw string) {
		switch strings.ToLower(name) {
		case "id", "id_", "doc_id", "document_id", "ref_doc_id", "source", "source_id", "uri", "url", "file_path", "file_name", "filename":
			ids = append(ids, scalar(raw))
		case "metadata", "meta", "kwargs", "document", "node":
			if depth > 0 {
				ids = appendDocumentIDs(ids, raw, depth-1)
			}
		}
	})
	return ids
}
