package forensics_test

import (
	"cmp"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/forensics"
	"github.com/counterfoil-dev/counterfoil/internal/home"
	rt "github.com/counterfoil-dev/counterfoil/internal/receipttest"
)

func appOf(t testing.TB, h *clitest.Home) *app.App {
	a := &app.App{Config: rt.Must(home.Load(h.Dir, map[string]string{"database": h.Database, "datahub": cmp.Or(h.DataHub, "none")}))}
	t.Cleanup(func() { a.Close() })
	return a
}

func serviceOf(t testing.TB, h *clitest.Home) *forensics.Service {
	return rt.Must(appOf(t, h).Forensics(t.Context()))
}
