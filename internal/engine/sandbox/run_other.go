//go:build !linux

package sandbox

import (
	"context"
	"fmt"
)

func check(Image) error {
	return fmt.Errorf("%w: replay needs Linux; apply the plan on a Linux host with runc, or run the agent elsewhere and link the successor", ErrNoRuntime)
}

func run(_ context.Context, spec Spec, _ func([]byte) error) (Report, error) {
	return Report{}, check(spec.Image)
}
