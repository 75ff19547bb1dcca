package main

import (
	"context"
	"errors"
	"time"

	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/aws/karpenter-provider-aws/pkg/providers/pricing"
	"github.com/patrickmn/go-cache"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
)

// followMarket has the provider read types and prices now and whenever offers.json changes. Left alone it waits 12 hours.
func followMarket(ctx context.Context, market *market, types *instancetype.DefaultProvider, prices pricing.Provider, offerings *cache.Cache) error {
	var known time.Time
	refresh := func() error {
		_, written, err := market.current()
		if err != nil || written.Equal(known) {
			return err
		}
		if err := errors.Join(types.UpdateInstanceTypes(ctx), types.UpdateInstanceTypeOfferings(ctx)); err != nil {
			return err
		}
		// A market may sell only one capacity type, and the provider calls an empty price list an error.
		if err := errors.Join(prices.UpdateOnDemandPricing(ctx), prices.UpdateSpotPricing(ctx)); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "some prices were not updated")
		}
		offerings.Flush()
		known = written
		return nil
	}
	if err := refresh(); err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, func(context.Context) {
		if err := refresh(); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "the market was not read again")
		}
	}, 100*time.Millisecond)
	return nil
}
