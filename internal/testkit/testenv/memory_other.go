//go:build !linux

package testenv

import "testing"

// HomeDir returns a temporary folder for a ledger.
func HomeDir(t testing.TB) string { return t.TempDir() }
