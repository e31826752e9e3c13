package datahubtest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func (s *Server) addOpenAPIRoutes() {
	const entities = " /openapi/v3/entity/{type}"
	route := func(pattern, privilege string, serve func(*call) reply) {
		s.handle(pattern, privilege, func(c *call) reply {
			if answer := s.checkEntity(c.PathValue("type"), c.PathValue("urn")); answer.status != http.StatusOK {
				return answer
			}
			return serve(c)
		})
	}
	route("GET"+entities, GetEntity, s.list)
	route("GET"+entities+"/{urn}", GetEntity, s.getEntity)
	route("GET"+entities+"/{urn}/{aspect}", GetEntity, s.getAspect)
	route("POST"+entities+"/batchGet", GetEntity, s.batchGet)
	route("POST"+entities, EditEntity, func(c *call) reply { return s.writeBatch(c, upsert) })
	route("PATCH"+entities, EditEntity, func(c *call) reply { return s.writeBatch(c, patch) })
	route("POST"+entities+"/{urn}/{aspect}", EditEntity, s.writeAspect)
	route("PATCH"+entities+"/{urn}/{aspect}", EditEntity, s.writeAspect)
	route("DELETE"+entities+"/{urn}", DeleteEntity, s.deleteEntity)
	route("DELETE"+entities+"/{urn}/{aspect}", DeleteEntity, s.deleteEntity)
	route("GET /openapi/v3/relationship/{type}/{urn}", GetEntity, s.relationships)
}

// checkEntity refuses an unknown type, and a URN that is given and is not of it.
func (s *Server) checkEntity(entityType, entity string) reply {
	if !s.hasType(entityType) {
		return failure(http.StatusBadRequest, "Failed to find entity with name %s in EntityRegistry", entityType)
	}
	if entity != "" && (keyOf(entity) == nil || !strings.EqualFold(typeOf(entity), entityType)) {
		return failure(http.StatusBadRequest, "Invalid urn for entity type %s: %s", entityType, entity)
	}
	return ok(nil)
}

// selection maps the aspects that a query names to the latest version.
func selection(c *call) map[string]string {
	versions := map[string]string{}
	for _, names := range c.URL.Query()["aspects"] {
		for name := range strings.SplitSeq(names, ",") {
			versions[name] = ""
		}
	}
	return versions
}

// render returns the chosen versions of an entity's aspects, all aspects if none
// that it can have is chosen, and nil if it has none of them.
func (s *Server) render(c *call, entity string, versions map[string]string) object {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(versions)), func(name string) bool { return s.hasAspect(entity, name) }) {
		versions = map[string]string{}
		for name := range s.entities[entity] {
			versions[name] = ""
		}
	}
	found := object{}
	for name, version := range versions {
		if name, stored := s.aspectNamed(entity, name); stored.at(version) != nil {
			found[name] = renderAspect(c, stored.at(version))
		}
	}
	if len(found) == 0 {
		return nil
	}
	found["urn"] = entity
	return found
}

func renderAspect(c *call, r *revision) object {
	rendered := object{"value": r.value}
	if c.flag("systemMetadata", false) {
		rendered["systemMetadata"] = object{"version": strconv.Itoa(r.version), "lastObserved": r.time, "runId": "no-run-id-provided"}
		rendered["auditStamp"] = object{"time": r.time, "actor": actor}
	}
	return rendered
}

// answerRead also serves HEAD, to which a soft-deleted entity is absent.
func (s *Server) answerRead(c *call, found object) reply {
	switch {
	case found == nil, c.Method == http.MethodHead && s.removed(c.PathValue("urn")):
		return notFound
	case c.Method == http.MethodHead:
		return reply{status: http.StatusNoContent}
	}
	return ok(found)
}

func (s *Server) getEntity(c *call) reply {
	return s.answerRead(c, s.render(c, c.PathValue("urn"), selection(c)))
}

func (s *Server) getAspect(c *call) reply {
	_, stored := s.aspectNamed(c.PathValue("urn"), c.PathValue("aspect"))
	stored = stored.at(c.URL.Query().Get("version"))
	if stored == nil {
		return notFound
	}
	return s.answerRead(c, renderAspect(c, stored))
}

// eachEntity calls visit with each entity of a batch and its aspects. A body
// that is not an array is an empty batch.
func (s *Server) eachEntity(c *call, visit func(entity string, aspects map[string]object)) reply {
	rows, _ := c.body.([]any)
	for _, row := range rows {
		members, _ := row.(object)
		entity, _ := members["urn"].(string)
		if entity == "" {
			return failure(http.StatusBadRequest, "Missing `urn` field")
		}
		if answer := s.checkEntity(c.PathValue("type"), entity); answer.status != http.StatusOK {
			return answer
		}
		aspects := map[string]object{}
		for name, member := range members {
			if wrapper, isObject := member.(object); isObject {
				aspects[name] = wrapper
			}
		}
		visit(entity, aspects)
	}
	return ok(nil)
}

func (s *Server) batchGet(c *call) reply {
	found := []any{}
	answer := s.eachEntity(c, func(entity string, aspects map[string]object) {
		versions := map[string]string{}
		for name, wrapper := range aspects {
			versions[name] = strings.Join(stringsAt(wrapper, "headers.If-Version-Match"), "")
		}
		if rendered := s.render(c, entity, versions); rendered != nil {
			found = append(found, rendered)
		}
	})
	if answer.status != http.StatusOK {
		return answer
	}
	return ok(found)
}

func (s *Server) writeBatch(c *call, change string) reply {
	var batch []proposal
	var unknown string
	answer := s.eachEntity(c, func(entity string, aspects map[string]object) {
		for _, name := range slices.Sorted(maps.Keys(aspects)) {
			if !s.hasAspect(entity, name) {
				unknown = name
				continue
			}
			headers, _ := aspects[name]["headers"].(object)
			batch = append(batch, proposal{entity, name, change, aspects[name]["value"], headers})
		}
	})
	if answer.status != http.StatusOK {
		return answer
	}
	if unknown != "" && s.switches.RejectUnknownAspects {
		return failure(http.StatusBadRequest, "Unknown aspect %s for entity %s", unknown, c.PathValue("type"))
	}
	for _, p := range batch {
		value, _ := p.value.(object)
		if err := s.checkReferences(p.entity, p.aspect, value); err != nil {
			return invalid(err)
		}
	}
	if c.flag("async", true) {
		s.queued = append(s.queued, batch)
		return reply{http.StatusAccepted, []any{}}
	}
	if answer := s.commit(batch); answer.status != http.StatusOK {
		return answer
	}
	written := map[string]map[string]string{}
	for _, p := range batch {
		if written[p.entity] == nil {
			written[p.entity] = map[string]string{}
		}
		written[p.entity][p.aspect] = ""
	}
	entities := []any{}
	for entity, names := range written {
		entities = append(entities, s.render(c, entity, names))
	}
	return ok(entities)
}

func (s *Server) writeAspect(c *call) reply {
	p := proposal{entity: c.PathValue("urn"), aspect: c.PathValue("aspect"), change: patch, value: c.body}
	if c.Method == http.MethodPost {
		wrapper, _ := c.body.(object)
		p.headers, _ = wrapper["headers"].(object)
		p.change, p.value = upsert, wrapper["value"]
		if c.flag("createIfNotExists", true) {
			p.change = create
		}
	}
	if !s.hasAspect(p.entity, p.aspect) {
		return internalError
	}
	if answer := s.commit([]proposal{p}); answer.status != http.StatusOK {
		return answer
	}
	return ok(s.render(c, p.entity, map[string]string{p.aspect: ""}))
}

func (s *Server) deleteEntity(c *call) reply {
	entity := c.PathValue("urn")
	name := c.PathValue("aspect")
	if name == "" {
		name = keyAspect(entity)
	}
	s.delete(entity, name)
	return ok(nil)
}
