package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// journal is the two files that SQLite keeps beside a database in WAL mode. It finds
// them by name alone, so those of a deleted or replaced database would be taken for
// the next one's, and spoil it.
type journal struct {
	// files has the log last, so that its label stays until all else is removed.
	files [2]journalFile
}

func (j *journal) log() journalFile { return j.files[1] }

type journalFile struct {
	path string
	id   fileID
}

func findJournal(database string) (_ *journal, err error) {
	if target, err := filepath.EvalSymlinks(database); err == nil {
		database = target
	}
	j := new(journal)
	for i, suffix := range []string{"-shm", "-wal"} {
		j.files[i].path = database + suffix
		if j.files[i].id, err = identifyFile(database + suffix); err != nil {
			return nil, err
		}
	}
	return j, nil
}

func (j *journal) isComplete() bool { return j.files[0].id != fileID{} && j.files[1].id != fileID{} }

func (j *journal) isEmpty() bool { return j.files[0].id == fileID{} && j.files[1].id == fileID{} }

// isInPlace is false only if one of the files is known to be deleted or replaced.
func (j *journal) isInPlace() bool {
	if j == nil {
		return true
	}
	for _, file := range j.files {
		if id, err := identifyFile(file.path); err == nil && id != file.id {
			return false
		}
	}
	return true
}

// labelFor names the log as well, since a copy of the log may carry the label along.
func (j *journal) labelFor(database fileID) string { return fmt.Sprint(j.log().id, " of ", database) }

// label notes on the log whose it is, where the file system can keep that.
func (j *journal) label(database fileID) { writeLabel(j.log().path, j.labelFor(database)) }

func (j *journal) isLabelledForOtherThan(database fileID) bool {
	label := readLabel(j.log().path)
	return strings.HasPrefix(label, fmt.Sprint(j.log().id)) && label != j.labelFor(database)
}

// removeOrphanedJournal removes a journal whose database is gone, and says if there was one.
func removeOrphanedJournal(database string) (bool, error) {
	if orphan, err := findOrphan(database); orphan == nil {
		return false, err
	}
	// Two processes may find the same orphan. Without the lock and a second look, the slower
	// could remove the journal of the database that the quicker has made meanwhile.
	unlock, err := lockDirectory(filepath.Dir(database))
	if err != nil {
		return false, err
	}
	defer unlock()
	orphan, err := findOrphan(database)
	if orphan == nil {
		return true, err
	}
	return true, orphan.remove()
}

// findOrphan looks for the journal first. In the other order, a database that is created
// between the two looks would seem missing, and its journal an orphan.
func findOrphan(database string) (*journal, error) {
	j, err := findJournal(database)
	if err != nil || j.isEmpty() {
		return nil, err
	}
	if id, err := identifyFile(database); err != nil || id != (fileID{}) && !j.isLabelledForOtherThan(id) {
		return nil, err
	}
	return j, nil
}

func (j *journal) remove() error {
	for _, file := range j.files {
		if file.id == (fileID{}) {
			continue
		}
		if err := os.Remove(file.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
