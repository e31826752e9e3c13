package dialect

import (
	"cmp"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// The HTTP and RPC conventions, new and old.
var (
	serviceURLs     = []key{attribute("url.full"), attribute("http.url")}
	serviceMarks    = []key{attribute("http.request.method"), attribute("http.method"), attribute("rpc.system"), attribute("rpc.system.name")}
	peerNames       = []key{attribute("service.peer.name"), attribute("peer.service")}
	serverAddress   = attribute("server.address")
	oldHosts        = []key{attribute("net.peer.name"), attribute("http.host")}
	rpcService      = attribute("rpc.service")
	invokedFunction = attribute("faas.invoked_name")
)

func readService(s *span, d *Draft) {
	isClient := s.Kind == otlpwire.KindClient
	switch {
	case d.Kind == KindRetrieval && s.has(mcpMethod):
		d.Service = serviceName(s)
	case d.Kind != KindPlain:
	case d.Dialect != 0 || s.has(dbSystem, dbOldSystem):
		// A request that is known to read nothing also accounts for the HTTP below it.
		if isClient {
			d.Kind, d.ReadsNothing = KindService, true
		}
	case isClient && (s.has(serviceMarks...) || s.has(serviceURLs...) || s.has(peerNames...) || s.has(serverAddress) || s.has(oldHosts...) || s.has(invokedFunction)),
		s.Kind < otlpwire.KindServer && s.has(serviceMarks...) && s.has(serviceURLs...):
		d.claim(KindService)
		d.Service = serviceName(s)
		readModelRequest(s, d)
	}
}

// serviceName never gives more of a URL than its host, since the rest is content.
func serviceName(s *span) string {
	_, located, _ := strings.Cut(s.text(serviceURLs...), "://")
	name := cmp.Or(s.text(peerNames...), hostOf(s.text(serverAddress)), hostOf(located), hostOf(s.text(oldHosts...)), s.text(rpcService, invokedFunction))
	if strings.ContainsAny(name, " /?#") {
		return ""
	}
	return name
}

func hostOf(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found && !strings.ContainsAny(address[:len(address)-len(rest)-len("://")], "/?#") {
		address = rest
	}
	end := strings.IndexAny(address, "/?#")
	if end >= 0 {
		// An unescaped password can hold a slash, and then its start looks like a host and a port.
		if _, port, _ := strings.Cut(address[:end], ":"); strings.Trim(port, "0123456789") != "" && !strings.ContainsAny(address[:end], "@[") {
			return ""
		}
		address = address[:end]
	}
	address = address[strings.LastIndexByte(address, '@')+1:]
	if bracketed, _, found := strings.Cut(address, "]"); found {
		return strings.TrimPrefix(bracketed, "[")
	}
	if strings.Count(address, ":") == 1 {
		address, _, _ = strings.Cut(address, ":")
	}
	return strings.ToLower(address)
}
