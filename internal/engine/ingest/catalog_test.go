package ingest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestOnlyAKnownFunctionHasReads(t *testing.T) {
	const prices = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.public.prices,PROD)"
	assets := map[string]*catalog.Asset{prices: {URN: prices, Type: "dataset"}}
	add := func(name string) *catalog.Asset {
		urn := catalog.Settings{}.Function("postgres", "shop", "public", name)
		assets[urn] = &catalog.Asset{
			URN: urn, Type: "dataJob", Name: name, Subtypes: []string{catalog.FunctionSubtype},
			Targets: map[catalog.Role][]string{catalog.Upstream: {prices}},
		}
		return assets[urn]
	}
	known := add("get_price")
	known.Inputs = catalog.InputsListed
	add("dynamic")
	c := &Catalog{Source: catalog.NewSnapshot(assets).Catalog(), Timeout: time.Minute}
	for name, want := range map[string][]string{"get_price": {known.URN, prices}, "dynamic": nil, "absent": nil} {
		found, err := c.lookUp(t.Context(), new(bool))(compiler.Reference{Function: name, Platform: "postgresql"})
		require.NoError(t, err)
		require.Equal(t, want, found.Reads, name)
	}
}
