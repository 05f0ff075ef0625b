package sqlite

// KeepsLabels says whether a file can have a label. It gives it one.
func KeepsLabels(path string) bool {
	writeLabel(path, "trial")
	return readLabel(path) == "trial"
}
