// Package redisnodes matches a driver's connections with a Cluster's map of slots.
package redisnodes

// Pick returns those of a driver's nodes, by address, that own slots. If the
// driver knows an owner by another address it returns all, so that none is missed.
func Pick[Node any](nodes map[string]Node, owners []string) map[string]Node {
	picked := map[string]Node{}
	for _, addr := range owners {
		node, known := nodes[addr]
		if !known {
			return nodes
		}
		picked[addr] = node
	}
	return picked
}
