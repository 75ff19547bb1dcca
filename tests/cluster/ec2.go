package main

import (
	"context"
	"sync"

	"github.com/aws/karpenter-provider-aws/pkg/fake"
	"github.com/aws/smithy-go"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// simulatedEC2 sells the market. What the files ec2_*.go do not answer is left to the provider's own fake.
type simulatedEC2 struct {
	*fake.EC2API
	ec2Settings
	// lifetime outlasts each request, as a booting instance does.
	lifetime  context.Context
	kube      client.Client
	market    *market
	directory string

	templateRequests, fleetRequests prometheus.Counter

	// mutex guards templates and each change to the fake's Instances.
	mutex sync.Mutex
	// templates is keyed by name.
	templates map[string]launchTemplate
}

func newEC2(ctx context.Context, kube client.Client, market *market, directory string, settings ec2Settings) *simulatedEC2 {
	requests := prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "cloud_requests_total", Help: "Requests to the simulated EC2, but for dry runs."},
		[]string{"operation"},
	)
	metrics.Registry.MustRegister(requests)
	return &simulatedEC2{
		EC2API:           fake.NewEC2API(),
		ec2Settings:      settings,
		lifetime:         ctx,
		kube:             kube,
		market:           market,
		directory:        directory,
		templateRequests: requests.WithLabelValues("CreateLaunchTemplate"),
		fleetRequests:    requests.WithLabelValues("CreateFleet"),
		templates:        map[string]launchTemplate{},
	}
}

// apiError is a refusal that the provider can tell by its code.
func apiError(code, message string) error {
	return &smithy.GenericAPIError{Code: code, Message: message}
}
