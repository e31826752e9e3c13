package main

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// Every command pays for every initialiser. Allocations stand for their time, which varies.
func TestInitialisersDoLittle(t *testing.T) {
	testenv.Long(t)
	const advice = "compile patterns with lazy.Regexp, and build tables with sync.OnceValue"
	cmd := exec.Command(servetest.Binary(t), "--version")
	cmd.Env = append(cmd.Environ(), "GODEBUG=inittrace=1,gctrace=1", "GOGC=", "GOMEMLIMIT=")
	trace, err := cmd.CombinedOutput()
	require.NoError(t, err)
	assert.NotContains(t, string(trace), "\ngc 1 @", "the program collects garbage before it has done anything")
	var allBytes, allObjects int
	for line := range strings.Lines(string(trace)) {
		var name, start, took string
		var bytes, objects int
		if _, err := fmt.Sscanf(line, "init %s %s ms, %s ms clock, %d bytes, %d allocs", &name, &start, &took, &bytes, &objects); err != nil {
			continue
		}
		allBytes += bytes
		allObjects += objects
		if strings.HasPrefix(name, "github.com/counterfoil-dev/") {
			assert.Less(t, bytes, 64_000, "bytes allocated by %s; %s", name, advice)
			assert.Less(t, objects, 500, "allocations of %s; %s", name, advice)
		}
	}
	require.Positive(t, allObjects, "cannot read %s", trace)
	assert.Less(t, allBytes, 3_200_000, "bytes allocated by all initialisers; GODEBUG=inittrace=1 lists them")
	assert.Less(t, allObjects, 22_000, "allocations of all initialisers; GODEBUG=inittrace=1 lists them")
}

func TestOnlyTheNamedCommandIsBuilt(t *testing.T) {
	allocations := func(args ...string) float64 {
		return testing.AllocsPerRun(3, func() { cli.Run(t.Context(), args, nil, io.Discard, io.Discard) })
	}
	all := allocations("--no-such-flag")
	assert.Less(t, allocations("--version"), all/4)
	assert.Less(t, allocations("--json", "status", "--no-such-flag"), all/4)
}
