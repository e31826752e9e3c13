//go:build linux

package cli_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

var (
	ledgerSize = flag.Int("receipts", 5000, "size of the ledger in BenchmarkAuditorsKit")
	runItems   = flag.Int("items", 20, "items in each of its receipts")
)

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// measure runs the real program. Its peak memory is read while it runs, since
// the figure that wait gives starts from the size of the parent.
func measure(b *testing.B, h *lt.Home, args ...string) (elapsed, cpu time.Duration, peakMB float64) {
	var stderr strings.Builder
	cmd := exec.Command(servetest.Binary(b), append(h.Flags(), args...)...)
	cmd.Stderr = &stderr
	started, done := time.Now(), make(chan error)
	rt.Must(0, cmd.Start())
	go func() { done <- cmd.Wait() }()
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if match := highWater.FindSubmatch(status); match != nil {
			peakMB = rt.Must(strconv.ParseFloat(string(match[1]), 64)) * 1024 / 1e6
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case err := <-done:
			if err != nil {
				b.Fatalf("%s: %v\n%s", args[0], err, &stderr)
			}
			return time.Since(started), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peakMB
		}
	}
}

// bareEd25519 times n checks of a signature, on one core.
func bareEd25519(b *testing.B, n int) time.Duration {
	check, started := rt.BareEd25519(b), time.Now()
	for range n {
		check()
	}
	return time.Since(started)
}

// BenchmarkAuditorsKit fills a ledger, then exports, verifies and audits it. It
// needs room in TMPDIR for the ledger and the bundle, and -benchtime 1x.
func BenchmarkAuditorsKit(b *testing.B) {
	h := lt.New(b, "")
	var middle string
	for filled := 0; filled < *ledgerSize; {
		docs := make([]*dbom.Document, min(2000, *ledgerSize-filled))
		for i := range docs {
			docs[i] = h.NextRun(*runItems)
		}
		ids := h.Add(b, docs...)
		if filled <= *ledgerSize/2 {
			middle = ids[0]
		}
		filled += len(docs)
	}
	bundle := filepath.Join(b.TempDir(), "bundle.jsonl")
	report := func(command string, args ...string) time.Duration {
		elapsed, cpu, peak := measure(b, h, append([]string{command}, args...)...)
		b.ReportMetric(elapsed.Seconds(), command+"-s")
		b.ReportMetric(cpu.Seconds(), command+"-cpu-s")
		b.ReportMetric(peak, command+"-peak-MB")
		return elapsed
	}
	for b.Loop() {
		report("export", "--out", bundle)
		// Half of the floor is taken on either side, in case the machine's load drifts.
		floor := bareEd25519(b, *ledgerSize/2)
		verifying := report("verify", "--complete", bundle)
		floor += bareEd25519(b, *ledgerSize-*ledgerSize/2)
		report("doctor")
		b.ReportMetric(floor.Seconds(), "ed25519-s")
		b.ReportMetric(float64(verifying)/float64(floor), "verify/ed25519")
	}
	b.ReportMetric(float64(len(h.OK(b, "export", middle, "--out", "-"))-len(h.OK(b, "show", "--json", middle))), "one-receipt-overhead-B")
}
