package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/counterfoil-dev/counterfoil/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"counterfoil": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("USERPROFILE", env.WorkDir)
			env.Setenv("EXAMPLES", testenv.Path("examples"))
			env.Setenv("TRACES", testenv.Path("testdata", "traces"))
			return nil
		},
	})
}
