package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/local/stack"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
	"github.com/ebb/ebb/job"
)

func TestOutputsOfAnyNameGoFromJobToJob(t *testing.T) {
	r := dev(t, "")
	const odd = `a b/ü #?%41&+[1]'".txt`
	spec, _ := json.Marshal(job.Spec{
		Env: map[string]string{"ODD": odd}, Outputs: []string{"a b", "**/*.dat", "empty", "nothing*"},
		Run: `mkdir -p 'a b' x/y; echo odd > "$ODD"; echo deep > x/y/z.dat; touch empty unlisted; exit 4`,
	})
	first := r.ends(r.submit(string(spec)), job.ReasonExitCode).ID
	list, _ := r.ebb(0, "", "get", first, "--list")
	if got := strings.Join(strings.Fields(list), " "); got != "BYTES PATH 4 "+odd+" 0 empty 5 x/y/z.dat" ||
		r.output(first, odd) != "odd\n" {
		t.Errorf("kept %s", got)
	}
	testkit.Says(t, r.logs(first), "no file matches the output nothing*")

	spec, _ = json.Marshal(job.Spec{Nodes: 2, Launcher: "each", Outputs: []string{"seen"}, Run: `cat one in/* into/z.dat url > seen`,
		Inputs: map[string]string{
			"one": "job:" + first + "/" + odd, "in": "job:" + first + "/a b", "into/": "job:" + first + "/x/y/z.dat",
			"url": r.putBlob("mine/z.dat", "deep\n"),
		}})
	second := r.ends(r.submit(string(spec)), "").ID
	for _, name := range []string{"seen", "node-1/seen"} {
		if got := r.output(second, name); got != "odd\nodd\ndeep\ndeep\n" {
			t.Errorf("%s is %q", name, got)
		}
	}
	if j := r.ends(r.submit("{run: x, inputs: {a: 'job:"+first+"/x/y/z'}}"), job.ReasonDependencyFailed); j.Attempt != 0 {
		t.Errorf("a missing input cost %+v", j.Attempts)
	}
	testkit.Says(t, r.ends(r.submit("{run: x, inputs: {a: 'https://ebbsimdata.blob.core.windows.net/c/none'}}"),
		job.ReasonSetupFailed).Message, "input a (HTTP 404)")

	for path, want := range map[string]int{"empty": http.StatusOK, "..%2Fjob": http.StatusNotFound, "unlisted": http.StatusNotFound} {
		resp, err := http.Get(r.Endpoint.URL + "/api/v1/jobs/" + first + "/outputs/" + path + "?code=" + r.Endpoint.Key)
		testkit.Check(t, err)
		if resp.Body.Close(); resp.StatusCode != want ||
			want == http.StatusOK && !strings.HasPrefix(resp.Header.Get("Content-Disposition"), "attachment") {
			t.Errorf("%s: %s %v", path, resp.Status, resp.Header)
		}
	}
}

func TestALargeOutputGoesInBlocksAndComesBackWhole(t *testing.T) {
	r := dev(t, "")
	id := r.ends(r.submit("{outputs: [big], run: seq 17000000 > big; sha256sum big}"), "").ID
	hash := sha256.New()
	n, err := r.Output(t.Context(), id, "big", 0, hash)
	if testkit.Says(t, r.logs(id), fmt.Sprintf("%x", hash.Sum(nil))); err != nil || n <= 128<<20 {
		t.Errorf("%d bytes, %v", n, err)
	}
}

func TestAStoppedJobKeepsItsOutputsAndARetryItsSharedDirectory(t *testing.T) {
	r := dev(t, "")
	id := r.submit("{outputs: [state], grace: 5s, run: \"trap 'echo saved > state; exit' TERM; echo ready; sleep 600 & wait\"}")
	r.prints(id, "ready", 1)
	r.ebb(0, "", "cancel", id)
	testkit.Says(t, r.output(r.ends(id, job.ReasonCanceled).ID, "state"), "saved")

	id = r.submit("{shared: data, nodes: 2, launcher: each, retries: 1, outputs: [tries], setup: 'sleep 0.5; echo $EBB_ATTEMPT >> tries', run: 'test $(wc -l < tries) = 2'}")
	if got := r.output(r.ends(id, "").ID, "tries"); got != "1\n2\n" {
		t.Errorf("setup left %q", got)
	}
}

// TestMain sets the key.
const shareKeySetting, shareKey = "EBB_TEST_SHARE_KEY", "s3cr3t-account-key"

func TestASecretReachesEveryRankAndNothingElse(t *testing.T) {
	t.Parallel()
	needMPI(t)
	var seen, sent transcript
	o := options(t)
	o.Log = slog.New(slog.NewTextHandler(&seen, nil))
	o.Sim = simkit.Conforming(t, azure.Options{Boot: boot, Observe: func(x azure.Exchange) {
		fmt.Fprintf(&seen, "%s %s", x.URL, x.Reply)
		fmt.Fprintf(&sent, "%s", x.Request)
	}})
	o.Config = `{targets: {batch: {secrets: {token: ` + azure.Vault + `/secrets/token, denied: ` + azure.Vault +
		`/secrets/missing}, mounts: {
		smb: {smb: "https://files.file.core.windows.net/share", key_setting: EBB_TEST_SHARE_KEY}, blob: {blob: "https://files.blob.core.windows.net/data"}}}}}`
	s, err := stack.Dev(t.Context(), o)
	testkit.Check(t, err)
	defer s.Close()
	r := attach(t, s.Endpoint, o.Dir)

	const spec = `{nodes: 2, ppn: 1, launcher: mpi, mounts: [smb, blob], secrets: {TOKEN: token}, run: 'ls -d $EBB_MOUNTS/{smb,blob}/ > /dev/null && printf %s "$TOKEN" | sha256sum'}`
	out, progress := r.ebb(0, spec, "run", "--json", "-")
	if strings.Count(progress, fmt.Sprintf("%x", sha256.Sum256([]byte(azure.SecretValue("token"))))) != 2 {
		t.Errorf("the ranks had another value:\n%s", progress)
	}
	testkit.Says(t, r.ends(r.submit("{run: x, secrets: {TOKEN: denied}}"), job.ReasonSetupFailed).Message, "secret for TOKEN (HTTP 403)",
		"Key Vault Secrets User")
	_, refusal := r.ebb(1, "{run: x, secrets: {TOKEN: s3cr3t-pasted}}", "submit", "-")
	testkit.Check(t, s.Close())

	// Rows, messages and blobs are all files under the stack's folder.
	fmt.Fprint(&seen, out, progress, refusal)
	testkit.Check(t, filepath.WalkDir(o.Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			var file *os.File
			if file, err = os.Open(path); err == nil {
				defer file.Close()
				_, err = io.Copy(&seen, file)
			}
		}
		return err
	}))
	testkit.Says(t, seen.String(), "/secrets/token", `"seq":`)
	// The share's key goes to Azure once, in a field that cannot be read back.
	if strings.Contains(seen.String(), "s3cr3t") || strings.Count(sent.String(), "s3cr3t") != 1 ||
		!strings.Contains(sent.String(), `"accountKey":"`+shareKey) {
		t.Error("a secret was written down")
	}
}
