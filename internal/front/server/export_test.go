package server

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"
)

// OpenWithLimits prepares a server whose limits a test can reach quickly.
func OpenWithLimits(ctx context.Context, a *Parts, stall time.Duration, memory int) (run func() error, otlp, link string, err error) {
	limits := defaultLimits
	limits.stall, limits.memory = stall, memory
	s, err := open(ctx, a, slog.New(slog.DiscardHandler), limits)
	if err != nil {
		return nil, "", "", err
	}
	return func() error { return s.run(ctx) }, s.receivers[0].listeners[0].Addr().String(), s.link(), nil
}

// OpenRoutes prepares a server, and returns the pattern of every route on --listen.
func OpenRoutes(ctx context.Context, a *Parts) (run func() error, api string, patterns []string, err error) {
	s, err := open(ctx, a, slog.New(slog.DiscardHandler), defaultLimits)
	if err != nil {
		return nil, "", nil, err
	}
	g := s.newGateway()
	patterns = slices.AppendSeq(slices.Collect(maps.Keys(g.calls)), maps.Keys(g.pages))
	return func() error { return s.run(ctx) }, "http://" + s.api[0].listeners[0].Addr().String(), patterns, nil
}
