package zookeeper

import (
	"strconv"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

func markerNumbers(m *recovery.Marker) map[string]*int64 {
	return map[string]*int64{
		"created": &m.Created, "written": &m.Written, "lease": &m.Lease, "lease_until": &m.LeaseUntil,
		"lost_by": &m.LostBy, "wait_from": &m.WaitFrom, "wait_until": &m.WaitUntil,
	}
}

// encodeMarker writes URL-encoded pairs, as metadata has them.
func encodeMarker(m recovery.Marker) []byte {
	fields := map[string]string{"server": m.Server, "cause": string(m.Cause)}
	for key, number := range markerNumbers(&m) {
		fields[key] = strconv.FormatInt(*number, 10)
	}
	return []byte(backend.EncodeMetadata(fields))
}

// decodeMarker returns the zero marker for data that it cannot read.
func decodeMarker(data []byte) recovery.Marker {
	fields := backend.DecodeMetadata(string(data))
	m := recovery.Marker{Server: fields["server"], Cause: backend.RecoveryCause(fields["cause"])}
	for key, number := range markerNumbers(&m) {
		var err error
		if *number, err = strconv.ParseInt(fields[key], 10, 64); err != nil {
			return recovery.Marker{}
		}
	}
	return m
}
