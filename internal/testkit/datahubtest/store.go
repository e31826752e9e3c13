package datahubtest

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const actor = "urn:li:corpuser:datahub"

// A revision is one version of an aspect. It is never changed once stored.
type revision struct {
	value    object
	version  int
	time     int64
	previous *revision
}

type store struct {
	entities map[string]map[string]*revision
	queued   [][]proposal
	indexes
}

func newStore() store {
	return store{entities: map[string]map[string]*revision{}, indexes: newIndexes()}
}

// Load applies metadata files as an ingestion run would, and so restates the aspects in them. It
// skips those that an entity's type does not have.
func (s *Server) Load(paths ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths {
		proposals, err := readProposals(path)
		if err != nil {
			s.t.Fatal(err)
		}
		for _, p := range proposals {
			if err := s.ingest(p); err != nil {
				s.t.Fatalf("%s: %s of %s: %v", path, p.aspect, p.entity, err)
			}
		}
	}
	s.catchUp()
}

func (s *Server) ingest(p proposal) error {
	if !s.hasAspect(p.entity, p.aspect) {
		return nil
	}
	if held, _ := s.valueOf(p.entity, p.aspect)["customProperties"].(object); s.switches.IncrementalProperties && held != nil && p.change != patch {
		given, _ := valueAt(p.value, "customProperties").(object)
		merged := maps.Clone(held)
		maps.Copy(merged, given)
		p.value.(object)["customProperties"] = merged
	}
	p.headers = object{"If-None-Match": "*"}
	return s.commit([]proposal{p}).err()
}

// Put stores an aspect given as JSON, as some other client might. It counts as
// no request, and meets no fault.
func (s *Server) Put(entity, name, value string) {
	s.t.Helper()
	p := proposal{entity: entity, aspect: name}
	if err := json.Unmarshal([]byte(value), &p.value); err != nil {
		s.t.Fatalf("%s of %s: %v", name, entity, err)
	}
	s.apply(p)
}

// Remove hard-deletes an entity, in the manner of [Server.Put].
func (s *Server) Remove(entity string) {
	s.t.Helper()
	s.apply(proposal{entity: entity, aspect: keyAspect(entity), change: remove})
}

func (s *Server) apply(p proposal) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.commit([]proposal{p}).err(); err != nil {
		s.t.Fatalf("%s of %s: %v", p.aspect, p.entity, err)
	}
	s.catchUp()
}

// Aspect returns a copy of a stored aspect and its version, or nil and 0.
func (s *Server) Aspect(entity, name string) (value map[string]any, version int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored := s.entities[entity][name]; stored != nil {
		return clone(stored.value).(object), stored.version
	}
	return nil, 0
}

// Receipts returns the URNs of the Documents that stand for receipts, in order.
func (s *Server) Receipts() []string {
	return slices.DeleteFunc(s.URNs("document"), func(document string) bool {
		return !strings.HasPrefix(document, "urn:li:document:counterfoil.receipt.")
	})
}

// URNs returns the sorted URNs of the stored entities of a type, or of all types
// for "".
func (s *Server) URNs(entityType string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.entities)), func(entity string) bool {
		return entityType != "" && typeOf(entity) != entityType
	})
}

func (r reply) err() error {
	if r.status == http.StatusOK {
		return nil
	}
	return fmt.Errorf("%d: %v", r.status, r.body)
}

func invalid(err error) reply {
	return reply{http.StatusBadRequest, object{"error": "Validation Error", "message": err.Error()}}
}

// commit stores a batch as one transaction.
func (s *Server) commit(batch []proposal) reply {
	type place struct{ entity, name string }
	staged := map[place]object{}
	values := make([]object, len(batch))
	for i, p := range batch {
		current, restaged := staged[place{p.entity, p.aspect}]
		if stored := s.entities[p.entity][p.aspect]; !restaged && stored != nil {
			current = stored.value
		}
		var answer reply
		if values[i], answer = s.prepare(p, current); answer.status != http.StatusOK {
			return answer
		}
		staged[place{p.entity, p.aspect}] = values[i]
	}
	for i, p := range batch {
		if values[i] == nil {
			s.delete(p.entity, p.aspect)
		} else {
			s.create(p.entity)
			s.put(p.entity, p.aspect, values[i])
		}
	}
	return ok(nil)
}

// prepare returns what the aspect will hold after p, which is nil if nothing.
func (s *Server) prepare(p proposal, current object) (object, reply) {
	if keyOf(p.entity) == nil {
		return nil, failure(http.StatusBadRequest, "Invalid urn: %s", p.entity)
	}
	value, isObject := clone(p.value).(object)
	switch {
	case p.change == remove:
		return nil, ok(nil)
	case p.change == patch:
		// A patch loses its headers, and with them its precondition.
		p.headers = nil
		value = clone(current).(object)
		if !s.applyPatch(p.aspect, value, clone(p.value)) {
			return nil, internalError
		}
	case !isObject:
		return nil, failure(http.StatusBadRequest, "Malformed request body")
	case p.change == create && current != nil && p.headers["If-None-Match"] == "*":
		return current, ok(nil)
	case p.change == create && current != nil:
		return nil, invalid(fmt.Errorf("%s: Cannot perform CREATE since the aspect already exists", p.aspect))
	}
	actual := "-1"
	if stored := s.entities[p.entity][p.aspect]; stored != nil {
		actual = strconv.Itoa(stored.version)
	}
	if expected, conditional := p.headers["If-Version-Match"]; conditional && expected != actual {
		message := fmt.Sprintf("Expected version %v, actual version %s", expected, actual)
		return nil, reply{http.StatusPreconditionFailed, object{"error": "Precondition Error", "message": message}}
	}
	if shape, described := records[p.aspect]; described {
		if err := shape.conform(value, ""); err != nil {
			return nil, invalid(err)
		}
	}
	delete(value, s.switches.UnknownField)
	if p.aspect == keyAspect(p.entity) && len(value) == 0 {
		value = keyValue(p.entity)
	}
	return value, ok(nil)
}

// create adds what the server adds to any entity on its first write.
func (s *Server) create(entity string) {
	if s.entities[entity] != nil {
		return
	}
	s.entities[entity] = map[string]*revision{}
	s.put(entity, keyAspect(entity), keyValue(entity))
	isDataset := typeOf(entity) == "dataset"
	if isDataset {
		s.put(entity, "dataPlatformInstance", object{"platform": keyOf(entity)[0]})
	}
	if isDataset || typeOf(entity) == "document" {
		s.put(entity, "browsePathsV2", object{"path": []any{}})
	}
}

func (s *Server) put(entity, name string, value object) {
	previous := s.entities[entity][name]
	if previous != nil && reflect.DeepEqual(previous.value, value) {
		if len(edgesIn(name, value)) > 0 {
			s.emit(event{entity, name, "RESTATE", previous, previous, 0})
		}
		return
	}
	next := &revision{value: value, version: 1, time: time.Now().UnixMilli(), previous: previous}
	if previous != nil {
		next.version = previous.version + 1
	}
	s.entities[entity][name] = next
	s.touch(entity)
	s.emit(event{entity, name, "UPSERT", next, previous, 0})
}

func (s *Server) delete(entity, name string) {
	previous := s.entities[entity][name]
	if previous == nil {
		return
	}
	if name == keyAspect(entity) {
		delete(s.entities, entity)
	} else {
		delete(s.entities[entity], name)
	}
	s.touch(entity)
	s.emit(event{entity, name, "DELETE", nil, previous, time.Now().UnixMilli()})
}

func (s *Server) removed(entity string) bool {
	status := s.entities[entity]["status"]
	return status != nil && status.value["removed"] == true
}

// aspectNamed finds a stored aspect by its exact or all lower-case name.
func (s *Server) aspectNamed(entity, name string) (string, *revision) {
	if stored := s.entities[entity][name]; stored != nil {
		return name, stored
	}
	for exact, stored := range s.entities[entity] {
		if strings.ToLower(exact) == name {
			return exact, stored
		}
	}
	return name, nil
}

// at returns an earlier version, or r itself for "" and "0".
func (r *revision) at(version string) *revision {
	for r != nil && version != "" && version != "0" && strconv.Itoa(r.version) != version {
		r = r.previous
	}
	return r
}

func clone(value any) any {
	switch value := value.(type) {
	case object:
		copied := make(object, len(value))
		for name, member := range value {
			copied[name] = clone(member)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, element := range value {
			copied[i] = clone(element)
		}
		return copied
	}
	return value
}
