package writeback

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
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

// ResolveIncident resolves an incident if it is active. It drops the entities that DataHub no
// longer has, since DataHub would create them again.
func ResolveIncident(ctx context.Context, client *datahub.Client, incident, stage, message string) error {
	stored, err := client.Get(ctx, []string{incident}, "incidentInfo")
	if err != nil {
		return err
	}
	var held Object
	_ = json.Unmarshal(stored[incident].Aspects["incidentInfo"].Value, &held) // An absent incident is not active.
	if !isActive(held) {
		return nil
	}
	var entities []string
	held.Get("entities", &entities)
	found, err := client.Get(ctx, entities)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return nil // Nobody sees it, and writing it would bring its entities back.
	}
	return Converge(ctx, client, "incidentInfo", []string{incident}, func(_ string, info Object) bool {
		if !isActive(info) {
			return false
		}
		info.Set("entities", slices.Sorted(maps.Keys(found)))
		return SetIncidentStatus(info, "RESOLVED", stage, message)
	})
}

func isActive(incident Object) bool {
	var status Object
	incident.Get("status", &status)
	return status.Text("state") == "ACTIVE"
}

// SetTags puts a tag on assets of one type, with a note unless that is empty, and takes others
// off, whoever put them there. Tags are given by their URNs, and on returns "" for none.
func SetTags(ctx context.Context, client *datahub.Client, assets []string, on func(asset string) string, note string, off ...string) error {
	return Amend(ctx, client, "globalTags", assets, func(asset string, aspect Object) bool {
		wanted, held := on(asset), aspect.List("tags")
		tags := slices.DeleteFunc(slices.Clone(held), func(t Object) bool { return t.Text("tag") != wanted && slices.Contains(off, t.Text("tag")) })
		changed := len(tags) < len(held)
		if wanted != "" && !slices.ContainsFunc(tags, func(t Object) bool { return t.Text("tag") == wanted }) {
			tag := ObjectOf(map[string]any{"tag": wanted})
			if note != "" {
				tag.Set("context", note)
			}
			tags = append(tags, tag)
			changed = true
		}
		return changed && aspect.Set("tags", tags)
	})
}
