package ingest

import (
	"os"
	"slices"
	"testing"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func (r *rig) sendCapture(file string, reduce func([]byte, bool, string) (Reduced, error)) {
	body := rt.Must(os.ReadFile(testenv.Path("testdata", "frameworks", "openai", "capture", file)))
	r.check(r.Store(r.Context(), rt.Must(reduce(body, false, ""))))
}

func TestLogsBeforeTheirSpans(t *testing.T) {
	eachRig(t, func(r *rig) {
		r.sendCapture("logs-001.pb", r.ReduceLogs)
		r.after(timing.Quiet, 0)
		r.sendCapture("traces-001.pb", r.Reduce)
		headers, _ := r.after(timing.Quiet, 1)
		if slices.Contains(headers[0].Gaps, "unrecorded-call") || r.Counts.Skipped.Load() != 0 {
			r.Errorf("got the gaps %v, and %d skipped traces", headers[0].Gaps, r.Counts.Skipped.Load())
		}
	})
}

func TestLateLogsAmendOnce(t *testing.T) {
	eachRig(t, func(r *rig) {
		r.sendCapture("traces-001.pb", r.Reduce)
		r.after(timing.Quiet, 1)
		for range 2 {
			r.sendCapture("logs-001.pb", r.ReduceLogs)
			headers, _ := r.after(timing.Quiet, 2)
			for _, h := range headers {
				if slices.Contains(h.Gaps, "unrecorded-call") == (len(h.Amends) == 1) {
					r.Errorf("a receipt amends %v and has the gaps %v", h.Amends, h.Gaps)
				}
			}
		}
	})
}
