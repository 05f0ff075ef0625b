package cli

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/cmd/simba/internal/doctor"
)

// otherStore is a backend of which the command knows nothing.
type otherStore struct {
	backend.Backend
	backend.Lister
}

func (otherStore) Close() error { return nil }

func init() {
	backend.Register("other", func(string) (backend.Owned, error) {
		store := memory.New()
		return otherStore{store, store.(backend.Lister)}, nil
	})
}

func runOnOtherStore(t *testing.T, args string) (code int, message string, output []byte) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = file
	root := Tree()
	root.SetArgs(strings.Fields(args + " --store other://app:secret@host"))
	code, message = explain(root.ExecuteContext(t.Context()))
	if output, err = os.ReadFile(file.Name()); err != nil {
		t.Fatal(err)
	}
	return code, message, output
}

func TestAnotherStoreGetsDoctorsGeneralChecks(t *testing.T) {
	code, message, output := runOnOtherStore(t, "doctor --json --strict")
	var report doctor.Report
	if err := json.Unmarshal(output, &report); err != nil || code != 0 {
		t.Fatalf("doctor exited %d with %q, and printed %s", code, message, output)
	}
	var names []string
	for _, check := range report.Checks {
		names = append(names, check.Name)
	}
	if got, want := strings.Join(names, " "), "reach round-trip privileges clock recovery stamps 4.x"; got != want {
		t.Errorf("the checks are %q, want %q", got, want)
	}
}

func TestAnotherStoreIsRefusedByMigrateAndSchema(t *testing.T) {
	// The refusal comes before any call, so nothing need answer here.
	unused, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer unused.Close()
	for args, reason := range map[string]string{
		"migrate check": "4.x ran on MySQL, Redis or ZooKeeper only",
		"migrate apply --from redis://" + unused.Addr().String(): "tokens can be carried into",
		"schema":         "give --dialect",
		"schema --apply": "only for postgresql, mysql or sqlite",
	} {
		code, message, output := runOnOtherStore(t, args)
		if code != exitUsage || !strings.Contains(message, reason) || strings.Contains(message, "secret") || len(output) > 0 {
			t.Errorf("%s exited %d with %q, and printed %q", args, code, message, output)
		}
	}
}
