//go:build integration && nightly

package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestPythonVersions(t *testing.T) {
	for goVersion, want := range map[string]string{
		"v1.2.3":                             "1.2.3",
		"v1.2.3+dirty":                       "1.2.3+dirty",
		"v1.2.3-beta.2":                      "1.2.3b2",
		"v0.0.0-20260302101500-0123456789ab": "0.0.0.dev20260302101500+g0123456789ab",
		"v1.2.4-0.20260302101500-0123456789ab+dirty": "1.2.4.dev20260302101500+g0123456789ab.dirty",
		"v1.2.3-rc.1.0.20260302101500-0123456789ab":  "1.2.3rc1.post0.dev20260302101500+g0123456789ab",
		"v1.2.3-nightly": "",
	} {
		got, err := pythonVersion(goVersion)
		require.Equal(t, want, got)
		require.Equal(t, want == "", err != nil, "%s: %v", goVersion, err)
	}
}

func TestTheWheelInstallsAndRuns(t *testing.T) {
	var programs []file
	for _, name := range []string{"counterfoil", "counterfoil-verify"} {
		data, err := os.ReadFile(filepath.Join(filepath.Dir(servetest.Binary(t)), name))
		require.NoError(t, err)
		programs = append(programs, file{name, 0o755, data})
	}
	t.Chdir(testenv.Path())
	tags := wheelPlatforms[runtime.GOOS+"/"+runtime.GOARCH]
	built, err := wheel(tags, "v0.0.0-20260302101500-0123456789ab", programs, file{name: "NOTICES"}, time.Now())
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), built.name)
	require.NoError(t, os.WriteFile(path, built.data, 0o644))

	t.Setenv("COUNTERFOIL_TEST_WHEEL", path)
	servetest.Pytest(t, "COUNTERFOIL_TEST_PYTHON", "tests/nightly/test_wheel.py")
}
