// Probe tries what the variable PROBE names, and prints what came of it. What it
// takes is bounded, so that it does no harm where a limit fails.
package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

func main() {
	switch os.Getenv("PROBE") {
	case "look":
		look()
	case "dial":
		for address := range strings.FieldsSeq(os.Getenv("ADDRESSES")) {
			fmt.Printf("%s: %s\n", address, greet(address))
		}
	case "memory":
		held := bytes.Repeat([]byte{1}, 256<<20)
		fmt.Println("held", len(held))
	case "child-memory":
		_ = again("memory").Run()
		time.Sleep(time.Minute)
	case "processes":
		// A child that is traced stops before it runs, and so costs one process.
		started := 0
		attributes := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Ptrace: true}}
		for ; started < 100; started++ {
			if _, err := syscall.ForkExec("/program", nil, attributes); err != nil {
				fmt.Println(err)
				break
			}
		}
		fmt.Println("started", started)
	case "sleep":
		fmt.Println("asleep")
		time.Sleep(time.Minute)
	case "print":
		_, _ = os.Stderr.Write(make([]byte, 4<<20))
		time.Sleep(time.Minute)
	case "spans":
		for range 100 {
			body := `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0102030405060708090a0b0c0d0e0f10","spanId":"0102030405060708","name":"` + strings.Repeat("n", 1000) + `"}]}]}]}`
			if response, err := http.Post(os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+"/v1/traces", "application/json", strings.NewReader(body)); err == nil {
				response.Body.Close()
			}
		}
	default:
		os.Exit(7)
	}
}

func again(probe string) *exec.Cmd {
	command := exec.Command("/program")
	command.Env = []string{"PROBE=" + probe}
	return command
}

func look() {
	fmt.Println("uid:", os.Getuid())
	fmt.Println("environment:", os.Environ())
	input, err := os.ReadFile(os.Getenv("INPUTS") + "/deep/question.txt")
	fmt.Println("input:", string(input), err)
	for _, path := range []string{"/new", "/inputs/new", "/tmp/new"} {
		fmt.Println("write "+path+":", os.WriteFile(path, []byte("#!/program\n"), 0o755))
	}
	fmt.Println("execute:", exec.Command("/tmp/new").Run())
	fmt.Println("fill:", os.WriteFile("/tmp/large", make([]byte, 65<<20), 0o600))
	for fd := 3; fd < 64; fd++ {
		if name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); name != "" && !strings.HasPrefix(name, "anon_inode:") && !strings.HasPrefix(name, "/sys/fs/cgroup") {
			fmt.Println("inherited:", name)
		}
	}
}

func greet(address string) string {
	conn, err := net.DialTimeout("tcp", address, 2*time.Second)
	if err != nil {
		return "unreachable"
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "hello")
	_ = conn.(*net.TCPConn).CloseWrite()
	reply, _ := io.ReadAll(conn)
	return string(reply)
}
