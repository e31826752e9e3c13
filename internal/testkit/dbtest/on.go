//go:build integration

package dbtest

const integration = true
