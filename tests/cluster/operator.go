package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/awslabs/operatorpkg/option"
	"github.com/go-logr/zapr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/prediction"
)

// newOperator stands in for operator.NewOperator, whose metrics and health servers always listen
// on every interface. This one serves metrics on loopback alone, and holds no election.
func newOperator() (context.Context, *operator.Operator, error) {
	ctx := injection.WithOptionsOrDie(context.Background(), options.Injectables...)
	logger := zapr.NewLogger(logging.NewLogger(ctx, "controller"))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	ctx = ctrl.LoggerInto(ctx, logger)

	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, nil, err
	}
	config.QPS = float32(options.FromContext(ctx).KubeClientQPS)
	config.Burst = options.FromContext(ctx).KubeClientBurst
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Logger:      logger,
		Metrics:     metricsserver.Options{BindAddress: fmt.Sprintf("127.0.0.1:%d", options.FromContext(ctx).MetricsPort)},
		BaseContext: func() context.Context { return ctx },
	})
	if err != nil {
		return nil, nil, err
	}
	return ctx, &operator.Operator{
		Manager:             manager,
		KubernetesInterface: clientset,
		EventRecorder:       events.NewRecorder(manager.GetEventRecorderFor(operator.AppName)),
		Clock:               clock.RealClock{},
		InstanceTypeStore:   nodeoverlay.NewInstanceTypeStore(),
		PredictionStore:     prediction.NewStore(),
	}, indexFields(ctx, manager.GetFieldIndexer())
}

// coreControllers returns the controllers that every provider shares, and the provider as they see it.
func coreControllers(
	ctx context.Context, op *operator.Operator, cloud cloudprovider.CloudProvider, extras ...option.Function[controllers.ControllerOptions],
) ([]controller.Controller, cloudprovider.CloudProvider, error) {
	provider := overlay.Decorate(cloud, op.GetClient(), op.InstanceTypeStore)
	repairs, err := health.NewRepairPolicyMatcher(ctx, provider)
	if err != nil {
		return nil, nil, err
	}
	cluster := state.NewCluster(op.Clock, op.GetClient(), provider, state.WithRepairPolicyMatcher(repairs))
	return controllers.NewControllers(
		ctx, op.Manager, op.Clock, op.GetClient(), op.EventRecorder, provider, cloud, cluster, op.InstanceTypeStore, op.PredictionStore, extras...,
	), provider, nil
}

// indexFields registers the fields by which Karpenter's controllers list objects.
func indexFields(ctx context.Context, indexer client.FieldIndexer) error {
	failures := []error{
		index(ctx, indexer, "spec.nodeName", func(pod *corev1.Pod) string { return pod.Spec.NodeName }),
		index(ctx, indexer, "spec.providerID", func(node *corev1.Node) string { return node.Spec.ProviderID }),
		index(ctx, indexer, "spec.nodeName", func(volume *storagev1.VolumeAttachment) string { return volume.Spec.NodeName }),
		index(ctx, indexer, "status.providerID", func(claim *v1.NodeClaim) string { return claim.Status.ProviderID }),
	}
	for name, part := range map[string]func(*v1.NodeClassReference) string{
		"group": func(class *v1.NodeClassReference) string { return class.Group },
		"kind":  func(class *v1.NodeClassReference) string { return class.Kind },
		"name":  func(class *v1.NodeClassReference) string { return class.Name },
	} {
		ofClaim := func(claim *v1.NodeClaim) string { return part(claim.Spec.NodeClassRef) }
		ofPool := func(pool *v1.NodePool) string { return part(pool.Spec.Template.Spec.NodeClassRef) }
		failures = append(failures,
			index(ctx, indexer, "spec.nodeClassRef."+name, ofClaim),
			index(ctx, indexer, "spec.template.spec.nodeClassRef."+name, ofPool),
		)
	}
	return errors.Join(failures...)
}

func index[T any, P interface {
	*T
	client.Object
}](ctx context.Context, indexer client.FieldIndexer, field string, value func(P) string) error {
	return indexer.IndexField(ctx, P(new(T)), field, func(object client.Object) []string {
		return []string{value(object.(P))}
	})
}
