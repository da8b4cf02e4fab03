package structure

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/testkit"
)

// labAccount is a Batch account that was there before ebb.
const labAccount = "/subscriptions/s/resourceGroups/lab/providers/Microsoft.Batch/batchAccounts/lab"

// standIn takes the place of az and curl, and of go where it would build. It records each
// call, and its variables say how Azure stands. So these tests show what the scripts
// decide, and of Azure only what is written here.
const standIn = `#!/bin/sh
here=${0%/*}
echo "${0##*/} $*" >> "$here/calls"
own=/subscriptions/s/resourceGroups/g/account lab=` + labAccount + `
gone() { [ -e "$here/deleted" ] && [ "$(wc -l < "$here/looks")" -gt 3 ]; }
case "$*" in
"run ./tools/parameters"*) PATH=${PATH#*:} exec go "$@" ;;
version*) echo "${AZ_VERSION:-2.80.0}" ;;
${FAILS:-no call}*) echo "az: the connection was reset" >&2; exit 1 ;;
"deployment group list"*) [ -z "$LAST" ] || echo ebb ;;
"deployment group show"*"-o json") cat "$LAST" ;;
"functionapp list"*starts_with*) [ -z "$SETTINGS" ] || echo ebbapp ;;
"functionapp config appsettings list"*) cat "$SETTINGS" ;;
"group exists"*) [ -n "$TAG" ] && echo true ;;
"group show"*tags.ebb*) echo "$TAG" ;;
"group show"*location*) echo westus ;;
"aks command invoke"*) echo 0 ;;
"account show --query id"*) echo s ;;
"account show --query user.type"*) echo "${SIGNED_IN:-user}" ;;
"account show --query user.name"*) echo sign-in-name ;;
"ad signed-in-user show"*) [ -z "$SIGNED_IN" ] && echo person-id || exit 1 ;;
# With no permission in Entra, a service principal can read only its own entry, and cannot search.
"ad sp show --id sign-in-name"*) echo "Insufficient privileges to complete the operation." >&2; exit 1 ;;
"rest --method get --url "*"/servicePrincipals(appId='sign-in-name')"*) echo program-id ;;
"ad sp show"*) echo batch-id ;;
# The sign-in name of a guest is not the one by which the tenant knows them.
"role assignment create --assignee "*) echo "Cannot find user or service principal in graph database" >&2; exit 1 ;;
"provider show"*) printf 'East US\nWest US\nSweden Central\n' ;;
# An az before 2.90 calls Key Vault by a version that Azure retires.
keyvault*) echo "az: that version is retired" >&2; exit 1 ;;
"deployment group create"*) [ -z "$REFUSAL" ] || { echo "$REFUSAL" | tr _ ' ' >&2; exit 1; }
	for word; do case $word in @*) cat "${word#@}" >> "$here/calls" ;; esac; done ;;
"deployment group show"* | "resource list"*Microsoft.Web* | "resource list"*OperationalInsights*) echo ebbapp ;;
*config-zip*) [ "$APP" != hangs ] || sleep 9999 ;;
*--max-time*) [ -z "$APP" ] || exit 22 ;;
"resource list"*vaults*) printf 'near\twestus\nfar\tswedencentral\n' ;;
"resource list"*MachineLearning*) echo /workspace ;;
"resource list"*batchAccounts*location*) printf '%s\tswedencentral\n' "$lab" ;;
"resource list"*batchAccounts*) echo "$own"; echo "$lab" ;;
# A pool is listed for two more looks after its delete, and keeps its subnet in use until then.
"rest --method get --url $own/pools"*) echo >> "$here/looks"; gone || printf '%s/pools/live\tnull\n' "$own" ;;
"rest --method delete --url $own/pools/live"*) : > "$here/deleted" ;;
# The lab's account has pools of its own, of another deployment's, and on its second page of this one's.
"rest --method get --url $lab/pools"*)
	printf '%s/pools/theirs\tnull\n%s/pools/neighbours\t["/subscriptions/s/resourceGroups/g2/nodes"]\nhttps://next\n' "$lab" "$lab" ;;
"rest --method get --url https://next"*)
	[ -e "$here/returned" ] || printf '%s/pools/lent\t["/subscriptions/s/resourcegroups/G/nodes"]\n' "$lab" ;;
"rest --method delete --url $lab/pools/lent"*) : > "$here/returned" ;;
"group delete"*) [ -n "$FAILS" ] || gone || { echo InUseSubnetCannotBeDeleted; exit 1; } ;;
esac
exit 0`

// runMake runs a target as a user does. It returns the calls, and then what was printed.
func runMake(t *testing.T, variables string, args ...string) (string, error) {
	dir := t.TempDir()
	for _, name := range []string{"az", "go", "curl"} {
		testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(standIn), 0o700))
	}
	cmd := exec.Command("make", append([]string{"GROUP=g"}, args...)...)
	cmd.Dir, cmd.Env = testkit.Root(), append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "EBB_DEPLOY_PAUSE=0", "MAKEFLAGS=")
	cmd.Env = append(cmd.Env, strings.Fields(variables)...)
	printed, err := cmd.CombinedOutput()
	calls, _ := os.ReadFile(filepath.Join(dir, "calls"))
	return string(calls) + string(printed), err
}

func succeeds(t *testing.T, variables string, args ...string) string {
	t.Helper()
	calls, err := runMake(t, variables, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, calls)
	}
	return calls
}

func TestDeployPackagesWhatItsParametersNeed(t *testing.T) {
	testkit.Says(t, succeeds(t, "", "deploy", "LOCATION=westus", "PARAMS=serviceBus=false entraClientId=1 allocationMode=UserSubscription"),
		"go run ./tools/package -auth entra -queues storagequeue", "az group create --name g --location westus",
		`"serviceBus":{"value":false}`,
		"batchPrincipalId=batch-id", "config-zip --resource-group g --name ebbapp", "/api/ui", "--client-id 1")
	testkit.Says(t, succeeds(t, "", "deploy", "PARAMS=aks=true azureml=true"),
		"--location eastus", "Microsoft.ContainerService --wait", "Microsoft.MachineLearningServices --wait", "Microsoft.Logic --wait",
		"--assignee-object-id person-id --assignee-principal-type User", "kubectl apply -f kubernetes.yaml")
	testkit.Says(t, succeeds(t, "SIGNED_IN=servicePrincipal", "deploy",
		`PARAMS=aks=true regions=["Sweden Central", "eastus"] batchAccounts={"swedencentral": "`+labAccount+`"}`),
		"--assignee-object-id program-id --assignee-principal-type ServicePrincipal",
		`"regions":{"value":["swedencentral"]}`, `{"value":{"swedencentral":"`+labAccount)
	for _, location := range []string{"LOCATION=", "LOCATION=West US"} {
		calls := succeeds(t, "TAG=deployment", "deploy", location)
		testkit.Says(t, calls, "go run ./tools/package\n", "/api/v1/health", "deploy: done")
		if strings.Contains(calls, "az group create") {
			t.Errorf("a second deployment:\n%s", calls)
		}
	}
}

func TestADeploymentKeepsTheLastOnesParametersUnlessToldOtherwise(t *testing.T) {
	dir := t.TempDir()
	last, settings := filepath.Join(dir, "last.json"), filepath.Join(dir, "settings.json")
	testkit.Check(t, os.WriteFile(last, []byte(`{"properties": {"provisioningState": "Succeeded", "parameters": {
		"entraClientId": {"type": "String", "value": "client"}, "vms": {"type": "Bool", "value": true}, "maxNodes": {"type": "Int", "value": 4},
		"regions": {"type": "Array", "value": ["eastus"]},
		"extraConfig": {"type": "Object", "value": {"admins": ["head"]}}, "extraSettings": {"type": "SecureObject"}}}}`), 0o600))
	testkit.Check(t, os.WriteFile(settings,
		[]byte(`[{"name": "EBB_AUTH", "value": "entra"}, {"name": "HOOK_KEY", "value": "hush"}]`), 0o600))
	deployed := "TAG=deployment LAST=" + last + " SETTINGS=" + settings

	// A RESET that the shell has exported is none of ebb's.
	testkit.Says(t, succeeds(t, deployed+" RESET=all", "deploy", "PARAMS=maxNodes=8"),
		"go run ./tools/package -auth entra", "Microsoft.Logic --wait", `"entraClientId":{"value":"client"}`,
		`"extraConfig":{"value":{"admins":["head"]}}`, `"regions":{"value":["eastus"]}`,
		`"extraSettings":{"value":{"HOOK_KEY":"hush"}}`, `deploy: keeping entraClientId="client"`, "deploy: changing maxNodes from 4 to 8")
	testkit.Says(t, succeeds(t, deployed, "deploy", "RESET=entraClientId"), "go run ./tools/package\n", `"vms":{"value":true}`,
		`changing entraClientId from "client" to ""`)
	testkit.Says(t, succeeds(t, deployed+" FAILS=deployment?group?list", "deploy", "RESET=all", "PARAMS=nat=false"),
		`"parameters":{"nat":{"value":false}}`)
}

func TestJSONAndAKeyReachAzureAsTyped(t *testing.T) {
	calls := succeeds(t, "", "deploy", `PARAMS=extraSettings={"A": "it's $HOME; #1"} ingressRanges=["10.0.0.0/8"] testVmKey=ssh-ed25519 AAAA me@home`)
	testkit.Says(t, calls, `{"value":{"A":"it's $HOME; #1"}}`, `{"value":["10.0.0.0/8"]}`, `{"value":"ssh-ed25519 AAAA me@home"}`)
}

func TestWhatWouldFailLaterIsRefusedBeforeAnythingIsMade(t *testing.T) {
	for _, c := range []struct{ variables, target, argument, says string }{
		{"AZ_VERSION=2.45.0", "deploy", "PARAMS=", "install 2.60"},
		{"", "deploy", `PARAMS=separateProjects=["cfd"]`, "projects.cfd.members"},
		{"", "deploy", `PARAMS=extraConfig={"project": {}}`, "keep the app from starting"},
		{"", "deploy", `PARAMS=regions=["swedencentrl"]`, `did you mean "swedencentral"?`},
		{"FAILS=ad?signed-in-user", "deploy", "PARAMS=aks=true", "cannot find your object id"},
		{"TAG=deployment", "deploy", "LOCATION=eastus", "g is in westus"},
		{"TAG=deployment FAILS=group?exists", "deploy", "PARAMS=", "cannot tell whether"},
		{"TAG=deployment FAILS=deployment?group?list", "deploy", "PARAMS=", "cannot be read, so nothing was changed"},
		{"TAG=deployment SETTINGS=any FAILS=functionapp?config", "deploy", "PARAMS=", "cannot be read, so nothing was changed"},
		{"TAG=other", "deploy", "PARAMS=", "is not ebb's"},
		{"TAG=other CONFIRM=g", "destroy", "PARAMS=", "nothing was deleted"},
		{"TAG=deployment", "destroy", "PARAMS=", "nothing was deleted"},
		{"TAG=deployment CONFIRM=no", "destroy", "PARAMS=", "Their quota goes with them"},
	} {
		calls, err := runMake(t, c.variables, c.target, c.argument)
		testkit.Says(t, calls, c.says)
		if err == nil || regexp.MustCompile(`(?m)^az .*(create|delete|stop)`).MatchString(calls) {
			t.Errorf("%+v: %v\n%s", c, err, calls)
		}
	}
}

func TestARefusalThatWillNotPassNamesTheWayOutAtOnce(t *testing.T) {
	for refusal, says := range map[string]string{
		"Only one system topic is allowed per source.":                                      "add endEvents=false",
		"The regional Batch account quota for the specified subscription has been reached.": "name one that it has in batchAccounts",
	} {
		calls, err := runMake(t, "REFUSAL="+strings.ReplaceAll(refusal, " ", "_"), "deploy")
		testkit.Says(t, calls, refusal, says)
		if err == nil || strings.Contains(calls, "trying again") {
			t.Errorf("%v\n%s", err, calls)
		}
	}
}

func TestADeadAppIsNeverCalledDone(t *testing.T) {
	for _, variables := range []string{"APP=dead", "APP=hangs EBB_DEPLOY_LIMIT=1"} {
		calls, err := runMake(t, variables, "deploy")
		testkit.Says(t, calls, "the handler does not answer")
		if err == nil || strings.Contains(calls, "deploy: done") {
			t.Errorf("%s: %v\n%s", variables, err, calls)
		}
	}
}

func TestDestroyClearsTheWayAndFreesEveryName(t *testing.T) {
	calls := succeeds(t, "TAG=deployment CONFIRM=g", "destroy")
	rest := calls
	for _, step := range []string{
		"functionapp stop", "/pools/live?", "/pools/lent?", "workspace delete", "--force", "forceToPurge", "group delete --name g",
		"locations/westus/deletedVaults/near/purge", "locations/swedencentral/deletedVaults/far/purge", "g is gone",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, step)
		if !found {
			t.Fatalf("%s does not come in its turn:\n%s", step, calls)
		}
	}
	if regexp.MustCompile(`theirs|neighbours|could not`).MatchString(calls) {
		t.Errorf("it touched somebody else's pool, or missed a step:\n%s", calls)
	}
}

func TestNoOtherStepKeepsDestroyFromDeletingTheGroup(t *testing.T) {
	for failing, says := range map[string]string{
		"resource?list":                    "look for vaults",
		"functionapp":                      "stop the app",
		"rest?--method?get":                "look for pools in",
		"monitor":                          "free the name",
		"rest?--method?delete?--url?/work": "purge /workspace",
		"rest?--method?post":               "purge the vault far",
	} {
		calls := succeeds(t, "TAG=deployment CONFIRM=g FAILS="+failing, "destroy")
		testkit.Says(t, calls, "az group delete", "g is gone", "could not:", says)
	}
}

func TestDestroyFailsIfAnythingMayStillBill(t *testing.T) {
	for failing, says := range map[string]string{
		"group?delete":                     "g is not gone and may bill",
		"rest?--method?delete*/pools/lent": "/pools/lent, which may bill",
	} {
		calls, err := runMake(t, "TAG=deployment CONFIRM=g FAILS="+failing, "destroy")
		if testkit.Says(t, calls, "az group delete", says); err == nil {
			t.Errorf("it succeeds although %s fails", failing)
		}
	}
}
