package console

import (
	"net"
	"net/url"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// A dataHubSite is the address of DataHub's web interface, or empty.
type dataHubSite string

// findDataHub falls back on where the usual deployments have the interface.
func findDataHub(given, service string) dataHubSite {
	if given != "" {
		return dataHubSite(strings.TrimRight(given, "/"))
	}
	api, err := url.Parse(strings.TrimRight(service, "/"))
	if err != nil {
		return ""
	}
	site := url.URL{Scheme: api.Scheme, Host: api.Host}
	if path, proxied := strings.CutSuffix(api.Path, "/gms"); proxied {
		site.Path = strings.TrimSuffix(path, "/api")
	} else if api.Port() == "8080" {
		site.Host = net.JoinHostPort(api.Hostname(), "9002")
	} else {
		return ""
	}
	return dataHubSite(site.String())
}

var dataHubPaths = map[string]string{
	"dataset": "dataset", "document": "document", "chart": "chart", "dashboard": "dashboard", "glossaryTerm": "glossaryTerm",
	"dataJob": "tasks", "dataFlow": "pipelines", "mlModel": "mlModels", "mlFeature": "features", "mlFeatureTable": "featureTables",
}

// Page returns an entity's address, or "" if there is none.
func (site dataHubSite) Page(entity string) string {
	if site == "" || !urn.Valid(entity) {
		return ""
	}
	if path := dataHubPaths[urn.Type(entity)]; path != "" {
		return string(site) + "/" + path + "/" + url.PathEscape(entity)
	}
	return string(site) + "/search?query=" + url.QueryEscape(entity)
}
