package api

import (
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// A RunEventReader reads up to limit events, or fails with [feed.ErrTooMany].
type RunEventReader func(body io.Reader, limit int) (feed.RunEvents, error)

// Lineage takes OpenLineage events by POST, and answers as [Changes] does. It stores
// nothing of a body with an event that it cannot read, since that may hold SQL.
func Lineage(s *feed.Store, read RunEventReader, log *slog.Logger) http.Handler {
	return push(s, feed.Lineage, log, func(r *http.Request, body io.Reader) (*feed.Delivery, error) {
		events, err := read(body, maxPushedEvents)
		if err != nil {
			return nil, err
		}
		d, err := s.JoinRuns(r.Context(), events)
		if err != nil {
			return nil, errors.Join(errLedger, err)
		}
		if d.Events == 0 {
			return nil, errors.New("the body has no OpenLineage event; send one, an array of them, or one a line")
		}
		return d, nil
	})
}
