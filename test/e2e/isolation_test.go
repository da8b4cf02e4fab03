package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/protocol/blobref"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/server/simlink"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/store/blobs"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/job"
)

// holdings is the start of a job's script. It finds all that its node holds: the launch's signature in the agent's
// variables, those in its container, and its identity's token. try then makes a request with each of them, and prints
// what has not been refused. The container's signature is only in the agent's memory, so the test hands it over.
const holdings = `set +e +o pipefail
until [[ -s $EBB_MOUNTS/data/$EBB_JOB_ID ]]; do sleep 0.1; done
own=$(<$EBB_MOUNTS/data/$EBB_JOB_ID)
access=$(curl -sf "$EBBNODE_FOLDER/access?$own")
launch=$(for file in /proc/[0-9]*/environ; do grep -qaz "^EBBNODE_FOLDER=$EBBNODE_FOLDER" $file && grep -az ^EBBNODE_SIGNATURE= $file; done 2>/dev/null | tr '\0' '\n' | head -1 | cut -d= -f2-)
terms=$(grep -o '"terms":"[^"]*' <<<"$access" | cut -d'"' -f4 | sed 's/\\u0026/\&/g')
seals=$(grep -oE '"[0-9]+":"[^"]*' <<<"$access" | cut -d'"' -f4 | sed 's/+/%2B/g; s|/|%2F|g; s/=/%3D/g')
if [[ -n $AZURE_FEDERATED_TOKEN_FILE ]]; then
  token=$(curl -s -d "client_id=$AZURE_CLIENT_ID" -d scope=https://storage.azure.com/.default --data-urlencode "client_assertion@$AZURE_FEDERATED_TOKEN_FILE" "${AZURE_AUTHORITY_HOST%/}/$AZURE_TENANT_ID/oauth2/v2.0/token")
elif [[ -n $MSI_SECRET ]]; then
  token=$(curl -s -H "secret: $MSI_SECRET" "$MSI_ENDPOINT?api-version=2017-09-01&resource=https://storage.azure.com/&clientid=$DEFAULT_IDENTITY_CLIENT_ID")
else
  token=$(curl -s -H Metadata:true "$AZURE_POD_IDENTITY_AUTHORITY_HOST/metadata/identity/oauth2/token?api-version=2018-02-01&resource=https://storage.azure.com/&msi_res_id=$EBBNODE_IDENTITY")
fi
token=$(grep -o '"access_token":"[^"]*' <<<"$token" | cut -d'"' -f4)
try() {
  local url=${3/https:\/\//http://sim/} queries=("$own" "$launch") seal
  for seal in $seals; do [[ "$terms&sig=$seal" == "$launch" ]] || queries+=("$terms&sig=$seal"); done
  ask() { "$EBBSIM_CURL" -s --unix-socket "$EBBSIM_SOCKET" -X "$1" -H x-ms-blob-type:BlockBlob -w '\n%{http_code}\n' "${@:2}"; }
  { ask "$2" "${queries[@]/#/"$url"}"; ask "$2" -H "Authorization: Bearer $token" -H x-ms-version:2021-08-06 "$url"; } | grep -axE '[0-9]{3}' | grep -vx 403 | sed "s|^|$1 |"
}
`

// blobsIn lists all that the simulator has stored under the prefixes.
func (r *rig) blobsIn(prefixes ...string) (store blobs.Store, names []string) {
	link, err := simlink.New(r.SimURL, r.Endpoint.Key)
	testkit.Check(r.t, err)
	store = blobsOf(r.t, link, azure.StorageAccount)
	for _, prefix := range prefixes {
		listed, err := store.List(r.t.Context(), prefix)
		testkit.Check(r.t, err)
		for _, blob := range listed {
			names = append(names, blob.Name)
		}
	}
	return store, names
}

// submitWithHoldings gives a job whose script starts with holdings the first signature of its container.
func (r *rig) submitWithHoldings(fields, script string) string {
	id := r.submit(fmt.Sprintf("{%s, mounts: [data], run: %q}", fields, holdings+script))
	store, _ := r.blobsIn()
	var access node.Access
	testkit.Eventually(r.t, "the job is launched", func() bool {
		blob, err := store.Open(r.t.Context(), blobref.RootOfJob(id)+"1/"+node.AccessBlob, 0)
		return err == nil && errors.Join(json.NewDecoder(blob).Decode(&access), blob.Close()) == nil
	})
	testkit.Check(r.t, os.MkdirAll(r.share, 0o777))
	testkit.Check(r.t, os.WriteFile(filepath.Join(r.share, id+".new"), []byte(access.Own), 0o644))
	testkit.Check(r.t, os.Rename(filepath.Join(r.share, id+".new"), filepath.Join(r.share, id)))
	return id
}

// The prober has been given the other job's files, and so holds more than a stranger would.
func TestAJobReachesNoBlobOfAnotherJobButTheFilesThatItWasGiven(t *testing.T) {
	onEach(t, append([]string{"cluster"}, backends...), func(t *testing.T, target string) {
		r, place := dev(t, ""), "target: "+target
		if target == "cluster" {
			r.ebb(0, "", "cluster", "create", "common", "--target", "aks", "--max-nodes", "1", "--wait")
			defer r.ebb(0, "", "cluster", "delete", "common", "--wait")
			place = "cluster: common"
		}
		other := r.submit("{workdir: " + madeBy(t, "echo theirs >code") +
			", checkpoint: [state], run: 'echo 1 >state; echo 2 | tee result; exit 1'}")
		r.ends(other, job.ReasonExitCode)
		store, theirs := r.blobsIn(blobref.RootOfJob(other), "")
		testkit.Says(t, theirs, "/job.json", "/access", "/end", "/log/0", "/claim/0", "/saves/", "/checkpoints/sets/", "/files/0/parts/",
			"trees/", "agents/")

		script := "echo launch ${launch:+found}\ntry own GET $EBBNODE_FOLDER/job.json?\ntry pass GET $EBBNODE_FOLDER/pass?\ntry data GET https://" + azure.DataAccount + ".blob.core.windows.net/ebb/none?\n"
		want := "launch found\nown 200\npass 404\npass 404\ndata 404\n"
		for _, name := range theirs {
			methods := []string{"GET", "PUT", "DELETE"}
			if strings.HasPrefix(name, "agents/") {
				methods = methods[1:] // The node may read its agent until the first renewal, which can come at once.
			}
			for _, method := range methods {
				script += fmt.Sprintf("try '%s %s' %[1]s '%[3]s?'\n", method, name, store.URL(name))
			}
			if strings.Contains(name, "/files/") {
				want += "GET " + name + " 200\n"
			}
		}
		for _, root := range []string{blobref.RootOfJob(other), ""} {
			container := strings.TrimSuffix(store.URL(root), "/")
			script += fmt.Sprintf("try list GET '%s?restype=container&comp=list&'\ntry plant PUT '%[1]s/1/notices?'\ntry remove DELETE '%[1]s?restype=container&'\n", container)
		}
		prober := r.submitWithHoldings(place+", inputs: {in: 'job:"+other+"/result'}", script+"env | grep -c sig=; true")
		if r.ends(prober, ""); r.logs(prober) != want+"0\n" {
			t.Errorf("the job got\n%s\nwant\n%s0", r.logs(prober), want)
		}
	})
}

func TestAJobOutlivesItsFirstSignature(t *testing.T) {
	t.Parallel()
	o := options(t)
	o.Sim.KeyLife = 15 * time.Second
	r := start(t, o)
	// Each node's agent has to go on writing once Blob Storage refuses the first signature.
	const outlive = `while curl -sf -o /dev/null "$EBBNODE_FOLDER/job.json?$own"; do sleep 0.5; done; echo "outlived ${own:+it}" | tee result`
	id := r.submitWithHoldings("nodes: 2, launcher: each, target: azureml", outlive)
	if j := r.ends(id, ""); j.Attempt != 1 || strings.Count(r.logs(id), "outlived it") != 2 ||
		r.output(id, "node-1/result") != "outlived it\n" {
		t.Errorf("attempt %d has the log %q", j.Attempt, r.logs(id))
	}
}

var showsSignature = regexp.MustCompile(`sig=[^*]`)

func TestNoSignatureShowsWhenAzureQuotesOne(t *testing.T) {
	t.Parallel()
	o := options(t)
	o.Sim.KeyLife = time.Nanosecond
	r := start(t, o)
	id := r.submit("run: 'true'")
	r.until(id, "an attempt has failed", func(j job.Job) bool { return j.Attempt > 1 })
	r.ebb(0, "", "cancel", id)
	r.until(id, "it ends", func(j job.Job) bool { return j.CostFinal })
	status, _ := r.ebb(0, "", "status", id, "--json")
	if testkit.Says(t, status, "sig=***"); showsSignature.MatchString(status + r.logs(id)) {
		t.Errorf("a signature shows in\n%s\n%s", status, r.logs(id))
	}
}
