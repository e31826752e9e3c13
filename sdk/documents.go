package sdk

import (
	"encoding/json"

	"go.opentelemetry.io/otel/attribute"
)

// A Document is one result of a search. A recall finds it by either field, so give
// both. A receipt has only their keyed digests, but spans carry them as they are.
type Document struct {
	ID string `json:"id,omitempty"`
	// Source is what the document is a part of, such as a file or a URL.
	Source string `json:"source,omitempty"`
}

// Documents records what a retrieval found. Over all its calls it must list every
// document, so call it with none if none was found. A retrieval that never calls
// it, or lists an empty Document, may have found any document.
//
// On any other step it records a retrieval from a source that is not known, which
// leaves the gap opaque-retrieval.
func (s *Step) Documents(documents ...Document) {
	if s == nil || !s.recorded {
		return
	}
	if s.call == nil || !s.call.isRetrieval {
		_, search := s.recorder.StartRetrieval(s.ctx, "", "")
		search.Documents(documents...)
		_ = search.End("", nil) // The run's own End reports a span that was lost.
		return
	}
	s.update(func() {
		if s.documents == nil {
			s.documents = []Document{}
		}
		s.documents = append(s.documents, documents...)
	})
}

func (s *Step) addDocuments() {
	if s.documents == nil {
		return
	}
	list, _ := json.Marshal(s.documents) // Strings cannot fail.
	s.span.SetAttributes(attribute.String("gen_ai.retrieval.documents", string(list)))
}
