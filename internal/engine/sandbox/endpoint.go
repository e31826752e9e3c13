package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// The ports inside the container on which the host receives OTLP.
const (
	grpcPort = 4317
	httpPort = 4318
)

const maxEndpoints = 64

// An Endpoint leads from 127.0.0.1:Port inside the container to Target, a
// host:port outside it.
type Endpoint struct {
	Port   int
	Target string
}

var (
	hostName = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)
	// The entry is not quoted, because a URL given by mistake can hold a password.
	errEndpoint = errors.New("an endpoint is PORT=HOST:PORT, such as 5432=db.internal:5432")
)

// ParseEndpoint reads the form "5432=db.internal:5432".
func ParseEndpoint(text string) (Endpoint, error) {
	port, target, _ := strings.Cut(text, "=")
	endpoint := Endpoint{Port: portNumber(port), Target: target}
	if err := endpoint.validate(); err != nil {
		return Endpoint{}, err
	}
	return endpoint, nil
}

// String returns the form that ParseEndpoint reads.
func (e Endpoint) String() string { return strconv.Itoa(e.Port) + "=" + e.Target }

// ValidateEndpoints refuses a malformed endpoint, and two on one port.
func ValidateEndpoints(endpoints []Endpoint) error {
	if len(endpoints) > maxEndpoints {
		return fmt.Errorf("a run can have at most %d endpoints", maxEndpoints)
	}
	taken := map[int]bool{}
	for _, endpoint := range endpoints {
		if err := endpoint.validate(); err != nil {
			return err
		}
		if taken[endpoint.Port] {
			return fmt.Errorf("two endpoints use port %d inside the container; give each its own", endpoint.Port)
		}
		taken[endpoint.Port] = true
	}
	return nil
}

func (e Endpoint) validate() error {
	host, port, err := net.SplitHostPort(e.Target)
	if err != nil || e.Port < 1 || e.Port > 65535 || portNumber(port) == 0 {
		return errEndpoint
	}
	// An approver reads the target, so it holds nothing that could hide or disguise text.
	if address, err := netip.ParseAddr(host); (err != nil || address.Zone() != "") && !hostName.MatchString(host) {
		return errEndpoint
	}
	if e.Port == grpcPort || e.Port == httpPort {
		return fmt.Errorf("port %d inside the container receives spans; give the endpoint another", e.Port)
	}
	return nil
}

// portNumber returns 0 for anything but a port in plain decimal.
func portNumber(text string) int {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || text[0] == '0' {
		return 0
	}
	return int(port)
}
