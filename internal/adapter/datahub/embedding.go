package datahub

import (
	"context"
	"net/http"
	"time"
)

// DataHub's embedding job selects every native Document, hidden and unpublished ones too.
// It passes over an external one that holds embeddings for the server's model. So our
// Documents are external, and hold an empty list of them.
type semanticContent struct {
	Embeddings map[string]embeddings `json:"embeddings"`
	Others     others                `json:",embed"`
}

type embeddings struct {
	ModelVersion string   `json:"modelVersion"`
	GeneratedAt  int64    `json:"generatedAt"`
	TotalChunks  int      `json:"totalChunks"`
	Chunks       []others `json:"chunks"`
	Others       others   `json:",embed"`
}

// empty leaves nothing for a model to embed or to find, and reports whether that is new.
func (s *semanticContent) empty(model string, at stamp) bool {
	if held, ok := s.Embeddings[model]; ok && held.TotalChunks == 0 {
		return false
	}
	if s.Embeddings == nil {
		s.Embeddings = map[string]embeddings{}
	}
	s.Embeddings[model] = embeddings{ModelVersion: "none", GeneratedAt: at.Time}
	return true
}

const embeddingMemory = 10 * time.Minute

type embeddingAnswer struct {
	model   string
	expires time.Time
}

// embeddingModel returns the key of the server's model, or "" if it has no semantic search.
func (c *Client) embeddingModel(ctx context.Context) (string, error) {
	if known := c.embedding.Load(); known != nil && time.Now().Before(known.expires) {
		return known.model, nil
	}
	const query = "query getSemanticSearchConfig { appConfig { semanticSearchConfig { embeddingConfig { modelEmbeddingKey } } } }"
	var answer struct {
		Data struct {
			App struct {
				Search struct {
					Embedding struct {
						Model string `json:"modelEmbeddingKey"`
					} `json:"embeddingConfig"`
				} `json:"semanticSearchConfig"`
			} `json:"appConfig"`
		} `json:"data"`
	}
	err := c.do(ctx, request{
		method: http.MethodPost, path: "/api/graphql", body: map[string]string{"query": query},
		action: "ask how DataHub embeds Documents", privilege: readPrivilege,
	}, &answer)
	if err != nil && Unavailable(err) && IsOutage(err) {
		return "", err
	}
	// If the server does not name its model to us, the embedding job cannot learn it either.
	model := answer.Data.App.Search.Embedding.Model
	if err == nil {
		c.embedding.Store(&embeddingAnswer{model, time.Now().Add(embeddingMemory)})
	}
	return model, nil
}
