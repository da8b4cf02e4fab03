package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
	"github.com/ebb/ebb/job"
)

// triesAVM reads and deletes the VM that it is given, as the nodes' identity. It speaks only to the simulator's socket.
const triesAVM = `
ask() { "${EBBSIM_CURL:?}" -sS --unix-socket "${EBBSIM_SOCKET:?}" -H "Simulated-Node: $EBBSIM_NODE" "$@"; }
token=$(ask -G -H Metadata:true -d api-version=2018-02-01 -d resource=https://management.azure.com/ -d msi_res_id=` + azure.NodeIdentity + ` \
	http://sim/identity.invalid/metadata/identity/oauth2/token | sed 's/.*"access_token":"\([^"]*\)".*/\1/')
for method in GET DELETE; do
	ask -X $method -H "Authorization: Bearer $token" -o /dev/null -w "$method %{http_code}\n" \
		"http://sim/management.azure.com` + azure.ResourceGroup + `/providers/Microsoft.Compute/virtualMachines/$1?api-version=2024-11-01"
done`

func TestOnceTheSweepHasRemovedTheOldRolesNoJobCanReadOrDeleteAVM(t *testing.T) {
	t.Parallel()
	o, dir := options(t), t.TempDir()
	o.Config, o.SweepEvery = "{targets: {vm: {}}}", time.Hour
	// ebb sweeps as it starts, and that sweep must not find the roles.
	var hasSwept atomic.Bool
	o.Sim = simkit.Conforming(t, azure.Options{Boot: boot, Observe: func(x azure.Exchange) {
		if strings.Contains(x.URL, azure.OldVMRole) {
			hasSwept.Store(true)
		}
	}})
	r := start(t, o)
	testkit.Eventually(t, "the first sweep has looked for the roles", hasSwept.Load)
	write(t, dir, "try.sh", triesAVM)
	try := func(vm string) string {
		return r.logs(r.ends(r.submit("{workdir: "+dir+", run: sh try.sh "+vm+"}"), "").ID)
	}

	r.sim(http.MethodPost, "/sim/old-roles", "", nil)
	testkit.Says(t, try("absent"), "GET 404", "DELETE 204")
	before, _ := r.ebb(0, "", "doctor")
	testkit.Says(t, before, "warning  old role on storage: the nodes still have it", "warning  old role on VMs",
		"the next sweep removes it")
	r.ebb(0, "", "sweep")
	after, _ := r.ebb(0, "", "doctor")
	testkit.Says(t, after, "ok       old role on storage", "ok       old role on VMs", "ok       roles of nodes", "ok       vm: backstop")

	other := r.submit("{mounts: [data], run: '" + awaitsGo + "'}")
	running := r.until(other, "the other job runs", func(j job.Job) bool { return j.State == job.Running })
	testkit.Says(t, try(running.Attempts[0].Pool+"-vm0"), "GET 403", "DELETE 403")
	r.sayGo()
	if j := r.ends(other, ""); j.Attempt != 1 {
		t.Errorf("attempts %+v", j.Attempts)
	}
}
