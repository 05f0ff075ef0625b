package backend

import "errors"

// ErrBusy is matched by the error of a store that is up, but takes no more connections
// for now. Unlike [ErrRefused] it passes without a person, when others hang up.
var ErrBusy = errors.New("the server has too many connections")
