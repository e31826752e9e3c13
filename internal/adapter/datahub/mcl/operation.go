package mcl

import (
	"errors"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

const operationAspect = "operation"

// rebuildOf reads an operation, and returns nil for one that writes no rows. Only the
// creation of a whole table leaves none of its older rows.
func rebuildOf(record object, dataset string) (*catalog.Rebuild, error) {
	operation, ok := unpack(record["aspect"]).(object)
	if !ok {
		return nil, errors.New("aspect does not hold a JSON object")
	}
	kind := text(operation["operationType"])
	if kind == "ALTER" || kind == "DROP" {
		return nil, nil
	}
	// timestampMillis is only when the operation was reported.
	written := timeAt(operation, "lastUpdatedTimestamp")
	if written.IsZero() {
		return nil, errors.New("aspect operation: lastUpdatedTimestamp is not a time in milliseconds")
	}
	if err := change.CheckTime(written); err != nil {
		return nil, err
	}
	ofPartition := at(operation, "partitionSpec") != nil && text(at(operation, "partitionSpec", "type")) != "FULL_TABLE" &&
		text(at(operation, "partitionSpec", "partition")) != "FULL_TABLE_SNAPSHOT"
	return &catalog.Rebuild{Asset: dataset, Started: written, At: written, Partial: kind != "CREATE" || ofPartition}, nil
}
