package publish

import (
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
)

// markedTypes are those that the gates put tags or properties on: whatever lineage can reach.
const markedTypes = `dataset dataJob dataFlow chart dashboard mlModel mlModelGroup mlModelDeployment mlFeature mlFeatureTable
	mlPrimaryKey dataProcessInstance aiAgent api service metric semanticModel`

// Needs lists the privileges that the settings need, with those for polling and for the gates if these are in use.
func (s *Settings) Needs(polling, gates bool) []datahub.Need {
	needs := []datahub.Need{{Privilege: datahub.GetEntity, Purpose: "read the catalog"}}
	add := func(purpose, types string, ofAgents bool, privileges ...string) {
		for _, privilege := range privileges {
			for _, entityType := range strings.Fields(types) {
				needs = append(needs, datahub.Need{Privilege: privilege, EntityType: entityType, Purpose: purpose, OfAgents: ofAgents})
			}
		}
	}
	if s.Receipts != None {
		add("publish receipts", "document", false, datahub.CreateEntity, datahub.EditEntity)
		add("remove pruned receipts", "document", false, datahub.DeleteEntity)
		add("register agents", "aiAgent", true, datahub.CreateEntity, datahub.EditEntity)
		add("register tools and models", "api mlModel", true, datahub.CreateEntity)
	}
	add("raise incidents", "incident", false, datahub.CreateEntity, datahub.EditEntity)
	if polling {
		needs = append(needs, datahub.Need{Privilege: datahub.GetEvents, Purpose: "follow changes"})
	}
	if gates {
		add("mark assets for the gates", markedTypes, false, datahub.EditEntity)
		add("define the properties of rights", "structuredProperty", false, datahub.CreateEntity, datahub.EditEntity)
	}
	if gates && s.Receipts == None {
		add("record the schema gate's decisions", "document", false, datahub.CreateEntity, datahub.EditEntity)
		add("register the proxy's agents", "aiAgent", true, datahub.CreateEntity)
	}
	return needs
}
