package names

// Gather sorts items into one list for each name. The lists, and the items in each, keep the order in which they came.
func Gather[T any](items []T, nameOf func(T) string) (lists [][]T) {
	positions := map[string]int{}
	for _, item := range items {
		name := nameOf(item)
		at, seen := positions[name]
		if !seen {
			at, lists = len(lists), append(lists, nil)
			positions[name] = at
		}
		lists[at] = append(lists[at], item)
	}
	return lists
}
