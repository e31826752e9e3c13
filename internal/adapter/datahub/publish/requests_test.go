//go:build integration && nightly

package publish_test

import (
	"fmt"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
)

func TestTenThousandReceiptsTakeFewRequests(t *testing.T) {
	t.Parallel()
	eachSite(t, func(t *testing.T, s *site) {
		var datasets []string
		for i := range 1000 {
			datasets = append(datasets, fmt.Sprintf("urn:li:dataset:(urn:li:dataPlatform:postgres,t%d,PROD)", i))
			s.server.Put(datasets[i], "status", `{"removed":false}`)
		}
		// Every batch has news for the agents, and skips receipts with no asset.
		var docs []*dbom.Document
		for i := range 10_000 {
			docs = append(docs, standin.Run(fmt.Sprint("agent", i%7), 2*i, datasets[i/10]))
			if i%10 == 0 {
				docs = append(docs, standin.Run("idle", 2*i+1))
			}
		}
		s.append(docs...)
		s.Fails(t, 0, "Published 10000 receipts", "publish")
		requests := s.server.Counts().Requests
		t.Logf("%d requests", requests)
		if requests > 300 || len(s.server.Receipts()) != 10_000 || len(s.server.URNs("aiAgent")) != 7 {
			t.Errorf("%d Documents and the agents %q", len(s.server.Receipts()), s.server.URNs("aiAgent"))
		}
	})
}
