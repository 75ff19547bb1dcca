package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	awsoptions "github.com/aws/karpenter-provider-aws/pkg/operator/options"
	"github.com/aws/karpenter-provider-aws/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// instanceID is "" for a node that is not EC2's, and for a claim that is not launched.
func instanceID(providerID string) string {
	id, _ := utils.ParseInstanceID(providerID)
	return id
}

// launch starts as many of the wanted instances as the pool's cap allows, and returns their ids.
func (e *simulatedEC2) launch(c candidate, wanted int, tags []ec2types.Tag) []string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	running := 0
	for _, held := range e.Instances.Range {
		if poolOfInstance(held.(ec2types.Instance)) == c.pool {
			running++
		}
	}
	var ids []string
	for len(ids) < wanted && e.market.hasRoom(c.pool, running+len(ids)) {
		id := fmt.Sprintf("i-%017x", rand.Uint64())
		e.addInstance(id, c.pool, c.image, tags, time.Now())
		ids = append(ids, id)
	}
	return ids
}

// adoptInstances brings back the instances launched before a restart. The provider would delete their claims.
func (e *simulatedEC2) adoptInstances(ctx context.Context, kube client.Reader) error {
	var claims v1.NodeClaimList
	if err := kube.List(ctx, &claims); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		if id := instanceID(claim.Status.ProviderID); id != "" {
			tags := utils.EC2MergeTags(map[string]string{
				awsv1.NodePoolTagKey:       claim.Labels[v1.NodePoolLabelKey],
				awsv1.NodeClassTagKey:      claim.Spec.NodeClassRef.Name,
				awsv1.EKSClusterNameTagKey: awsoptions.FromContext(ctx).ClusterName,
			})
			held := poolOf(claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels)
			e.addInstance(id, held, claim.Status.ImageID, tags, claim.CreationTimestamp.Time)
		}
	}
	return nil
}

// addInstance gives the instance the subnet and group that the provider expects, or it would count as drifted.
func (e *simulatedEC2) addInstance(id string, p pool, image string, tags []ec2types.Tag, launched time.Time) {
	added := ec2types.Instance{
		InstanceId:     &id,
		InstanceType:   ec2types.InstanceType(p.InstanceType),
		ImageId:        &image,
		LaunchTime:     &launched,
		Placement:      &ec2types.Placement{AvailabilityZone: &p.Zone},
		SubnetId:       aws.String(subnetID(p.Zone)),
		SecurityGroups: []ec2types.GroupIdentifier{{GroupId: aws.String(securityGroupID)}},
		State:          &ec2types.InstanceState{Name: ec2types.InstanceStateNameRunning},
		Tags:           tags,
	}
	if p.CapacityType == v1.CapacityTypeSpot {
		added.SpotInstanceRequestId = aws.String("sir-" + id)
	}
	e.Instances.Store(id, added)
}

func poolOfInstance(held ec2types.Instance) pool {
	p := pool{string(held.InstanceType), *held.Placement.AvailabilityZone, v1.CapacityTypeOnDemand}
	if held.SpotInstanceRequestId != nil {
		p.CapacityType = v1.CapacityTypeSpot
	}
	return p
}

// CreateTags takes the lock because the fake's, in a race with TerminateInstances, can bring an instance back.
func (e *simulatedEC2) CreateTags(ctx context.Context, input *ec2.CreateTagsInput, _ ...func(*ec2.Options)) (*ec2.CreateTagsOutput, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.EC2API.CreateTags(ctx, input)
}

func (e *simulatedEC2) TerminateInstances(
	ctx context.Context, input *ec2.TerminateInstancesInput, _ ...func(*ec2.Options),
) (*ec2.TerminateInstancesOutput, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.EC2API.TerminateInstances(ctx, input)
}
