package rights

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// ForwardAuth answers 451 for an asset that is held, and 204 for any other. Anyone
// may ask, so no answer has a body. Where it cannot tell, it gives an error status:
// a proxy then refuses the request, and a probe does not take that for containment.
func ForwardAuth(l *ledger.Ledger, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil || len(query["urn"]) != 1 || !urn.Valid(query.Get("urn")) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		switch holds, err := containments(ctx, l, query.Get("urn")); {
		case err != nil:
			log.Debug("cannot answer a forward-auth request", "error", err)
			w.WriteHeader(http.StatusServiceUnavailable)
		case slices.ContainsFunc(holds, func(h containment) bool { return h.Target == connector.HTTPTarget }):
			w.WriteHeader(http.StatusUnavailableForLegalReasons)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	})
}
