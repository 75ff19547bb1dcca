package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
)

const securityGroupID = "sg-0"

func subnetID(zone string) string {
	return "subnet-" + zone
}

func (e *simulatedEC2) region() (string, error) {
	machines, _, err := e.market.current()
	if err != nil {
		return "", err
	}
	if len(machines) == 0 {
		return "", errors.New("offers.json must sell something, since it names the region")
	}
	return machines[0].Labels[corev1.LabelTopologyRegion], nil
}

// DescribeSubnets answers any selector with one subnet in each zone of the market, too large to fill.
func (e *simulatedEC2) DescribeSubnets(context.Context, *ec2.DescribeSubnetsInput, ...func(*ec2.Options)) (*ec2.DescribeSubnetsOutput, error) {
	machines, _, err := e.market.current()
	output, seen := &ec2.DescribeSubnetsOutput{}, map[string]bool{}
	for _, machine := range machines {
		for _, offer := range machine.Offers {
			if zone := offer.Labels[corev1.LabelTopologyZone]; !seen[zone] {
				seen[zone] = true
				output.Subnets = append(output.Subnets, ec2types.Subnet{
					SubnetId:                aws.String(subnetID(zone)),
					VpcId:                   aws.String("vpc-0"),
					AvailabilityZone:        &zone,
					AvailabilityZoneId:      aws.String(cmp.Or(offer.Labels[awsv1.LabelTopologyZoneID], zone)),
					AvailableIpAddressCount: aws.Int32(1 << 20),
				})
			}
		}
	}
	return output, err
}

// DescribeSecurityGroups answers any selector with the one group that every instance is in.
func (*simulatedEC2) DescribeSecurityGroups(
	context.Context, *ec2.DescribeSecurityGroupsInput, ...func(*ec2.Options),
) (*ec2.DescribeSecurityGroupsOutput, error) {
	group := ec2types.SecurityGroup{GroupId: aws.String(securityGroupID), GroupName: aws.String("nodes")}
	return &ec2.DescribeSecurityGroupsOutput{SecurityGroups: []ec2types.SecurityGroup{group}}, nil
}
