package agent

import (
	"context"
	"os"
	"slices"
)

// The variables here choose the network. All are defaults, so the job's env, its
// image and its modules come first. docs/reference/mpi.md has the same as a table.

// hasInfiniBand is true where the nodes reach each other over it.
func (a *agent) hasInfiniBand() bool { return a.InfiniBand || a.connected }

func (a *agent) inContainer() bool { return a.Image != "" || a.Contained }

func (a *agent) fabricDefaults(ctx context.Context) []string {
	variables := a.mpiFabric(ctx)
	if a.startsContainers() {
		variables = append(variables, "OMPI_MCA_rmaps_base_oversubscribe=1")
	}
	if !a.spansNodes() {
		return variables
	}
	// These would go by the node's host name, which other pods cannot look up.
	for _, name := range []string{"GLOO_SOCKET_IFNAME", "HYDRA_IFACE", "I_MPI_HYDRA_IFACE"} {
		variables = append(variables, name+"="+a.card())
	}
	if portsLeadNowhere := a.Ports > 0 && !a.hasInfiniBand(); portsLeadNowhere {
		variables = slices.Concat(variables, a.avoidInfiniBand(ctx))
	}
	return variables
}

// mpiFabric leaves no TCP to fall back to on InfiniBand, so that a broken fabric fails
// loudly. An image's own MPI may have no UCX, and so is left to choose for itself.
func (a *agent) mpiFabric(ctx context.Context) []string {
	overCard := "OMPI_MCA_btl_tcp_if_include=" + a.card()
	switch intel := a.MPI == "intel"; {
	case a.inContainer() && !a.spansNodes():
		return nil
	case a.inContainer() && a.hasInfiniBand():
		return []string{overCard}
	case intel && a.hasInfiniBand():
		return []string{"FI_PROVIDER=mlx"}
	case intel:
		return []string{"FI_PROVIDER=tcp"}
	case a.hasInfiniBand():
		return []string{"OMPI_MCA_pml=ucx", "UCX_TLS=rc,sm,self" + a.gpuTransport(ctx)}
	}
	return []string{"OMPI_MCA_pml=ob1", overCard}
}

// avoidInfiniBand keeps every library off ports that look well but reach no other
// node. Each would pick them, and then wait for ever.
func (a *agent) avoidInfiniBand(ctx context.Context) []string {
	return []string{
		"NCCL_IB_DISABLE=1", "NCCL_NET=Socket", "NCCL_SOCKET_IFNAME=" + a.card(),
		"UCX_TLS=tcp,sm,self" + a.gpuTransport(ctx), "UCX_NET_DEVICES=" + a.card(), "FI_PROVIDER=tcp",
		"OMPI_MCA_btl=^openib,ofi,uct", "OMPI_MCA_coll_hcoll_enable=0",
	}
}

// gpuTransport has to end any UCX_TLS on a node with GPUs. UCX would otherwise take
// their memory for the host's, and crash.
func (a *agent) gpuTransport(ctx context.Context) string {
	_, err := os.Stat("/dev/kfd")
	hasAMDDriver := err == nil
	switch {
	case hasAMDDriver:
		return ",rocm"
	case a.countGPUs(ctx) > 0:
		return ",cuda"
	}
	return ""
}
