package postgres

import (
	"testing"

	"github.com/simba-go/simba/internal/testing/urlfuzz"
)

func FuzzURL(f *testing.F) {
	urlfuzz.Run(f, "postgres://", func(url string) error {
		_, err := parseURL(url)
		return err
	}, "db:5432/app", "a:1,[::1]:2/app?sslmode=disable&listen=false&query-timeout=5s", "db/app?ssl=true&currentSchema=x&connectTimeout=3")
}
