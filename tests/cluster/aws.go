package main

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	awscache "github.com/aws/karpenter-provider-aws/pkg/cache"
	"github.com/aws/karpenter-provider-aws/pkg/cel"
	awscloud "github.com/aws/karpenter-provider-aws/pkg/cloudprovider"
	"github.com/aws/karpenter-provider-aws/pkg/cloudprovider/registrationhooks"
	awscontrollers "github.com/aws/karpenter-provider-aws/pkg/controllers"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption"
	"github.com/aws/karpenter-provider-aws/pkg/fake"
	awsoptions "github.com/aws/karpenter-provider-aws/pkg/operator/options"
	"github.com/aws/karpenter-provider-aws/pkg/providers/amifamily"
	"github.com/aws/karpenter-provider-aws/pkg/providers/arczonalshift"
	"github.com/aws/karpenter-provider-aws/pkg/providers/capacityreservation"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instance"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instanceprofile"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancestatus"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/aws/karpenter-provider-aws/pkg/providers/launchtemplate"
	"github.com/aws/karpenter-provider-aws/pkg/providers/placementgroup"
	"github.com/aws/karpenter-provider-aws/pkg/providers/pricing"
	"github.com/aws/karpenter-provider-aws/pkg/providers/securitygroup"
	"github.com/aws/karpenter-provider-aws/pkg/providers/ssm"
	"github.com/aws/karpenter-provider-aws/pkg/providers/subnet"
	"github.com/aws/karpenter-provider-aws/pkg/providers/version"
	"github.com/patrickmn/go-cache"
	corev1 "k8s.io/api/core/v1"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// runAWS runs Karpenter on its AWS provider.
//
// The provider's own operator package loads credentials and asks the metadata address for the
// region, so it must never be imported. Every client here is an object in this process.
func runAWS(market *market, directory string) error {
	settings := &ec2Settings{}
	options.Injectables = append(options.Injectables, settings)
	v1.NormalizedLabels["topology.ebs.csi.aws.com/zone"] = corev1.LabelTopologyZone
	if err := defaultClusterName(); err != nil {
		return err
	}
	ctx, op, err := newOperator()
	if err != nil {
		return err
	}
	// Given the name of a queue, the provider would make a real SQS client.
	awsoptions.FromContext(ctx).InterruptionQueue = ""
	awsv1.CapacityReservationsEnabled = options.FromContext(ctx).FeatureGates.ReservedCapacity

	api := newEC2(ctx, op.GetClient(), market, directory, *settings)
	if err := errors.Join(api.adoptInstances(ctx, op.GetAPIReader()), indexInstances(ctx, op)); err != nil {
		return err
	}
	if err := addAWSControllers(ctx, op, api); err != nil {
		return err
	}
	op.Start(ctx)
	return nil
}

// addAWSControllers assembles the provider with the cache lifetimes that it has in production.
func addAWSControllers(ctx context.Context, op *operator.Operator, api *simulatedEC2) error {
	kube, flags, eks := op.GetClient(), awsoptions.FromContext(ctx), fake.NewEKSAPI()
	keep := func(lifetime time.Duration) *cache.Cache { return cache.New(lifetime, awscache.DefaultCleanupInterval) }
	region, err := api.region()
	if err != nil {
		return err
	}
	expressions, err := cel.NewEnvironment()
	if err != nil {
		return err
	}
	versions := version.NewDefaultProvider(op.KubernetesInterface, eks)
	if err := versions.UpdateVersion(ctx); err != nil {
		return err
	}

	unavailable, shifts, caBundle := awscache.NewUnavailableOfferings(), arczonalshift.NewNoopProvider(), aws.String("")
	parameters, offerings := keep(awscache.SSMCacheTTL), keep(awscache.InstanceTypesZonesAndOfferingsTTL)
	subnets := subnet.NewDefaultProvider(api, keep(flags.SubnetRefreshInterval), keep(flags.SubnetRefreshInterval+awscache.AvailableIPAddressTTL))
	groups := securitygroup.NewDefaultProvider(api, keep(flags.SecurityGroupRefreshInterval))
	profiles := instanceprofile.NewDefaultProvider(
		fake.NewIAMAPI(), keep(awscache.InstanceProfileTTL), keep(awscache.DefaultTTL), keep(awscache.ProtectedProfilesTTL), region,
	)
	prices := pricing.NewDefaultProvider(priceList{api.market}, api, region, false)
	images := amifamily.NewDefaultProvider(op.Clock, versions, ssm.NewDefaultProvider(imageParameters{}, parameters), api, keep(flags.AMIRefreshInterval))
	placements := placementgroup.NewProvider(api, keep(awscache.DefaultTTL), keep(awscache.PlacementGroupAvailabilityTTL))
	reservations := capacityreservation.NewProvider(api, op.Clock, keep(awscache.DefaultTTL), keep(awscache.CapacityReservationAvailabilityTTL))
	types := instancetype.NewDefaultProvider(
		keep(awscache.InstanceTypesZonesAndOfferingsTTL), offerings, keep(awscache.DiscoveredCapacityCacheTTL), api, subnets, prices,
		reservations, placements, unavailable, instancetype.NewDefaultResolver(region, expressions), shifts, kube, expressions,
	)
	resolver := amifamily.NewDefaultResolver(region, types.ENILimits, expressions)
	templates := launchtemplate.NewDefaultProvider(
		ctx, keep(awscache.DefaultTTL), api, eks, resolver, groups, subnets, placements, caBundle, op.Elected(), nil, "https://cluster.test",
	)
	instances := instance.NewDefaultProvider(
		ctx, region, op.EventRecorder, api, unavailable, subnets, templates, reservations, placements, shifts, keep(cache.NoExpiration),
	)
	if err := followMarket(ctx, api.market, types, prices, offerings); err != nil {
		return err
	}

	cloud := awscloud.New(
		types, instances, op.EventRecorder, kube, images, groups, reservations, placements, op.InstanceTypeStore, caBundle,
		awscloud.WithLegacyRepairPolicies(options.FromContext(ctx).LegacyNodeRepair), awscloud.WithRebootForRepair(flags.FeatureGates.RebootForRepair),
	)
	core, provider, err := coreControllers(
		ctx, op, metrics.Decorate(observedProvider{cloud, api.market, api.directory}),
		controllers.WithRegistrationHook(registrationhooks.NewPlacementGroupRegistrationHook(instances)),
	)
	if err != nil {
		return err
	}
	own := awscontrollers.NewControllers(
		ctx, op.Manager, aws.Config{Region: region}, op.Clock, api, kube, op.EventRecorder, unavailable, parameters,
		keep(awscache.ValidationTTL), keep(awscache.RecreationTTL), provider, subnets, groups, profiles, instances, prices, images, templates,
		versions, types, reservations, placements, resolver, shifts, instancestatus.NewDefaultProvider(api, op.Clock), caBundle, expressions,
	)
	warnings, err := watchWarnings(op)
	if err != nil {
		return err
	}
	own = append(own, interruption.NewController(kube, op.Clock, provider, op.EventRecorder, warnings, nil, unavailable))
	op.WithControllers(ctx, core...).WithControllers(ctx, own...)
	return nil
}

// indexInstances registers the fields by which the provider finds the subject of a warning.
func indexInstances(ctx context.Context, op *operator.Operator) error {
	indexer := op.GetFieldIndexer()
	return errors.Join(
		index(ctx, indexer, "status.instanceID", func(claim *v1.NodeClaim) string { return instanceID(claim.Status.ProviderID) }),
		index(ctx, indexer, "spec.instanceID", func(node *corev1.Node) string { return instanceID(node.Spec.ProviderID) }),
	)
}
