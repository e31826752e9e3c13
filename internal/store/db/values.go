package db

import (
	"encoding/hex"
	"strings"
)

// Unhex returns nil, which is stored as NULL, for anything but hex.
func Unhex(s string) []byte {
	raw, err := hex.DecodeString(s)
	if err != nil || s == "" {
		return nil
	}
	return raw
}

// HexRange returns the least and the greatest digest that start with some digits.
func HexRange(digits string) (low, high []byte) {
	padded := func(digit string) []byte { return Unhex((digits + strings.Repeat(digit, 64))[:64]) }
	return padded("0"), padded("f")
}

// Text drops what PostgreSQL refuses in text.
func Text(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
}

// Keys returns the key of each item, for [In].
func Keys[T any](items []T, key func(T) any) []any {
	keys := make([]any, len(items))
	for i, item := range items {
		keys[i] = key(item)
	}
	return keys
}

// Flag stores a boolean alike in both databases.
func Flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Placeholders returns a list of n question marks in brackets.
func Placeholders(n int) string { return "(?" + strings.Repeat(",?", n-1) + ")" }
