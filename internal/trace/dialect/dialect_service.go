package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// The HTTP, RPC and messaging conventions, new and old.
var (
	serviceURLs     = []key{attribute("url.full"), attribute("http.url")}
	serviceMarks    = []key{attribute("http.request.method"), attribute("http.method"), attribute("rpc.system"), attribute("rpc.system.name")}
	peerNames       = []key{attribute("service.peer.name"), attribute("peer.service")}
	serverAddress   = attribute("server.address")
	oldHosts        = []key{attribute("net.peer.name"), attribute("http.host")}
	rpcService      = attribute("rpc.service")
	invokedFunction = attribute("faas.invoked_name")

	messagingSystem     = attribute("messaging.system")
	messagingOperations = []key{attribute("messaging.operation.type"), attribute("messaging.operation")}
)

func readService(s *span, d *Draft) {
	switch {
	case d.Kind == KindRetrieval && s.has(mcpMethod):
		d.Service = serviceName(s)
	case d.Kind != KindPlain:
	case d.Dialect != 0 || s.has(dbSystem, dbOldSystem):
		// A request that is known to read nothing also accounts for the HTTP below it.
		if s.Kind == otlpwire.KindClient {
			d.Kind, d.ReadsNothing = KindService, true
		}
	case isRequest(s, d):
		d.claim(KindService)
		d.Service = serviceName(s)
		readModelRequest(s, d)
	}
}

// connecting names the spans of Node.js that only open a connection.
var connecting = []string{"dns.lookup", "tcp.connect", "tls.connect", "ipc.connect"}

// isRequest reports whether a span got something from outside the process. That is what a
// client's span means, in whatever convention its attributes are.
func isRequest(s *span, d *Draft) bool {
	located := s.has(serviceURLs...) || s.has(serviceMarks...) && (s.has(serverAddress) || s.has(oldHosts...))
	switch s.Kind {
	case otlpwire.KindClient:
		// The marks of an unknown AI convention leave a wider gap than a service does.
		return located || !slices.Contains(connecting, s.Name) && !looksLikeCall(s, d)
	case otlpwire.KindConsumer:
		return s.text(messagingOperations...) == "receive"
	}
	return s.Kind < otlpwire.KindServer && located
}

// serviceName never gives more of a URL than its host, since the rest is content.
func serviceName(s *span) string {
	_, located, _ := strings.Cut(s.text(serviceURLs...), "://")
	name := cmp.Or(s.text(peerNames...), hostOf(s.text(serverAddress)), hostOf(located), hostOf(s.text(oldHosts...)), s.text(rpcService, invokedFunction, messagingSystem))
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
