package storeurl

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/simba-go/simba/backend"
)

func sift(t *testing.T, query string) ([]string, error) {
	u, err := backend.ParseURL("x://db?" + query)
	if err != nil {
		t.Fatal(err)
	}
	u.Params.Del("password")
	return Rules{Known: []string{"schema", "query-timeout"}, Harmless: []string{"useInformationSchema"}}.Sift(u)
}

func TestTuningIsIgnored(t *testing.T) {
	for _, key := range strings.Fields(`adaptiveFetch allowLoadLocalInfile auto_close_connection_pool cacheServerConfiguration
		checkout_timeout conn_max_age connectionAttributes elideSetAutoCommits failOverReadOnly hostRecheckSeconds
		keepalives_idle libraryName logServerErrorDetail maxRetriesPerRequest max_connections pool_max_conns readOnlyMode
		reaping_frequency retry_on_timeout socket_connect_timeout socket_keepalive statement_cache_size supa tcpNoDelay
		tcp_user_timeout useCompression useInformationSchema useLocalSessionState useServerPrepStmts zeroDateTimeBehavior`) {
		if ignored, err := sift(t, key+"=1"); err != nil || !slices.Equal(ignored, []string{key}) {
			t.Errorf("%s gave %q and %v", key, ignored, err)
		}
	}
}

func TestWhatMayMatterIsRefusedByName(t *testing.T) {
	for want, keys := range map[string]string{
		"did you mean": "recovery_wait recoveryWait recovry-wait keep-name Schema shema shcema schemas queryTimeout tsl tls_ca_file tls-cafile",
		"security":     "sslcrl sslidentity clientCertificateKeyStoreUrl trustStore enabledSSLCipherSuites ssl_ca_path rejectUnauthorized encrypt ca",
		"log in":       "pass pwd authenticationPlugins auth_plugin authToken credentialType serverRSAPublicKeyFile wrapperPlugins",
		"server":       "dbnum select PGHOST PGPORT unix_sock socksProxyHost dnsSrv sentinels replication currentCatalog namespace serverName propertiesTransform",
	} {
		for key := range strings.FieldsSeq(keys) {
			for _, query := range []string{key + "=1", "password=a&" + key + "=1"} {
				if _, err := sift(t, query); !strings.Contains(fmt.Sprint(err), `"`+key+`": `) || !strings.Contains(err.Error(), want) {
					t.Errorf("%s gave %v, want an error with its name and %q", query, err, want)
				}
			}
		}
	}
}

func TestWhatMayBeTheRestOfAPasswordIsNotNamed(t *testing.T) {
	ignored, err := sift(t, "before=1&password=ab&cd=ef&useInformationSchema=1")
	if want := []string{"before", unnamed, "useInformationSchema"}; err != nil || !slices.Equal(ignored, want) {
		t.Errorf("got %q and %v, want %q", ignored, err, want)
	}
}
