package datahubtest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// indexes are what DataHub derives from its change events, and so has late.
type indexes struct {
	// graph holds edges by the entity that holds them, and search the entities
	// that are not soft-deleted.
	graph  map[string][]edge
	search map[string]bool
	// These hold the entities whose changes each has yet to see.
	graphBehind, searchBehind, hookBehind, siblingsBehind map[string]bool
}

func newIndexes() indexes {
	return indexes{map[string][]edge{}, map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
}

func (x *indexes) touch(entity string) {
	x.graphBehind[entity], x.searchBehind[entity] = true, true
	if typeOf(entity) == "incident" {
		x.hookBehind[entity] = true
	}
	if typeOf(entity) == "dataset" {
		x.siblingsBehind[entity] = true
	}
}

// catchUp does the background work that no switch is holding back.
func (s *Server) catchUp() {
	if !s.switches.HoldAsync {
		for _, batch := range s.queued {
			s.commit(batch) // Nobody hears of a failure.
		}
		s.queued = nil
	}
	for _, consumer := range []struct {
		held   bool
		behind map[string]bool
		update func(string)
	}{
		{s.switches.HoldIncidentHook, s.hookBehind, s.summarizeIncident},
		{s.switches.HoldSiblingHook, s.siblingsBehind, s.pairSiblings},
		{s.switches.HoldGraph, s.graphBehind, s.indexEdges},
		{s.switches.HoldSearch, s.searchBehind, func(e string) { s.search[e] = s.entities[e] != nil && !s.removed(e) }},
	} {
		if !consumer.held {
			for entity := range consumer.behind {
				consumer.update(entity)
			}
			clear(consumer.behind)
		}
	}
}

func (s *Server) indexEdges(entity string) {
	delete(s.graph, entity)
	for name, stored := range s.entities[entity] {
		if edges := edgesIn(name, stored.value); edges != nil {
			s.graph[entity] = append(s.graph[entity], edges...)
		}
	}
}

// pairSiblings is DataHub's hook. It pairs a dbt source with its table, and a table with the one
// dbt node that it is built from.
func (s *Server) pairSiblings(dataset string) {
	isDbt := func(entity string) bool { return strings.Contains(entity, ":dataPlatform:dbt,") }
	upstreams := stringsAt(s.valueOf(dataset, "upstreamLineage"), "upstreams.dataset")
	isSource := slices.ContainsFunc(stringsAt(s.valueOf(dataset, "subTypes"), "typeNames"), func(name string) bool { return strings.EqualFold(name, "source") })
	twins := slices.DeleteFunc(slices.Clone(upstreams), func(upstream string) bool { return isDbt(upstream) == isDbt(dataset) })
	if len(twins) != 1 || isDbt(dataset) && (!isSource || len(upstreams) > 1) {
		return
	}
	for own, other := range map[string]string{dataset: twins[0], twins[0]: dataset} {
		if known := s.valueOf(own, "siblings"); !slices.Contains(stringsAt(known, "siblings"), other) {
			s.create(own)
			s.put(own, "siblings", object{"siblings": append(slices.Clone(listAt(known, "siblings")), other), "primary": isDbt(own)})
		}
	}
}

// summarizeIncident is DataHub's hook. Like the original, it creates an asset
// that does not exist.
func (s *Server) summarizeIncident(incident string) {
	info := s.entities[incident]["incidentInfo"]
	if info == nil {
		return
	}
	list := "resolvedIncidentDetails"
	if slices.Contains(stringsAt(info.value, "status.state"), "ACTIVE") {
		list = "activeIncidentDetails"
	}
	details := object{"urn": incident, "type": cmp.Or(info.value["customType"], info.value["type"]), "createdAt": float64(info.time)}
	for _, asset := range stringsAt(info.value, "entities") {
		summary := object{}
		if stored := s.entities[asset]["incidentsSummary"]; stored != nil {
			summary = clone(stored.value).(object)
		}
		for _, name := range []string{"activeIncidentDetails", "resolvedIncidentDetails"} {
			entries, _ := summary[name].([]any)
			entries = slices.DeleteFunc(entries, func(e any) bool { return slices.Contains(stringsAt(e, "urn"), incident) })
			if name == list {
				entries = append(entries, details)
			}
			summary[name] = entries
		}
		s.create(asset)
		s.put(asset, "incidentsSummary", summary)
	}
}

func (s *Server) list(c *call) reply {
	var urns []string
	for entity, listed := range s.search {
		if listed && strings.EqualFold(typeOf(entity), c.PathValue("type")) {
			urns = append(urns, entity)
		}
	}
	slices.Sort(urns)
	return s.page(c, "entities", urns, func(entity string) object {
		if found := s.render(c, entity, selection(c)); found != nil {
			return found
		}
		return object{"urn": entity}
	})
}

func (s *Server) relationships(c *call) reply {
	entity := c.PathValue("urn")
	types := c.URL.Query()["relationshipType[]"]
	incoming := c.URL.Query().Get("direction") == "INCOMING"
	edges := map[string]object{}
	for holder, held := range s.graph {
		for _, edge := range held {
			switch {
			case incoming && edge.target != entity, !incoming && holder != entity:
			case types != nil && !slices.Contains(types, edge.name):
			case !c.flag("includeSoftDelete", false) && (s.removed(holder) || s.removed(edge.target)):
			default:
				edges[holder+" "+edge.name+" "+edge.target] = object{
					"relationshipType": edge.name,
					"source":           object{"entityType": typeOf(holder), "urn": holder},
					"destination":      object{"entityType": typeOf(edge.target), "urn": edge.target},
				}
			}
		}
	}
	return s.page(c, "results", slices.Sorted(maps.Keys(edges)), func(key string) object { return edges[key] })
}

// page answers with the sorted keys that follow the request's scrollId.
func (s *Server) page(c *call, member string, keys []string, render func(string) object) reply {
	count, err := strconv.Atoi(cmp.Or(c.URL.Query().Get("count"), "10"))
	if err != nil || count < 1 {
		return reply{http.StatusBadRequest, "Failed to convert the value of count"}
	}
	count = min(count, cmp.Or(s.switches.MaxPage, 10_000))
	start, seen := slices.BinarySearch(keys, c.URL.Query().Get("scrollId"))
	if seen {
		start++
	}
	keys = keys[start:min(start+count, len(keys))]
	items := make([]any, len(keys))
	for i, key := range keys {
		items[i] = render(key)
	}
	body := object{member: items, "scrollId": nil}
	if len(keys) == count {
		body["scrollId"] = keys[count-1]
	}
	return ok(body)
}
