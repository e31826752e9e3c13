package sandbox

import (
	"errors"
	"time"
)

// Limits bound what one run may use.
type Limits struct {
	// Memory is in bytes, and includes /tmp. There is no swap.
	Memory int64
	// Processes counts threads too.
	Processes int
	// CPU is in cores.
	CPU  float64
	Time time.Duration
	// Output is in bytes: standard output, standard error and decompressed OTLP together.
	Output int64
}

// DefaultLimits returns limits that fit an agent in Python waiting for a model.
func DefaultLimits() Limits {
	return Limits{Memory: 1 << 30, Processes: 128, CPU: 1, Time: 5 * time.Minute, Output: 32 << 20}
}

// Validate reports the first limit that is out of range. No value means "unlimited".
func (l Limits) Validate() error {
	switch {
	case l.Memory < 32<<20 || l.Memory > 1<<40:
		return errors.New("the memory limit must be from 32 MiB to 1 TiB")
	case l.Processes < 16 || l.Processes > 32768:
		return errors.New("the limit on processes and threads must be from 16 to 32768")
	case !(l.CPU >= 0.1 && l.CPU <= 256): // negated, so that NaN is refused
		return errors.New("the CPU limit must be from 0.1 to 256 cores")
	case l.Time < time.Second || l.Time > 24*time.Hour:
		return errors.New("the time limit must be from 1s to 24h")
	case l.Output < 1<<10 || l.Output > 1<<30:
		return errors.New("the output limit must be from 1 KiB to 1 GiB")
	}
	return nil
}
