//go:build integration && nightly

package plan

import (
	"context"
	"errors"
)

// RefusesRevision commits an empty change on top of a revision.
func (s *Service) RefusesRevision(ctx context.Context, id string, revision int64) bool {
	return errors.Is(s.commit(ctx, &Record{ID: id, revision: revision}, update{}), errMoved)
}
