package main

import (
	"maps"
	"slices"
	"strings"

	awsapis "github.com/aws/karpenter-provider-aws/pkg/apis"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	awsoptions "github.com/aws/karpenter-provider-aws/pkg/operator/options"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// runKwok runs Karpenter on its kwok provider.
func runKwok(market *market, directory string) error {
	forgetAWS()
	market.declareLabels()
	ctx, op, err := newOperator()
	if err != nil {
		return err
	}
	if err := watchInterruptions(op, market); err != nil {
		return err
	}
	all, _, err := coreControllers(ctx, op, newCloud(ctx, op.GetClient(), market, directory))
	if err != nil {
		return err
	}
	op.WithControllers(ctx, all...).Start(ctx)
	return nil
}

// forgetAWS undoes what importing the AWS provider adds to Karpenter's globals, so that this mode can be any cloud.
func forgetAWS() {
	options.Injectables = slices.DeleteFunc(options.Injectables, func(flags options.Injectable) bool {
		_, ofAWS := flags.(*awsoptions.Options)
		return ofAWS
	})
	v1.RestrictedLabelDomains.Delete(awsv1.RestrictedLabelDomains...)
	maps.DeleteFunc(v1.WellKnownLabels, func(key string, _ sets.Empty) bool {
		return strings.HasPrefix(key, awsapis.Group+"/") || key == awsv1.LabelTopologyZoneID
	})
	delete(v1.WellKnownValuesForRequirements, awsv1.LabelInstanceTenancy)
	// Each of Karpenter's own resources has a name with no domain.
	maps.DeleteFunc(v1.WellKnownResources, func(name corev1.ResourceName, _ sets.Empty) bool {
		return strings.Contains(string(name), "/")
	})
	cloudprovider.ReservationIDLabel = ""
	clear(cloudprovider.ReservedCapacityLabels)
}
