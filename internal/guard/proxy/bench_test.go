package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// timed starts a command, and returns what times one call to it.
func timed(b *testing.B, argv []string) func(call use, want string) time.Duration {
	cmd := exec.Command(argv[0], argv[1:]...)
	in, err := cmd.StdinPipe()
	require.NoError(b, err)
	out, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() {
		in.Close()
		require.NoError(b, cmd.Wait())
	})
	lines := bufio.NewReader(out)
	return func(call use, want string) time.Duration {
		request, start := call.with(1)+"\n", time.Now()
		_, _ = io.WriteString(in, request)
		line, _ := lines.ReadString('\n')
		took := time.Since(start)
		require.Contains(b, line, want)
		return took
	}
}

func medianMillis(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Millisecond)
}

// BenchmarkAddedLatency makes each call directly and through the real binary, in
// turn. The floor is one write and sync of a page, which no durable record beats.
func BenchmarkAddedLatency(b *testing.B) {
	var fields []string
	for i := range 30 {
		fields = append(fields, fmt.Sprintf(`{"fieldPath":"column_%d","nativeDataType":"text","description":"What the shop knows of this."}`, i))
	}
	entity := twins(`{"fields":[` + strings.Join(fields, ",") + `],"sample":` + personal + `}`)
	for _, c := range []struct {
		name string
		call use
		want string
	}{
		{"read", read("order_items"), "K-7731"},
		{"redacted", read("customers"), "REDACTED"},
		{"write", describe("order_items", "x"), "K-7731"},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newWorld(b, "")
			w.replies(entity)
			direct, gated := timed(b, w.server), timed(b, slices.Concat([]string{servetest.Binary(b)}, w.Flags(), []string{"proxy", "--"}, w.server))
			file, err := os.Create(filepath.Join(w.Dir, "floor"))
			require.NoError(b, err)
			defer file.Close()
			gated(c.call, c.want)
			var without, with, floor []time.Duration
			for page := make([]byte, 4096); b.Loop(); {
				without, with = append(without, direct(c.call, "K-7731")), append(with, gated(c.call, c.want))
				start := time.Now()
				_, _ = file.WriteAt(page, 0)
				require.NoError(b, file.Sync())
				floor = append(floor, time.Since(start))
			}
			require.Len(b, w.IDs(b, "list", "--kind", "verdict"), len(with)+1)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(without), "direct-ms")
			b.ReportMetric(medianMillis(with)-medianMillis(without), "added-ms")
			b.ReportMetric(medianMillis(floor), "sync-ms")
		})
	}
}
