// Package retry tells failures that can pass from those that cannot, and says how
// long to wait before trying again. A failure is retryable unless it says otherwise.
package retry

import (
	"context"
	"errors"
	"time"
)

type permanent struct{ error }

func (permanent) Permanent() bool { return true }
func (p permanent) Unwrap() error { return p.error }

// Permanent marks a failure that another attempt would meet again. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err, or an error that it wraps, calls itself permanent.
func IsPermanent(err error) bool {
	var failure interface{ Permanent() bool }
	return errors.As(err, &failure) && failure.Permanent()
}

// A Backoff doubles the wait after each failure, from First up to Longest.
type Backoff struct{ First, Longest time.Duration }

// Delay returns the wait after so many failures in a row. It is at least what the
// last of them asks for, if that was throttled.
func (b Backoff) Delay(failures int, last error) time.Duration {
	delay := min(b.First<<min(max(failures-1, 0), 20), b.Longest)
	var throttled interface{ Throttle() time.Duration }
	if errors.As(last, &throttled) {
		return max(delay, throttled.Throttle())
	}
	return delay
}

// After waits for a delay, and reports whether ctx still allows another attempt.
func After(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
	return ctx.Err() == nil
}

// Loop calls step until ctx ends: at once if it has more to do, and otherwise after
// an interval. After a failure it tells failed, and backs off.
func (b Backoff) Loop(ctx context.Context, interval time.Duration, step func(context.Context) (more bool, err error), failed func(error)) {
	for failures := 0; ctx.Err() == nil; {
		more, err := step(ctx)
		if err != nil && ctx.Err() == nil {
			failures++
			failed(err)
			After(ctx, b.Delay(failures, err))
			continue
		}
		failures = 0
		if !more {
			After(ctx, interval)
		}
	}
}
