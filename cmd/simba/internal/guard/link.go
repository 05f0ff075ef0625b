package guard

import (
	"encoding/json"
	"io"
	"syscall"
	"time"
)

// order is a message from the holder to the guard. The first has Start and Limits.
type order struct {
	Start  *startOrder `json:",omitempty"`
	Limits *limits     `json:",omitempty"`
	// Signal is for the whole group. With Stop, KILL follows after the grace.
	Signal syscall.Signal `json:",omitempty"`
	Stop   bool           `json:",omitempty"`
	Lost   bool           `json:",omitempty"`
	// AskedAt is when a stop was asked for, or zero for one that cannot be put off.
	AskedAt instant `json:",omitempty"`
	// Resume answers a report of Suspended, and so shows that the holder runs.
	Resume bool `json:",omitempty"`
}

type startOrder struct {
	// Args are bytes because JSON would mend a string that is not UTF-8.
	Args  [][]byte
	Grace time.Duration
	Leave Leave
	Owed  bool
	// HolderGroup is the holder's process group if the command may take the
	// terminal from it, and otherwise zero.
	HolderGroup int
	// HolderLeads is set if the holder leads that group.
	HolderLeads                   bool
	IgnoreHangup, IgnoreInterrupt bool
}

// report is a message from the guard to the holder. The last has Result.
type report struct {
	Group     int     `json:",omitempty"`
	Suspended bool    `json:",omitempty"`
	Result    *Result `json:",omitempty"`
}

// receive delivers the messages from a pipe, and closes the channel when the
// other process is gone.
func receive[Message order | report](pipe io.Reader) <-chan Message {
	messages := make(chan Message)
	go func() {
		defer close(messages)
		for decoder := json.NewDecoder(pipe); ; {
			var message Message
			if decoder.Decode(&message) != nil {
				return
			}
			messages <- message
		}
	}()
	return messages
}

// send ignores a broken pipe: receive tells of the other process's end.
func send[Message order | report](pipe io.Writer, message Message) {
	_ = json.NewEncoder(pipe).Encode(message)
}
