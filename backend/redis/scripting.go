package redis

import (
	"context"
	"time"
)

// Scripting is what the backend needs of a Redis driver. It must be safe for
// concurrent use. It gains no methods: its structs gain fields whose zero value
// keeps the old meaning, so write them with field names.
type Scripting interface {
	// Describe tells how the client is set up, without calling the store.
	Describe() Description

	// Run sends the calls to the primaries that have their keys, in order and
	// in one pipeline for each server, and returns a reply for each call. It
	// follows a Cluster's redirections. It may send a call more than once.
	Run(ctx context.Context, batch Batch) []Reply

	// Primaries returns a Scripting for each primary server. Only their Run is
	// used, which must follow no redirection, and [ConfigReader] and [SlotServer] if
	// they have them. A steady order lets nodes share the deleting of old records.
	Primaries(ctx context.Context) ([]Scripting, error)

	// Subscribe returns a connection of its own for Pub/Sub, which may be
	// dialled on first use.
	Subscribe(ctx context.Context) (Subscription, error)
}

// ConfigReader is a [Scripting] that can send CONFIG GET, which no script can. Without
// it, the backend cannot tell that a restart lost nothing, and waits after each.
type ConfigReader interface {
	// ReadConfig returns the server's settings whose names match a glob pattern.
	ReadConfig(ctx context.Context, pattern string) (map[string]string, error)
}

// SlotServer is one of a Cluster's [Scripting.Primaries] that knows which keys it takes.
// Without it, the calls that concern the whole server have no key, which some services refuse.
type SlotServer interface {
	// Slots returns a few slots that the server is thought to own. They are tried in order.
	Slots() []int
}

// Description lets the backend refuse options that cannot work with a client.
type Description struct {
	// Cluster is set if the client spreads keys over several servers by slot.
	Cluster bool
	// ReadTimeout, if positive, is how long the client waits for a reply.
	ReadTimeout time.Duration
	// Unfit, if set, says why this client cannot keep leases.
	Unfit error
	// NoWait, if set, says why this client cannot honour [Batch.WaitReplicas].
	NoWait error
}

// Batch is one or more script calls.
type Batch struct {
	Calls []Call
	// WaitReplicas, if positive, asks for WAIT with this count and WaitTimeout
	// after the calls. WAIT covers only its own connection, so it must follow
	// each call on the very connection that ran it.
	WaitReplicas int
	WaitTimeout  time.Duration
}

// Call is one script call. In a Cluster it has at most one key.
type Call struct {
	// Command is "EVALSHA" or "EVAL", and Script the digest or the source. The
	// backend deals with NOSCRIPT.
	Command string
	Script  string
	Keys    []string
	Args    []string
}

// Reply answers a [Call].
type Reply struct {
	// Values is the script's result: an array of strings, or one string alone.
	Values []string
	// Err is the failure of the call. The text of a server's error begins with
	// its code, such as NOSCRIPT.
	Err error
	// Replicas is what the WAIT after the call answered, and WaitErr its failure.
	Replicas int
	WaitErr  error

	// runID is that of the server that answered, if the backend asked for it.
	runID string
}

// Subscription is a Pub/Sub connection. One goroutine calls Receive while
// another calls the rest. After any error it is closed and not used again.
type Subscription interface {
	// Subscribe sends SUBSCRIBE, and need not wait for the answer.
	Subscribe(ctx context.Context, channels []string) error
	// Unsubscribe sends UNSUBSCRIBE, likewise.
	Unsubscribe(ctx context.Context, channels []string) error
	// Receive waits for the next message, until the connection fails or is closed.
	Receive(ctx context.Context) (Message, error)
	// Close frees the connection.
	Close() error
}

// Message is what a server sends on a [Subscription].
type Message struct {
	// Kind is the server's word for it: "message", "subscribe" or "unsubscribe".
	// Any other is ignored.
	Kind    string
	Channel string
	// Payload is the text of a "message". Without it, a session that hears of one ticket's
	// turn asks about all that it waits for.
	Payload string
}
