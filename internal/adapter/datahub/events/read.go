package events

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

const (
	// maxValue bounds one top-level value of a file, which may be all its events.
	maxValue = 512 << 20
	// maxKept bounds what is kept of an unreadable event. Kafka takes 5 MiB.
	maxKept = 16 << 20
	// maxWrapping bounds the lists and envelopes around an event.
	maxWrapping = 6
)

// ErrNoEvents means that input is something other than events. Nothing of it is
// kept, because it could be a trace.
var ErrNoEvents = errors.New("found no MetadataChangeLog event; give one, an array of them, one a line, or answers of DataHub's poll API")

// lenient leaves it to each event to be strict, so that damage stays local.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ReadFile is [ReadEvents] for a file, which may be compressed with gzip.
func ReadFile(in io.Reader) (*feed.Delivery, error) {
	buffered := bufio.NewReader(in)
	if magic, _ := buffered.Peek(2); !bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return ReadEvents(buffered, math.MaxInt)
	}
	unzipped, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, err
	}
	return ReadEvents(unzipped, math.MaxInt)
}

// ReadEvents reads up to limit events as people and programs save them: alone, in arrays
// or one after another, and bare or in the envelopes of the poll API, the Actions
// framework and Kafka's tools.
func ReadEvents(in io.Reader, limit int) (*feed.Delivery, error) {
	r := reader{Delivery: new(feed.Delivery), limit: limit}
	splitter := strictjson.NewSplitter(textfile.NewReader(in), maxValue)
	for {
		piece, line, err := splitter.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if len(piece) > maxValue {
			return nil, fmt.Errorf("line %d: a value is larger than %d MiB; save one event a line", line, maxValue>>20)
		}
		r.line = line
		// The splitter ends stray text only before an object.
		if before, _, found := bytes.Cut(piece, []byte("\n[")); found && piece[0] != '[' && piece[0] != '{' {
			r.take(before, 0)
			piece = piece[len(before)+1:]
		}
		if string(bytes.TrimSpace(piece)) == "," {
			continue // Elements that were copied out of an array.
		}
		r.take(piece, 0)
		if r.Events > limit {
			return nil, feed.ErrTooMany
		}
	}
	if !r.recognised && (r.Events > 0 || r.line == 0) {
		return nil, ErrNoEvents
	}
	return r.Delivery, nil
}

type reader struct {
	*feed.Delivery
	limit, line int
	// recognised is set once something has looked like an event.
	recognised bool
}

// envelope has the members in which others wrap an event.
type envelope struct {
	Entity jsontext.Value `json:"entityUrn"`
	// The Actions framework.
	EventType string         `json:"event_type"`
	Event     jsontext.Value `json:"event"`
	// A page of the poll API.
	Events jsontext.Value `json:"events"`
	// An element of that page, or a message as Kafka's tools print it.
	Value   jsontext.Value `json:"value"`
	Payload jsontext.Value `json:"payload"`
	Decoded jsontext.Value `json:"decoded"`
}

func (r *reader) take(value jsontext.Value, depth int) {
	var wrapper envelope
	var quoted string
	switch kind := value.Kind(); {
	case depth > maxWrapping:
	case kind == '[':
		r.takeAll(value, depth+1)
		return
	case kind == '"' && json.Unmarshal(value, &quoted) == nil:
		r.take(jsontext.Value(quoted), depth+1)
		return
	case kind == '{' && json.Unmarshal(value, &wrapper, lenient) == nil && wrapper.Entity == nil:
		if wrapper.EventType != "" && wrapper.Event != nil {
			r.recognised = true
			if wrapper.EventType != "MetadataChangeLogEvent_v1" {
				return
			}
		}
		for _, inner := range []jsontext.Value{wrapper.Event, wrapper.Events, wrapper.Decoded, wrapper.Value, wrapper.Payload} {
			if inner != nil && inner.Kind() != 'n' {
				r.take(inner, depth+1)
				return
			}
		}
	}
	err := addEvent(r.Delivery, value, fmt.Sprintf("event %d, in the value at line %d: ", r.Events+1, r.line))
	r.recognised = r.recognised || !errors.Is(err, mcl.ErrNotEvent)
}

// takeAll takes an array's elements up to any damage, and keeps the rest as one
// unreadable event.
func (r *reader) takeAll(array []byte, depth int) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(array), lenient)
	_, err := decoder.ReadToken()
	for err == nil && r.Events <= r.limit && decoder.PeekKind() != ']' {
		var element jsontext.Value
		start := decoder.InputOffset()
		if element, err = decoder.ReadValue(); err == nil {
			r.take(element, depth)
		} else if rest := bytes.Trim(array[start:], " \t\r\n,"); len(rest) > 0 && string(rest) != "]" {
			r.take(rest, maxWrapping+1)
		}
	}
}

// addEvent takes one bare event. If that cannot be read it is kept, with its place.
func addEvent(d *feed.Delivery, data []byte, place string) error {
	d.Events++
	event, err := mcl.Decode(data)
	d.Touched = append(d.Touched, event.Touched...)
	if err != nil {
		d.Unreadable = append(d.Unreadable, feed.UnreadableEvent{Reason: place + err.Error(), Body: bytes.Clone(data[:min(len(data), maxKept)])})
		return err
	}
	if event.At.After(d.Until) && !change.InFuture(event.At) {
		d.Until = event.At
	}
	if event.Observation != nil {
		d.Observations = append(d.Observations, *event.Observation)
	}
	// DataHub will answer only with the present lineage, and earlier runs are judged by theirs.
	if len(event.Former) > 0 && !event.At.IsZero() && !change.InFuture(event.At) {
		former := &catalog.Outline{Lineage: catalog.Lineage{Upstream: event.Former, Known: true}}
		d.Sightings = append(d.Sightings, feed.Sighting{Outlines: map[string]*catalog.Outline{event.Entity: former}, Seen: event.At, After: event.At, Former: true})
	}
	if event.Rebuild != nil {
		d.Rebuilds = append(d.Rebuilds, *event.Rebuild)
	}
	return nil
}
