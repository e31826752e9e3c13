package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"
)

// A meter shows progress on a terminal, and does nothing elsewhere.
type meter struct{ bar *progressbar.ProgressBar }

// startMeter takes a negative total if that is unknown.
func (e *env) startMeter(what string, total int64, options ...progressbar.Option) meter {
	if !isTerminal(e.stderr) || total == 0 {
		return meter{}
	}
	return meter{progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetWriter(e.stderr), progressbar.OptionSetDescription(what), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(20),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())...)}
}

func (m meter) add(n int) {
	if m.bar != nil {
		_ = m.bar.Add(n) // What is counted can grow past the total.
	}
}

func (m meter) set(n int64) {
	if m.bar != nil {
		_ = m.bar.Set64(n) // What is counted can grow past the total.
	}
}

// Write counts bytes.
func (m meter) Write(data []byte) (int, error) {
	m.add(len(data))
	return len(data), nil
}

func (m meter) clear() {
	if m.bar != nil {
		_ = m.bar.Clear() // A bar that cannot be drawn fails no command.
	}
}
