package mcl

import (
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

// Rebuild reads the stored value of a dataset's operation. It returns nil for one that writes no
// rows or cannot be read, since a build that is not known clears nothing.
func Rebuild(dataset string, value []byte) *catalog.Rebuild {
	var operation any
	if json.Unmarshal(value, &operation) != nil {
		return nil
	}
	rebuild, _ := rebuildOf(operation, dataset)
	return rebuild
}

// rebuildOf reads an operation, and returns nil for one that writes no rows. Only the
// creation of a whole table leaves none of its older rows.
func rebuildOf(value any, dataset string) (*catalog.Rebuild, error) {
	operation, ok := value.(object)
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
