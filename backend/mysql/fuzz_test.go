package mysql

import (
	"testing"

	"github.com/simba-go/simba/internal/testing/urlfuzz"
)

func FuzzURL(f *testing.F) {
	urlfuzz.Run(f, "mysql://", func(url string) error {
		_, err := parseURL(url)
		return err
	}, "db:3306/app", "db/app?sslMode=REQUIRED&connectTimeout=5&create-schema=false", "/app?socket=/s&tls=true&loc=UTC", "db/app?strict=true")
}
