package datahubtest

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
)

const (
	versionedTopic  = "MetadataChangeLog_Versioned_v1"
	timeseriesTopic = "MetadataChangeLog_Timeseries_v1"
	platformTopic   = "PlatformEvent_v1"
)

var timeseriesAspects = words("operation assertionRunEvent datasetProfile datasetUsageStatistics")

type event struct {
	entity, aspect, change string
	value, previous        *revision
	deletedAt              int64
}

type topic struct {
	events []event
	// expired is how many of the events retention has removed.
	expired int
	// swapNext is set when the last event is waiting to be overtaken.
	swapNext bool
}

type changeLog struct{ versioned, timeseries, platform topic }

func (s *Server) emit(e event) {
	t := &s.versioned
	if slices.Contains(timeseriesAspects, e.aspect) {
		t, e.previous = &s.timeseries, nil
	}
	switch {
	case s.switches.LoseEvents:
		return
	case s.switches.SwapEvents && t.swapNext:
		t.events = slices.Insert(t.events, len(t.events)-1, e)
	default:
		t.events = append(t.events, e)
	}
	t.swapNext = s.switches.SwapEvents && !t.swapNext
	if s.switches.DuplicateEvents {
		t.events = append(t.events, e)
	}
	if s.switches.PgQueue {
		t.expired = len(t.events) - 1
	}
}

// Restate emits what restoring the indexes does: every aspect, with no previous
// value.
func (s *Server) Restate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entity := range slices.Sorted(maps.Keys(s.entities)) {
		for _, name := range slices.Sorted(maps.Keys(s.entities[entity])) {
			s.emit(event{entity, name, "RESTATE", s.entities[entity][name], nil, 0})
		}
	}
}

// ExpireEvents drops all events so far. An older cursor then jumps to the end
// without a word.
func (s *Server) ExpireEvents() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versioned.expired, s.timeseries.expired = len(s.versioned.events), len(s.timeseries.events)
}

func (s *Server) addEventRoutes() { s.handle("GET /openapi/v1/events/poll", GetEvents, s.poll) }

// poll answers at once, where DataHub waits for a full page or its time-out.
func (s *Server) poll(c *call) reply {
	query := c.URL.Query()
	t := map[string]*topic{versionedTopic: &s.versioned, timeseriesTopic: &s.timeseries, platformTopic: &s.platform}[query.Get("topic")]
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	if t == nil || err != nil || limit < 1 {
		return reply{http.StatusInternalServerError, object{"errorMessage": "Unsupported topic or limit"}}
	}
	partition, start := query.Get("topic")+"-0", len(t.events)
	if cursor := query.Get("offsetId"); cursor != "" {
		var offsets map[string]int
		decoded, err := base64.StdEncoding.DecodeString(cursor)
		if err != nil || json.Unmarshal(decoded, &offsets) != nil {
			return reply{http.StatusInternalServerError, object{"errorMessage": "Failed to decode offsetId"}}
		}
		if offset := offsets[partition]; offset >= t.expired {
			start = min(offset, start)
		} else if s.switches.PgQueue {
			start = t.expired
		}
	} else if query.Has("lookbackWindowDays") {
		start = t.expired
	}
	end := min(start+min(limit, s.pollBudget(query.Get("pollTimeoutSeconds"))), len(t.events))
	events := []any{}
	for _, e := range t.events[start:end] {
		events = append(events, object{"contentType": "application/json", "value": string(mustEncode(e.avro()))})
	}
	t.swapNext = t.swapNext && end < len(t.events)
	cursor := base64.StdEncoding.EncodeToString(mustEncode(object{partition: end}))
	return ok(object{"offsetId": cursor, "count": len(events), "errorMessage": nil, "events": events})
}

// pollBudget returns how many events a poll gets before its time is up.
func (s *Server) pollBudget(timeout string) int {
	seconds, _ := strconv.Atoi(cmp.Or(timeout, "5"))
	switch {
	case s.switches.StallPolls:
		return 0
	case s.switches.WholePages:
		return 5000
	}
	return 100 * min(seconds, 10)
}

const avroNamespace = "com.linkedin.pegasus2avro."

// avro returns the event in Avro's JSON encoding, which wraps each member of a
// union in the name of its branch.
func (e event) avro() object {
	created := object{"time": cmp.Or(e.deletedAt, cmp.Or(e.value, e.previous).time), "actor": actor, "impersonator": nil, "message": nil}
	record := object{
		"auditHeader": nil, "entityType": typeOf(e.entity), "entityUrn": object{"string": e.entity}, "entityKeyAspect": nil,
		"changeType": e.change, "aspectName": object{"string": e.aspect}, "headers": nil,
		"created": object{avroNamespace + "common.AuditStamp": created},
	}
	versioned := !slices.Contains(timeseriesAspects, e.aspect)
	record["aspect"], record["systemMetadata"] = e.value.avro(versioned)
	record["previousAspectValue"], record["previousSystemMetadata"] = e.previous.avro(versioned)
	return record
}

func (r *revision) avro(versioned bool) (value, systemMetadata any) {
	if r == nil {
		return nil, nil
	}
	// Avro's JSON writes each byte as one character.
	var characters []rune
	for _, b := range mustEncode(r.value) {
		characters = append(characters, rune(b))
	}
	metadata := object{"lastObserved": object{"long": r.time}, "runId": object{"string": "no-run-id-provided"}}
	for _, name := range words("lastRunId pipelineName registryName registryVersion properties version schemaVersion aspectCreated aspectModified") {
		metadata[name] = nil
	}
	if versioned {
		metadata["version"] = object{"string": strconv.Itoa(r.version)}
	}
	return object{avroNamespace + "mxe.GenericAspect": object{"value": string(characters), "contentType": "application/json"}},
		object{avroNamespace + "mxe.SystemMetadata": metadata}
}

// mustEncode encodes values that were decoded from JSON, which cannot fail.
func mustEncode(value object) []byte {
	encoded, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return encoded
}
