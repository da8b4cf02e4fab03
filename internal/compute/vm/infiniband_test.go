package vm

import (
	"net/http"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

func TestTheSweepFindsASetWhoseVMsAreGone(t *testing.T) {
	link, _ := simkit.Sim(t, azure.Options{Boot: 50 * time.Millisecond})
	b := NewClient(azrest.New(link, link)).For(config.Target{Own: config.FieldsOf(&Settings{ResourceGroup: azure.ResourceGroup, NoBackstop: true}), Region: azure.Region, Subnet: azure.Subnet})
	size, _ := catalog.Lookup("HB120rs_v3")
	ctx, ref := t.Context(), compute.Ref{Pool: "ebb-job-1", Shape: compute.Shape{Size: size, Nodes: 2}}
	stamp := compute.Stamp{Mark: "mine", Owner: "job", Expires: time.Unix(2e9, 0).UTC()}
	connected, err := b.sharesInfiniBand(ctx, ref)
	if connected || err != nil {
		t.Fatalf("with no set: %v, %v", connected, err)
	}
	_, err = b.CreatePool(ctx, ref.Pool, ref.Shape, stamp)
	testkit.Check(t, err)

	// The backstop deletes each VM, and not the set.
	for rank := range 2 {
		machine, err := b.factory().NewVirtualMachinesClient().Get(ctx, b.group, nameOf(ref.Pool, rank), nil)
		testkit.Check(t, err)
		testkit.Says(t, azrest.Value(azrest.Value(machine.Properties.AvailabilitySet).ID), "/availabilitySets/ebb-job-1-set")
		testkit.Check(t, b.azure.ARM.Do(ctx, http.MethodDelete, azrest.Host+*machine.ID+computeVersion, nil, nil))
	}
	var found []compute.Resource
	list := func() bool {
		found, err = b.List(ctx)
		return err == nil && (len(found) == 0 || found[0].Nodes == 0)
	}
	testkit.Eventually(t, "the VMs are gone", list)
	if len(found) != 1 || found[0].Name != ref.Pool || found[0].Stamp != stamp {
		t.Fatalf("the sweep sees %+v", found)
	}
	testkit.Check(t, b.DeletePool(ctx, compute.Ref{Pool: ref.Pool}))
	if !list() || len(found) > 0 {
		t.Errorf("%+v is left, %v", found, err)
	}
}
