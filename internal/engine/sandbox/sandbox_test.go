package sandbox

import (
	"fmt"
	"math"
	"testing"
)

func FuzzParseEndpoint(f *testing.F) {
	for text, valid := range map[string]bool{
		"5432=db.internal:5432": true, "443=[::1]:8443": true,
		"": false, "5432": false, "0=a:1": false, "01=a:1": false, "1=a:65536": false, "1=:1": false,
		"4318=a:1": false, "1=a\nb:1": false, "1=postgres://u:p@a:1": false,
	} {
		if _, err := ParseEndpoint(text); (err == nil) != valid {
			f.Errorf("%q: got %v", text, err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if endpoint, err := ParseEndpoint(text); err == nil && endpoint.String() != text {
			t.Errorf("%q became %q", text, endpoint)
		}
	})
}

func TestValidate(t *testing.T) {
	for cause, change := range map[string]func(*Spec){
		"<nil>":         func(*Spec) {},
		"memory":        func(s *Spec) { s.Limits.Memory = 0 },
		"processes":     func(s *Spec) { s.Limits.Processes = -1 },
		"CPU":           func(s *Spec) { s.Limits.CPU = math.NaN() },
		"time":          func(s *Spec) { s.Limits.Time = 0 },
		"output":        func(s *Spec) { s.Limits.Output = 0 },
		"NAME=VALUE":    func(s *Spec) { s.Env = []string{"HOME"} },
		"two endpoints": func(s *Spec) { s.Endpoints = []Endpoint{{1, "a:1"}, {1, "b:1"}} },
		"not a folder":  func(s *Spec) { s.Inputs = "sandbox.go" },
	} {
		spec := Spec{Limits: DefaultLimits(), StateDir: "state", ID: "step"}
		change(&spec)
		wantText(t, fmt.Sprint(spec.Validate()), cause)
	}
}
