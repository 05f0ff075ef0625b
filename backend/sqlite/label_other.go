//go:build !linux && !darwin

package sqlite

func writeLabel(string, string) {}
func readLabel(string) string   { return "" }
