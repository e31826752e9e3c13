package datahubtest

import (
	"net/http"
	"strconv"
)

// SchemaRegistry makes the server also DataHub's built-in schema registry, which
// needs no token, and returns its URL. Schemas are Avro's, by id. Call it once.
func (s *Server) SchemaRegistry(schemas map[int]string) string {
	const base = "/schema-registry/api"
	s.handle("GET "+base+"/schemas/ids/{id}", "", func(c *call) reply {
		id, err := strconv.Atoi(c.PathValue("id"))
		if schema, known := schemas[id]; known && err == nil {
			return ok(object{"schema": schema, "schemaType": "AVRO"})
		}
		return reply{status: http.StatusNotFound}
	})
	return s.URL + base
}

// Events returns all change events so far, as the poll API gives them: those of
// versioned aspects, and then those of timeseries.
func (s *Server) Events() (events [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range []*topic{&s.versioned, &s.timeseries} {
		for _, e := range t.events {
			events = append(events, mustEncode(e.avro()))
		}
	}
	return events
}
