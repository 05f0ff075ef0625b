package status

import (
	"io"

	"github.com/simba-go/simba/internal/printable"
)

// WriteJSON writes the status as one object on one line.
func (s Status) WriteJSON(w io.Writer) error { return printable.WriteJSON(w, s) }
