package audit

import "context"

// A Derived is one feature's tables that follow from the log. Each feature that keeps
// such tables offers one, so that they can be compared with the log and put right.
type Derived struct {
	Name   string
	Tables []string
	// Check calls differs for each way in which the tables are not what the log says. Work
	// that the feature has simply not come to yet is no difference.
	Check func(ctx context.Context, differs func(detail string)) error
	// Repair makes the tables say what the log does. It can be repeated, is safe beside
	// other processes, and appends nothing that the log already says.
	Repair func(ctx context.Context) error
}
