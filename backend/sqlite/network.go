package sqlite

import (
	"fmt"

	"github.com/simba-go/simba/backend"
)

// networkFileSystemOf names the file system that has a path, if that is a network's.
// Tests replace it.
var networkFileSystemOf = networkFileSystem

func refuseNetwork(path string) error {
	if name := networkFileSystemOf(path); name != "" {
		return backend.Refused(fmt.Errorf("it is on a network file system (%s), where SQLite cannot keep processes apart; "+
			"use a local disk, or for several hosts a store such as PostgreSQL or Redis", name))
	}
	return nil
}
