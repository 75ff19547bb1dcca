package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/aws/karpenter-provider-aws/pkg/fake"
)

// The builds of AL2023, the one family whose user data an instance here can read.
var imageBuilds = []string{"x86_64/standard", "x86_64/nvidia", "x86_64/neuron", "arm64/standard", "arm64/nvidia"}

// imageID is the same in every run, so that a restart drifts no node.
func imageID(build int) *string {
	return aws.String(fmt.Sprintf("ami-%017x", build+1))
}

func (*simulatedEC2) DescribeImages(_ context.Context, input *ec2.DescribeImagesInput, _ ...func(*ec2.Options)) (*ec2.DescribeImagesOutput, error) {
	var images []ec2types.Image
	for i, build := range imageBuilds {
		architecture, variant, _ := strings.Cut(build, "/")
		images = append(images, ec2types.Image{
			ImageId:      imageID(i),
			Name:         aws.String("al2023-" + architecture + "-" + variant),
			Architecture: ec2types.ArchitectureValues(architecture),
			CreationDate: aws.String("2025-01-01T00:00:00Z"),
			State:        ec2types.ImageStateAvailable,
		})
	}
	return &ec2.DescribeImagesOutput{Images: fake.FilterDescribeImages(images, input.Filters)}, nil
}

// imageParameters is the part of SSM in which the provider looks up an alias such as al2023@latest.
type imageParameters struct{}

func (imageParameters) GetParameter(_ context.Context, input *ssm.GetParameterInput, _ ...func(*ssm.Options)) (*ssm.GetParameterOutput, error) {
	for i, build := range imageBuilds {
		if strings.Contains(aws.ToString(input.Name), "/amazon-linux-2023/"+build+"/") {
			return &ssm.GetParameterOutput{Parameter: &ssmtypes.Parameter{Name: input.Name, Value: imageID(i)}}, nil
		}
	}
	return nil, apiError("ParameterNotFound", "only AL2023 is simulated")
}
