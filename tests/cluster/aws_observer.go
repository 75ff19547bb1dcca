package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// observedProvider ties launches to claims, for faults.json and launches.jsonl. No request to EC2 names its claim.
type observedProvider struct {
	cloudprovider.CloudProvider
	market    *market
	directory string
}

type claimKey struct{}

func (o observedProvider) Create(ctx context.Context, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	launched, err := o.CloudProvider.Create(context.WithValue(ctx, claimKey{}, claim), claim)
	if err != nil {
		return nil, err
	}
	bought := poolOf(launched.Labels[corev1.LabelInstanceTypeStable], launched.Labels)
	_, offered, _ := o.market.find(bought)
	return launched, recordLaunch(o.directory, claim, bought, offered.Price)
}

// claimOf returns the claim behind a request. Of claims that share one, which have equal labels, it is the first.
func claimOf(ctx context.Context) *v1.NodeClaim {
	if claim, known := ctx.Value(claimKey{}).(*v1.NodeClaim); known {
		return claim
	}
	return &v1.NodeClaim{}
}
