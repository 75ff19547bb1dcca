package main

import (
	"context"
	"os"
	"time"

	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/utils/env"
)

// ec2Settings joins Karpenter's flags, so that they are parsed and listed together.
type ec2Settings struct {
	templateDelay time.Duration
	bootDelay     time.Duration
}

func (s *ec2Settings) AddFlags(flags *options.FlagSet) {
	flags.DurationVar(&s.templateDelay, "launch-template-delay", env.WithDefaultDuration("LAUNCH_TEMPLATE_DELAY", 300*time.Millisecond),
		"How long the simulated EC2 takes to create a launch template.")
	flags.DurationVar(&s.bootDelay, "boot-delay", env.WithDefaultDuration("BOOT_DELAY", time.Second),
		"How long a simulated instance takes from its launch until its node registers.")
}

func (*ec2Settings) Parse(flags *options.FlagSet, arguments ...string) error {
	return flags.Parse(arguments)
}

func (*ec2Settings) ToContext(ctx context.Context) context.Context {
	return ctx
}

// defaultClusterName spares a test the one setting that the provider requires.
func defaultClusterName() error {
	return os.Setenv("CLUSTER_NAME", env.WithDefaultString("CLUSTER_NAME", "test"))
}
