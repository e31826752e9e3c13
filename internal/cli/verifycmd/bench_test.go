package verifycmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// BenchmarkProcess times each binary from its start until it has verified one
// receipt, or printed its version. Its floor is a Go program that does nothing.
func BenchmarkProcess(b *testing.B) {
	dir := b.TempDir()
	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		rt.Must(0, os.WriteFile(path, data, 0o600))
		return path
	}
	run := func(name string, args ...string) {
		if said, err := exec.Command(name, args...).CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, said)
		}
	}
	build := func(source string) string {
		binary := filepath.Join(dir, filepath.Base(source)+".exe")
		run("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, source)
		return binary
	}
	nothing := build(write("nothing.go", []byte("package main\nfunc main() {}\n")))
	args := []string{"--trust", write("trust.json", rt.Must(rt.Policy().Marshal())), write("run.dbom.json", rt.Sealed(0, 20).Bytes())}
	for _, c := range []struct {
		name, program string
		args          []string
	}{
		{"counterfoil-verify", "counterfoil-verify", args},
		{"counterfoil", "counterfoil", append([]string{"verify", "--home", dir}, args...)},
		{"version", "counterfoil", []string{"--version"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			binary := build(testenv.Path("cmd", c.program))
			testenv.Beside(b, func() { run(binary, c.args...) }, func() { run(nothing) })
			b.ReportMetric(float64(rt.Must(os.Stat(binary)).Size())/1e6, "MB")
			b.ReportMetric(float64(rt.Must(os.Stat(nothing)).Size())/1e6, "floor-MB")
		})
	}
}
