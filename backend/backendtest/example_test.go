package backendtest_test

import (
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/memory"
)

func ExampleRun() {
	// In a backend's tests, this is func TestConformance(t *testing.T).
	_ = func(t *testing.T) {
		backendtest.Run(t, func(*testing.T) backend.Backend {
			return memory.New()
		}, backendtest.WithLeaseDuration(500*time.Millisecond))
	}
}
