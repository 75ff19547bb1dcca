package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// cloud decides which offering a claim gets, and leaves making the node to the kwok provider.
type cloud struct {
	*kwok.CloudProvider
	client    client.Client
	market    *market
	directory string

	mutex sync.Mutex
	// running is keyed by the name of the claim.
	running map[string]pool
	adopted bool
}

// choice is an offering that a claim could get.
type choice struct {
	pool
	instanceType *cloudprovider.InstanceType
	offering     *cloudprovider.Offering
}

func newCloud(ctx context.Context, kube client.Client, market *market, directory string) *cloud {
	return &cloud{
		CloudProvider: kwok.NewCloudProvider(ctx, kube, nil),
		client:        kube,
		market:        market,
		directory:     directory,
		running:       map[string]pool{},
	}
}

func (c *cloud) GetInstanceTypes(context.Context, *v1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return c.market.instanceTypes()
}

// Create launches the cheapest offering that the claim allows and that has room.
// As with EC2 Fleet, one request passes over full offerings, which are then avoided for a while.
func (c *cloud) Create(ctx context.Context, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	choices, err := c.choices(claim)
	if err != nil {
		return nil, err
	}
	faults, err := readFaults(c.directory)
	if err != nil {
		return nil, err
	}
	if err := c.adoptInstances(ctx); err != nil {
		return nil, err
	}
	for _, choice := range choices {
		effect := faults.on(claim, choice.pool)
		switch {
		case effect == failLaunch:
			return nil, errors.New("the launch was set to fail")
		case effect == hangLaunch:
			return nil, hang(c.directory, claim, choice.pool)
		case effect == noCapacity || !c.reserve(claim.Name, choice.pool):
			c.market.avoid(choice.pool)
		default:
			return c.launch(ctx, claim, choice, effect != neverRegister)
		}
	}
	return nil, cloudprovider.NewInsufficientCapacityError(errors.New("no offering that the claim allows has capacity"))
}

func (c *cloud) Delete(ctx context.Context, claim *v1.NodeClaim) error {
	c.release(claim.Name)
	return c.CloudProvider.Delete(ctx, claim)
}

// choices lists the available offerings that satisfy the claim, cheapest first.
func (c *cloud) choices(claim *v1.NodeClaim) ([]choice, error) {
	instanceTypes, err := c.market.instanceTypes()
	if err != nil {
		return nil, err
	}
	required := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	var choices []choice
	for _, candidate := range instanceTypes {
		if !required.IsCompatible(candidate.Requirements, scheduling.AllowUndefinedWellKnownLabels) ||
			!resources.Fits(claim.Spec.Resources.Requests, candidate.Allocatable()) {
			continue
		}
		for _, offering := range candidate.Offerings.Available().Compatible(required) {
			choices = append(choices, choice{pool{candidate.Name, offering.Zone(), offering.CapacityType()}, candidate, offering})
		}
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return cmp.Compare(a.offering.Price, b.offering.Price) })
	return choices, nil
}

func (c *cloud) launch(ctx context.Context, claim *v1.NodeClaim, chosen choice, boots bool) (*v1.NodeClaim, error) {
	// The kwok provider picks among the claim's requirements, and reports its requests as the node's capacity.
	pinned := claim.DeepCopy()
	pinned.Spec.Resources.Requests = chosen.instanceType.Capacity
	pinned.Spec.Requirements = nil
	for key, value := range map[string]string{
		corev1.LabelInstanceTypeStable: chosen.InstanceType,
		corev1.LabelTopologyZone:       chosen.Zone,
		v1.CapacityTypeLabelKey:        chosen.CapacityType,
	} {
		pinned.Spec.Requirements = append(pinned.Spec.Requirements,
			v1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	registrar := kubelet{c.client, func() bool { return boots && c.isRunning(claim.Name) }}
	launched, err := kwok.NewCloudProvider(ctx, registrar, []*cloudprovider.InstanceType{chosen.instanceType}).Create(ctx, pinned)
	if err != nil {
		c.release(claim.Name)
		return nil, err
	}
	return launched, recordLaunch(c.directory, claim, chosen.pool, chosen.offering.Price)
}

// adoptInstances counts, once, the instances launched before a restart against their caps.
func (c *cloud) adoptInstances(ctx context.Context) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.adopted {
		return nil
	}
	var claims v1.NodeClaimList
	if err := c.client.List(ctx, &claims); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		if claim.Status.ProviderID != "" && claim.DeletionTimestamp.IsZero() {
			c.running[claim.Name] = poolOf(claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels)
		}
	}
	c.adopted = true
	return nil
}

func (c *cloud) reserve(claim string, wanted pool) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	running := 0
	for _, held := range c.running {
		if held == wanted {
			running++
		}
	}
	if !c.market.hasRoom(wanted, running) {
		return false
	}
	c.running[claim] = wanted
	return true
}

func (c *cloud) release(claim string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.running, claim)
}

func (c *cloud) isRunning(claim string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	_, running := c.running[claim]
	return running
}

// kubelet keeps the kwok provider from registering the node of an instance that ended while it booted.
type kubelet struct {
	client.Client
	alive func() bool
}

func (k kubelet) Create(ctx context.Context, node client.Object, options ...client.CreateOption) error {
	if !k.alive() {
		return nil
	}
	return k.Client.Create(ctx, node, options...)
}
