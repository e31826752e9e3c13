// Package verifier holds the tests of verifier.html, a verifier for the browser
// that shares no code with the Go one. It has no API.
package verifier
