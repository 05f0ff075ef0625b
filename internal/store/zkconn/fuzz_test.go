package zkconn

import (
	"testing"

	"github.com/simba-go/simba/internal/testing/urlfuzz"
)

func FuzzURL(f *testing.F) {
	urlfuzz.Run(f, "zookeeper://", func(url string) error {
		_, err := ParseURL(url)
		return err
	}, "zk:2181/app", "a,[::1]:2/x/y?connection-timeout=5s&max-buffer=9&tls=true", "?connect-string=zk&root=/a&acl=creator&auth.scheme=digest")
}
