package migrate

// Kind says what a [Record] is.
type Kind string

// The kinds of record.
const (
	Mutex Kind = "mutex"
	Group Kind = "group"
	// Other lies where 4.x keeps its data, but is not 4.x's. It is never touched.
	Other Kind = "other"
)

// Carry says whether a name's next token will be higher than its 4.x one.
type Carry string

// The states of a token.
const (
	// NoToken means that there is nothing to carry.
	NoToken Carry = "none"
	Carried Carry = "carried"
	// Raised is Carried by this very run.
	Raised Carry = "raised"
	// Pending is for apply to carry.
	Pending Carry = "pending"
	// Held is Pending, but a 5.x node holds the lease with a lower token.
	Held       Carry = "held"
	Impossible Carry = "impossible"
)

// maxOwners bounds what a record says of who is active.
const maxOwners = 10

// Record is a 4.x mutex or group.
type Record struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Active bool   `json:"active"`
	// Owners names some of the active nodes.
	Owners []string `json:"owners"`
	// Token is the highest that 4.x gave, or on ZooKeeper a bound on it.
	Token int64 `json:"token"`
	Carry Carry `json:"carry"`
	// InvalidName is set if the JVM's 5.x refuses the name.
	InvalidName bool   `json:"invalidName"`
	Note        string `json:"note"`

	// storedToken is Token as the store wrote it, or empty if it has none.
	storedToken string
	// place is the table, key or node that has the record.
	place string
}

func (r *Record) note(text string) {
	if r.Note != "" {
		r.Note += "; "
	}
	r.Note += text
}

func (r *Record) cannotCarry(why string) {
	r.Carry = Impossible
	r.note(why)
}

// Collision is 4.x data in a place that 5.x needs.
type Collision struct {
	Place   string `json:"place"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Blocks is set unless apply resolves it.
	Blocks bool `json:"blocksApply"`
}

// Counts sums up the records.
type Counts struct {
	Mutexes      int   `json:"mutexes"`
	Groups       int   `json:"groups"`
	Active       int   `json:"active"`
	InvalidNames int   `json:"invalidNames"`
	HighestToken int64 `json:"highestToken"`
	// Carried includes Raised.
	Carried    int `json:"carried"`
	Raised     int `json:"raised"`
	Pending    int `json:"pending"`
	Held       int `json:"held"`
	Impossible int `json:"impossible"`
	Deleted    int `json:"deleted"`
}

func (c *Counts) add(r *Record) {
	count := func(n *int, applies bool) {
		if applies {
			*n++
		}
	}
	count(&c.Mutexes, r.Kind == Mutex)
	count(&c.Groups, r.Kind == Group)
	count(&c.Active, r.Active)
	count(&c.InvalidNames, r.InvalidName)
	count(&c.Carried, r.Carry == Carried || r.Carry == Raised)
	count(&c.Raised, r.Carry == Raised)
	count(&c.Pending, r.Carry == Pending)
	count(&c.Held, r.Carry == Held)
	count(&c.Impossible, r.Carry == Impossible)
	c.HighestToken = max(c.HighestToken, r.Token)
}

// Summary is the outcome of a check, an apply or a cleanup.
type Summary struct {
	// OK is false if the operator must act before going on.
	OK         bool        `json:"ok"`
	DryRun     bool        `json:"dryRun"`
	Counts     Counts      `json:"counts"`
	Collisions []Collision `json:"collisions"`
	// Steps are the changes other than to records: made, or in a dry run, due.
	Steps    []string `json:"steps"`
	Notes    []string `json:"notes"`
	Rollback []string `json:"rollback"`
	Next     []string `json:"next"`
}
