package sources

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// largeTarget repeats a recorded model, each time with 20 columns and two recorded tests.
func largeTarget(b *testing.B, models int) string {
	manifest, warehouse := contents(b, recorded("1.12", "manifest.json")), contents(b, recorded("1.12", "catalog.json"))
	var selected, typed strings.Builder
	for i := range 18 {
		fmt.Fprintf(&selected, ", coalesce(column_%d, 0) as column_%[1]d", i)
		fmt.Fprintf(&typed, `"column_%d":{"type":"integer","index":%d,"name":"column_%[1]d","comment":null},`, i, i+3)
	}
	widen := strings.NewReplacer("select sku, price", "select sku, price"+selected.String(), `"columns":{"sku":{"type"`, `"columns":{`+typed.String()+`"sku":{"type"`)
	dir := b.TempDir()
	for name, artifact := range map[string]string{"manifest.json": manifest, "catalog.json": warehouse} {
		var nodes []string
		for id, node := range gjson.Get(artifact, "nodes").Map() {
			if strings.Contains(id, "mart_prices") {
				nodes = append(nodes, fmt.Sprintf("%q:%s", id, widen.Replace(node.Raw)))
			}
		}
		f, err := os.Create(filepath.Join(dir, name))
		require.NoError(b, err)
		w := bufio.NewWriter(f)
		fmt.Fprintf(w, `{"metadata":%s,"nodes":{`, gjson.Get(artifact, "metadata").Raw)
		for i := range models {
			if i > 0 {
				fmt.Fprint(w, ",")
			}
			fmt.Fprint(w, strings.NewReplacer("mart_prices", fmt.Sprint("model_", i), "stg_prices", fmt.Sprint("model_", i/2)).Replace(strings.Join(nodes, ",")))
		}
		fmt.Fprint(w, "}}")
		require.NoError(b, w.Flush())
		require.NoError(b, f.Close())
	}
	return dir
}

// BenchmarkManifest opens 10,000 models. Its floor only checks that the manifest is JSON,
// and process-MB is all that the process ever took from the system.
func BenchmarkManifest(b *testing.B) {
	const models = 10_000
	dir := largeTarget(b, models)
	for b.Loop() {
		s := open(b, dir)
		require.Len(b, s.URNs(), models)
		require.Len(b, s.Asset(shop("analytics.model_9999")).Schema.Columns, 20)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "process-MB")

	f, err := os.Open(filepath.Join(dir, "manifest.json"))
	require.NoError(b, err)
	defer f.Close()
	start := time.Now()
	require.NoError(b, jsontext.NewDecoder(bufio.NewReaderSize(f, 1<<16)).SkipValue())
	b.ReportMetric(float64(time.Since(start)), "floor-ns/op")
	size, err := f.Seek(0, io.SeekEnd)
	require.NoError(b, err)
	b.ReportMetric(float64(size)/1e6, "manifest-MB")
}
