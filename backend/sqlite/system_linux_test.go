package sqlite

import "testing"

func TestFUSEMountIsJudgedByItsType(t *testing.T) {
	const mounts = `36 25 0:51 / /mnt/remote rw,nosuid shared:7 - fuse.sshfs me@host:/srv rw,user_id=0
37 25 0:52 / /mnt/local rw - fuse.gocryptfs /home/me/.vault rw
`
	for device, want := range map[string]string{"0:51": "fuse.sshfs", "0:52": "", "0:5": ""} {
		if got := networkMount(mounts, device); got != want {
			t.Errorf("the device %s gave %q, want %q", device, got, want)
		}
	}
}
