package events_test

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/front/api"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func deprecatedAt(at time.Time, deprecated bool) []byte {
	aspect := func(deprecated bool) string {
		return fmt.Sprintf(`{"contentType":"application/json","value":%q}`, fmt.Sprintf(`{"deprecated":%t}`, deprecated))
	}
	return fmt.Appendf(nil, `{"entityType":"dataset","entityUrn":%q,"changeType":"UPSERT","aspectName":"deprecation","aspect":%s,"previousAspectValue":%s,"created":{"time":%d}}`,
		orders, aspect(deprecated), aspect(!deprecated), at.UnixMilli())
}

func TestAnEventFromTheFutureCancelsNothing(t *testing.T) {
	store := newStore(t)
	require.Empty(t, apply(t, store, deprecatedAt(time.Now().AddDate(70, 0, 0), false)))
	must(t, feed.UnreadableEvents(t.Context(), store.Ledger, 1, func(e feed.UnreadableEvent) error {
		require.Contains(t, e.Reason, "in the future")
		return nil
	}))
	require.EqualValues(t, 1, rt.Must(feed.UnreadableEventCount(t.Context(), store.Ledger)))
	// A clock that is a little fast is no error.
	require.Len(t, apply(t, store, deprecatedAt(time.Now().Add(10*time.Minute), true)), 1)

	_, _, err := mcl.Run(assertion, []byte(run(time.Now().AddDate(70, 0, 0), "SUCCESS")))
	require.ErrorContains(t, err, "in the future")
}

func TestAPostedChangeNamesItsToken(t *testing.T) {
	h := clitest.New(t, "")
	handler := api.Changes(storeIn(t, h), events.ReadEvents, quiet)
	request := httptest.NewRequestWithContext(auth.WithTokenName(t.Context(), "kafka"), "POST", "/", bytes.NewReader(deprecatedAt(time.Now(), true)))
	handler.ServeHTTP(httptest.NewRecorder(), request)
	require.Contains(t, h.OK(t, "changes", "list"), "(push, token kafka)")
	require.Contains(t, h.OK(t, "changes", "list", "--json"), `"token":"kafka"`)
}
