package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// candidate is a pool that a fleet request allows.
type candidate struct {
	pool
	machine machine
	offer   offer
	// onSale can be false because the provider knows a type's zones, but not which capacity types each has.
	onSale       bool
	image        string
	registration registration
}

// CreateFleet fills the request from the cheapest pools that have room, and names each that it found full.
// Real EC2 also weighs the spare capacity of spot pools, which this market does not have.
func (e *simulatedEC2) CreateFleet(ctx context.Context, input *ec2.CreateFleetInput, _ ...func(*ec2.Options)) (*ec2.CreateFleetOutput, error) {
	if aws.ToBool(input.DryRun) {
		return e.EC2API.CreateFleet(ctx, input)
	}
	e.fleetRequests.Inc()
	candidates, err := e.candidates(input)
	if err != nil {
		return nil, err
	}
	faults, err := readFaults(e.directory)
	if err != nil {
		return nil, err
	}
	claim, tags := claimOf(ctx), tagsFor(ec2types.ResourceTypeInstance, input.TagSpecifications)
	output, missing := &ec2.CreateFleetOutput{}, int(aws.ToInt32(input.TargetCapacitySpecification.TotalTargetCapacity))
	for _, c := range candidates {
		effect := faults.on(claim, c.pool)
		var ids []string
		switch {
		case (effect == failLaunch || effect == hangLaunch) && len(output.Instances) > 0:
			// Failing the whole request would leak the instances that it has launched.
			output.Errors = append(output.Errors, c.refusal("InternalError", "the launch was set to fail"))
			return output, nil
		case effect == failLaunch:
			return nil, apiError("InternalError", "the launch was set to fail")
		case effect == hangLaunch:
			return nil, hang(e.directory, claim, c.pool)
		case effect != noCapacity && c.onSale:
			ids = e.launch(c, missing, tags)
		}
		for _, id := range ids {
			output.Instances = append(output.Instances, ec2types.CreateFleetInstance{
				InstanceIds:                []string{id},
				InstanceType:               ec2types.InstanceType(c.InstanceType),
				Lifecycle:                  ec2types.InstanceLifecycle(c.CapacityType),
				LaunchTemplateAndOverrides: c.overrides(),
			})
			if effect != neverRegister {
				go e.boot(id, c)
			}
		}
		if missing -= len(ids); missing == 0 {
			break
		}
		output.Errors = append(output.Errors, c.refusal("InsufficientInstanceCapacity", "the pool has no more capacity"))
	}
	return output, nil
}

// candidates lists the pools of a request, cheapest first.
func (e *simulatedEC2) candidates(input *ec2.CreateFleetInput) ([]candidate, error) {
	// A test that has just changed a cap expects this launch to meet it.
	if _, _, err := e.market.current(); err != nil {
		return nil, err
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	capacityType := string(input.TargetCapacitySpecification.DefaultTargetCapacityType)
	var all []candidate
	for _, config := range input.LaunchTemplateConfigs {
		template, exists := e.templates[aws.ToString(config.LaunchTemplateSpecification.LaunchTemplateName)]
		if !exists {
			return nil, errNoTemplate
		}
		for _, override := range config.Overrides {
			p := pool{string(override.InstanceType), aws.ToString(override.AvailabilityZone), capacityType}
			machine, offer, onSale := e.market.find(p)
			all = append(all, candidate{p, machine, offer, onSale, aws.ToString(override.ImageId), template.registration})
		}
	}
	// The provider lists them in no fixed order, so names settle ties.
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.offer.Price, b.offer.Price), cmp.Compare(a.InstanceType, b.InstanceType), cmp.Compare(a.Zone, b.Zone))
	})
	return all, nil
}

func (c candidate) refusal(code, message string) ec2types.CreateFleetError {
	return ec2types.CreateFleetError{ErrorCode: &code, ErrorMessage: &message, LaunchTemplateAndOverrides: c.overrides()}
}

func (c candidate) overrides() *ec2types.LaunchTemplateAndOverridesResponse {
	return &ec2types.LaunchTemplateAndOverridesResponse{Overrides: &ec2types.FleetLaunchTemplateOverrides{
		InstanceType:     ec2types.InstanceType(c.InstanceType),
		AvailabilityZone: &c.Zone,
		SubnetId:         aws.String(subnetID(c.Zone)),
		ImageId:          &c.image,
	}}
}
