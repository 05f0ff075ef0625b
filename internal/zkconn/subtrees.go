package zkconn

// The subtrees below a store's root.
const (
	Leases   = "leases"
	Guards   = "guards"
	Groups   = "groups"
	Sessions = "sessions"
	State    = "state"
)
