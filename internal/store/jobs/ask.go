package jobs

import (
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// Ask adds those of some jobs that are not there yet. One that waits keeps its turn,
// however often it is asked for.
func Ask(tx db.Session, asked []Job, due time.Time) error {
	var rows []any
	for _, job := range asked {
		rows = append(rows, job.Kind, job.Name, due.UnixMicro(), 0, 0, "")
	}
	return tx.Insert(`INSERT INTO jobs (kind, name, due, attempts, failed, cause) VALUES (*) ON CONFLICT (kind, name) DO NOTHING`, rows)
}
