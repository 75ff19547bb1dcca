package main

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/karpenter-provider-aws/pkg/fake"
	corev1 "k8s.io/api/core/v1"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func (e *simulatedEC2) DescribeSpotPriceHistory(
	context.Context, *ec2.DescribeSpotPriceHistoryInput, ...func(*ec2.Options),
) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	machines, _, err := e.market.current()
	output, now := &ec2.DescribeSpotPriceHistoryOutput{}, time.Now()
	for _, machine := range machines {
		for _, offer := range machine.Offers {
			if offer.Labels[v1.CapacityTypeLabelKey] == v1.CapacityTypeSpot {
				output.SpotPriceHistory = append(output.SpotPriceHistory, ec2types.SpotPrice{
					InstanceType:     ec2types.InstanceType(machine.Name),
					AvailabilityZone: aws.String(offer.Labels[corev1.LabelTopologyZone]),
					SpotPrice:        aws.String(strconv.FormatFloat(offer.Price, 'f', -1, 64)),
					Timestamp:        &now,
				})
			}
		}
	}
	return output, err
}

// priceList is the Pricing API. It has one on-demand price for a type, so that of the first zone stands for all.
type priceList struct {
	market *market
}

func (p priceList) GetProducts(context.Context, *pricing.GetProductsInput, ...func(*pricing.Options)) (*pricing.GetProductsOutput, error) {
	machines, _, err := p.market.current()
	output := &pricing.GetProductsOutput{}
	for _, machine := range machines {
		for _, offer := range machine.Offers {
			if offer.Labels[v1.CapacityTypeLabelKey] == v1.CapacityTypeOnDemand {
				output.PriceList = append(output.PriceList, fake.NewOnDemandPrice(machine.Name, offer.Price))
				break
			}
		}
	}
	return output, err
}
