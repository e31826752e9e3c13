package datahubtest

import (
	"cmp"
	"slices"
	"strings"
)

// relatedDocuments answers with those that name an asset, the newest first.
func (s *Server) relatedDocuments(asset string, input any) object {
	var related []string
	for entity := range s.entities {
		hidden := s.valueOf(entity, "documentSettings")["showInGlobalContext"] == false
		if !s.removed(entity) && (!hidden || !s.switches.HideRelatedDocuments) && slices.Contains(stringsAt(s.valueOf(entity, "documentInfo"), "relatedAssets.asset"), asset) {
			related = append(related, entity)
		}
	}
	modified := func(document string) float64 {
		at, _ := valueAt(s.valueOf(document, "documentInfo"), "lastModified", "time").(float64)
		return at
	}
	slices.SortFunc(related, func(a, b string) int { return cmp.Or(cmp.Compare(modified(b), modified(a)), strings.Compare(a, b)) })
	count, _ := valueAt(input, "count").(float64)
	documents := []any{}
	for _, document := range related[:min(len(related), cmp.Or(int(count), 100))] {
		documents = append(documents, object{"urn": document, "type": "DOCUMENT", "info": object{"title": s.valueOf(document, "documentInfo")["title"]}})
	}
	return object{"start": 0, "count": len(documents), "total": len(related), "documents": documents}
}

// semanticSearch is the part of the application's configuration from which the embedding job takes its model.
func (s *Server) semanticSearch() object {
	config := object{"enabled": false, "enabledEntities": []any{}, "embeddingConfig": nil}
	if !s.switches.NoSemanticSearch {
		model := object{"provider": "bedrock", "modelId": "cohere.embed-english-v3", "modelEmbeddingKey": EmbeddingModel}
		config = object{"enabled": true, "enabledEntities": []any{"document"}, "embeddingConfig": model}
	}
	return object{"appConfig": object{"semanticSearchConfig": config}}
}

// EmbeddingModel is the key under which the server's embeddings are stored.
const EmbeddingModel = "cohere_embed_v3"
