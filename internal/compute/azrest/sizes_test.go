package azrest_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

func TestOnlyARestrictionOfTheRegionKeepsASizeOffSale(t *testing.T) {
	offers, err := simkit.Replaying(t, "compute/resource-skus:0").VMOffers(t.Context(), config.Target{})
	testkit.Check(t, err)
	for name, onSale := range map[string]bool{"Standard_D2_v2": true, "Standard_NV6": true, "Standard_D13_v2_Promo": false, "Standard_E64s_v5": false} {
		if obstacle := offers.Obstacle(catalog.Size{Name: name}); (obstacle == "") != onSale {
			t.Errorf("%s: %q", name, obstacle)
		}
	}
}

func batchsRecordedList(t *testing.T) json.RawMessage {
	data, err := os.ReadFile(filepath.Join(testkit.Contracts(t), "batch", "recorded", "arm-vm-skus.json"))
	testkit.Check(t, err)
	var recording struct{ Body json.RawMessage }
	testkit.Check(t, json.Unmarshal(data, &recording))
	return recording.Body
}

func TestEverySizeOfGenerationOneAloneIsKnownAsSuch(t *testing.T) {
	type capability struct{ Name, Value string }
	var list struct {
		Value []struct {
			Name         string
			Capabilities []capability
		}
	}
	testkit.Check(t, json.Unmarshal(batchsRecordedList(t), &list))
	if len(list.Value) == 0 {
		t.Fatal("the list is empty")
	}
	for _, size := range list.Value {
		want := slices.Contains(size.Capabilities, capability{"HyperVGenerations", "V1"})
		if strings.HasPrefix(size.Name, "Standard_") && azrest.Gen1Size.MatchString(size.Name) != want {
			t.Errorf("%s boots only generation 1: %v", size.Name, want)
		}
	}
}

func TestTheCatalogueAgreesWithBatchsRecordedList(t *testing.T) {
	offers, err := simkit.Replaying(t, "200"+string(batchsRecordedList(t))).ARM.Offers(t.Context(), azrest.Host)
	testkit.Check(t, err)
	compared := 0
	for _, size := range catalog.All() {
		listed := offers.Complete(catalog.Size{Name: size.Name})
		if listed.VCPUs == 0 {
			continue
		}
		compared++
		if listed.VCPUs != size.VCPUs || listed.MemoryGiB != size.MemoryGiB || !azrest.Is(listed.Family, size.Family) {
			t.Errorf("the catalogue has %+v, and Batch %+v", size, listed)
		}
	}
	if compared < 100 {
		t.Errorf("only %d sizes were compared", compared)
	}
}

func TestAccelerationAndOpenZonesAreRead(t *testing.T) {
	offers, err := simkit.Replaying(t, "compute/resource-skus:0").VMOffers(t.Context(), config.Target{})
	testkit.Check(t, err)
	// The first is restricted in no zone, and the second in all.
	for name, accelerated := range map[string]bool{"Standard_D4s_v3": true, "Standard_NV6": false} {
		if size := (catalog.Size{Name: name}); offers.Accelerated(size) != accelerated || len(offers.OpenZones(size)) > 0 {
			t.Errorf("%+v", offers[strings.ToLower(name)])
		}
	}
}
