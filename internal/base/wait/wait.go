// Package wait sleeps no longer than a context lasts.
package wait

import (
	"context"
	"time"
)

// For sleeps for d, and reports whether ctx outlasted it.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
