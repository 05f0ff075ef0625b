package zkconn

// The subtrees below a store's root.
const (
	Leases   = "leases"
	Guards   = "guards" // holds the anchor nodes, one for each lease
	Queues   = "queues"
	Groups   = "groups"
	Sessions = "sessions"
	State    = "state"
)
