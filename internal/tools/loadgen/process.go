package loadgen

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// A process is the server under test.
type process struct {
	cmd       *exec.Cmd
	otlp, api string
	// token lets it read the metrics.
	token string
	// sampled is the most memory that the metrics have shown.
	sampled int64
}

func start(ctx context.Context, o Options) (*process, error) {
	p := &process{cmd: exec.CommandContext(ctx, o.Binary, append(append([]string{"serve", "--quiet-period", "1s"}, o.ServeArgs...),
		"--home", o.Home, "--datahub", "none", "--database", o.Database, "--log-format", "json", "--log-level", "info",
		"--otlp-http", "127.0.0.1:0", "--otlp-grpc", "off", "--listen", "127.0.0.1:0")...)}
	token, err := exec.CommandContext(ctx, o.Binary, "token", "create", "loadgen-"+rand.Text()[:8], "--read-only",
		"--home", o.Home, "--datahub", "none", "--database", o.Database).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		_, _ = o.Log.Write(failed.Stderr)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a token for the metrics: %w", err)
	}
	p.token = strings.TrimSpace(string(token))
	output, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	err = p.cmd.Start()
	if err != nil {
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadBytes('\n')
		var entry struct{ Msg, Listener, Address string }
		switch {
		case err != nil:
			p.stop()
			return nil, errors.New("the server ended before it was ready")
		case json.Unmarshal(line, &entry) != nil:
			_, _ = o.Log.Write(line)
		case entry.Listener == "otlp-http":
			p.otlp = "http://" + entry.Address + "/v1/traces"
		case entry.Listener == "listen":
			p.api = "http://" + entry.Address
		case entry.Msg == "ready":
			go io.Copy(o.Log, lines) //nolint:errcheck // It ends with the process.
			return p, nil
		}
	}
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// metrics returns the server's metrics that have no labels.
func (p *process) metrics(ctx context.Context) (map[string]float64, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, p.api+"/metrics", nil)
	request.Header.Set("Authorization", "Bearer "+p.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	values := map[string]float64{}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		name, value, _ := strings.Cut(lines.Text(), " ")
		values[name], _ = strconv.ParseFloat(value, 64)
	}
	p.sampled = max(p.sampled, int64(values["process_resident_memory_bytes"]))
	return values, lines.Err()
}

// peakMemory is exact on Linux, and sampled elsewhere.
func (p *process) peakMemory() int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	var kilobytes int64
	if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
		_, _ = fmt.Sscan(rest, &kilobytes)
	}
	return max(p.sampled, kilobytes<<10)
}
