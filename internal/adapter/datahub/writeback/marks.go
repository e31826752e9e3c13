package writeback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
)

// Actor is whom DataHub shows as the author of our writes.
const Actor = "urn:li:corpuser:counterfoil"

// A Stamp says who did something, and when in milliseconds.
type Stamp struct {
	Time  int64  `json:"time"`
	Actor string `json:"actor"`
}

// SetIncidentStatus sets the status in an incidentInfo.
func SetIncidentStatus(info Object, state, stage, message string) bool {
	status := map[string]any{"state": state, "stage": stage, "lastUpdated": Stamp{time.Now().UnixMilli(), Actor}}
	if message != "" {
		status["message"] = message
	}
	return info.Set("status", status)
}

// SetTag puts a tag on an asset, or takes it off, by a patch that leaves its
// other tags alone. An asset that DataHub lacks is passed over, and not created.
func SetTag(ctx context.Context, client *datahub.Client, asset, name string, on bool) error {
	tag := urn.New("tag", name)
	patch := NewTagPatch()
	if on {
		patch.Put(tag, "")
	} else {
		patch.TakeOff(tag, "")
	}
	for patched := false; ; patched = true {
		found, err := client.Get(ctx, []string{asset}, "globalTags")
		if err != nil || len(found) == 0 {
			return err
		}
		var tags any
		_ = json.Unmarshal(found[asset].Aspects["globalTags"].Value, &tags) // An absent aspect has no tags.
		switch {
		case slices.Contains(aspect.Strings(tags, "tags.tag"), tag) == on:
			return nil
		case patched:
			return retry.Permanent(fmt.Errorf("DataHub accepted the patch, but the tag %s of %s did not read back as written", name, asset))
		}
		if err := client.Patch(ctx, asset, "globalTags", patch.Patch); err != nil && !errors.Is(err, datahub.ErrNotFound) {
			return err
		}
	}
}
