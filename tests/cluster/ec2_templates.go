package main

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/karpenter-provider-aws/pkg/fake"
)

type launchTemplate struct {
	ec2types.LaunchTemplate
	registration registration
}

var errNoTemplate = apiError("InvalidLaunchTemplateName.NotFoundException", "the launch template does not exist")

// CreateLaunchTemplate is slow, as EC2's is, so that a test can see the provider queue launches behind it.
func (e *simulatedEC2) CreateLaunchTemplate(
	ctx context.Context, input *ec2.CreateLaunchTemplateInput, _ ...func(*ec2.Options),
) (*ec2.CreateLaunchTemplateOutput, error) {
	if aws.ToBool(input.DryRun) {
		return e.EC2API.CreateLaunchTemplate(ctx, input)
	}
	e.templateRequests.Inc()
	time.Sleep(e.templateDelay)
	registration, err := readUserData(aws.ToString(input.LaunchTemplateData.UserData))
	if err != nil {
		return nil, err
	}
	created := ec2types.LaunchTemplate{
		LaunchTemplateId:   aws.String(fake.LaunchTemplateID()),
		LaunchTemplateName: input.LaunchTemplateName,
		Tags:               tagsFor(ec2types.ResourceTypeLaunchTemplate, input.TagSpecifications),
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.templates[*input.LaunchTemplateName] = launchTemplate{created, registration}
	return &ec2.CreateLaunchTemplateOutput{LaunchTemplate: &created}, nil
}

func (e *simulatedEC2) DescribeLaunchTemplates(
	_ context.Context, input *ec2.DescribeLaunchTemplatesInput, _ ...func(*ec2.Options),
) (*ec2.DescribeLaunchTemplatesOutput, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	output, names := &ec2.DescribeLaunchTemplatesOutput{}, input.LaunchTemplateNames
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(e.templates))
	}
	for _, name := range names {
		found, exists := e.templates[name]
		if !exists {
			return nil, errNoTemplate
		}
		if fake.Filter(input.Filters, *found.LaunchTemplateId, name, "", "", found.Tags) {
			output.LaunchTemplates = append(output.LaunchTemplates, found.LaunchTemplate)
		}
	}
	return output, nil
}

func (e *simulatedEC2) DeleteLaunchTemplate(
	_ context.Context, input *ec2.DeleteLaunchTemplateInput, _ ...func(*ec2.Options),
) (*ec2.DeleteLaunchTemplateOutput, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	maps.DeleteFunc(e.templates, func(name string, held launchTemplate) bool {
		return name == aws.ToString(input.LaunchTemplateName) || *held.LaunchTemplateId == aws.ToString(input.LaunchTemplateId)
	})
	return &ec2.DeleteLaunchTemplateOutput{}, nil
}

func tagsFor(resource ec2types.ResourceType, all []ec2types.TagSpecification) []ec2types.Tag {
	for _, specification := range all {
		if specification.ResourceType == resource {
			return specification.Tags
		}
	}
	return nil
}
