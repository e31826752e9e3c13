package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"counterfoil-verify": main})
}

// Each script starts among a copy of the dbom-v1 vectors.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			return os.CopyFS(env.WorkDir, os.DirFS(testenv.Path("testdata", "vectors", "dbom-v1")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

func TestGlassBoxScript(t *testing.T) {
	samples := testenv.Shared(t, "glassbox")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/glassbox",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GLASSBOX", samples)
			env.Setenv("DBOM", testenv.Path("testdata", "vectors", "dbom-v1"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs the verifier with all but the first argument, the status it must give.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec("counterfoil-verify", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
