package sdk_test

import (
	"fmt"
	"testing"

	"github.com/counterfoil-dev/counterfoil/sdk"
)

// BenchmarkRunsInATrace seals a batch job whose runs all share one trace.
func BenchmarkRunsInATrace(b *testing.B) {
	for _, runs := range []int{500, 5000} {
		b.Run(fmt.Sprint(runs), func(b *testing.B) {
			for b.Loop() {
				r := newRig(b, sdk.ExporterOptions{})
				ctx, job := r.provider.Tracer("job").Start(b.Context(), "nightly")
				for range runs {
					inner, run := r.StartAgent(ctx, sdk.Agent{Name: "pricing"})
					r.callModel(inner)
					run.End("answer", nil)
				}
				job.End()
				r.sealed(b, runs)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*runs), "ns/run")
		})
	}
}
