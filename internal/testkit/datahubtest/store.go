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

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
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

type proposal struct {
	aspect.Proposal
	headers object
}

// Load applies metadata files as an ingestion run would. It skips the aspects
// that an entity's type does not have.
func (s *Server) Load(paths ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths {
		err := aspect.ReadFile(path, func(p aspect.Proposal) error {
			if !s.hasAspect(p.URN, p.Name) {
				return nil
			}
			return s.commit([]proposal{{p, object{"If-None-Match": "*"}}}).err()
		})
		if err != nil {
			s.t.Fatal(err)
		}
	}
	s.catchUp()
}

// Put stores an aspect given as JSON, as some other client might. It counts as
// no request, and meets no fault.
func (s *Server) Put(entity, name, value string) {
	s.t.Helper()
	p := aspect.Proposal{URN: entity, Name: name}
	if err := json.Unmarshal([]byte(value), &p.Value); err != nil {
		s.t.Fatalf("%s of %s: %v", name, entity, err)
	}
	s.apply(p)
}

// Remove hard-deletes an entity, in the manner of [Server.Put].
func (s *Server) Remove(entity string) {
	s.t.Helper()
	s.apply(aspect.Proposal{URN: entity, Name: keyAspect(entity), Change: aspect.Delete})
}

func (s *Server) apply(p aspect.Proposal) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.commit([]proposal{{Proposal: p}}).err(); err != nil {
		s.t.Fatalf("%s of %s: %v", p.Name, p.URN, err)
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

// URNs returns the sorted URNs of the stored entities of a type, or of all types
// for "".
func (s *Server) URNs(entityType string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.entities)), func(entity string) bool {
		return entityType != "" && urn.Type(entity) != entityType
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
		current, restaged := staged[place{p.URN, p.Name}]
		if stored := s.entities[p.URN][p.Name]; !restaged && stored != nil {
			current = stored.value
		}
		var answer reply
		if values[i], answer = s.prepare(p, current); answer.status != http.StatusOK {
			return answer
		}
		staged[place{p.URN, p.Name}] = values[i]
	}
	for i, p := range batch {
		if values[i] == nil {
			s.delete(p.URN, p.Name)
		} else {
			s.create(p.URN)
			s.put(p.URN, p.Name, values[i])
		}
	}
	return ok(nil)
}

// prepare returns what the aspect will hold after p, which is nil if nothing.
func (s *Server) prepare(p proposal, current object) (object, reply) {
	if _, err := urn.Parse(p.URN); err != nil {
		return nil, failure(http.StatusBadRequest, "Invalid urn: %v", err)
	}
	value, isObject := clone(p.Value).(object)
	switch {
	case p.Change == aspect.Delete:
		return nil, ok(nil)
	case p.Change == aspect.Patch:
		// A patch loses its headers, and with them its precondition.
		p.headers = nil
		value = clone(current).(object)
		if aspect.ApplyPatch(p.Name, value, clone(p.Value)) != nil {
			return nil, internalError
		}
	case !isObject:
		return nil, failure(http.StatusBadRequest, "Malformed request body")
	case p.Change == aspect.Create && current != nil && p.headers["If-None-Match"] == "*":
		return current, ok(nil)
	case p.Change == aspect.Create && current != nil:
		return nil, invalid(fmt.Errorf("%s: Cannot perform CREATE since the aspect already exists", p.Name))
	}
	actual := "-1"
	if stored := s.entities[p.URN][p.Name]; stored != nil {
		actual = strconv.Itoa(stored.version)
	}
	if expected, conditional := p.headers["If-Version-Match"]; conditional && expected != actual {
		message := fmt.Sprintf("Expected version %v, actual version %s", expected, actual)
		return nil, reply{http.StatusPreconditionFailed, object{"error": "Precondition Error", "message": message}}
	}
	if shape, described := records[p.Name]; described {
		if err := shape.conform(value, ""); err != nil {
			return nil, invalid(err)
		}
	}
	delete(value, s.switches.UnknownField)
	if p.Name == keyAspect(p.URN) && len(value) == 0 {
		value = keyValue(p.URN)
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
	dataset, isDataset := urn.ParseDataset(entity)
	if isDataset {
		s.put(entity, "dataPlatformInstance", object{"platform": urn.New("dataPlatform", dataset.Platform)})
	}
	if isDataset || urn.Type(entity) == "document" {
		s.put(entity, "browsePathsV2", object{"path": []any{}})
	}
}

func (s *Server) put(entity, name string, value object) {
	previous := s.entities[entity][name]
	if previous != nil && reflect.DeepEqual(previous.value, value) {
		if len(aspect.Edges(urn.Type(entity), name, value)) > 0 {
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
