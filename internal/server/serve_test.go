package server_test

import (
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/servetest"
)

func TestSealsARunAndStops(t *testing.T) {
	s := servetest.Start(t)
	s.SendFiles(t, corpus.Named(t, "vercel-ai5-basic").Bodies...)
	if r := s.Get(t, "/v1/status?id="+s.Receipts(t, 1)[0].ID()); r.Status != 200 {
		t.Fatal(r)
	}
	s.Stop(t)
}
