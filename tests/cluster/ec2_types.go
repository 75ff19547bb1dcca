package main

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	corev1 "k8s.io/api/core/v1"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func (e *simulatedEC2) DescribeInstanceTypes(context.Context, *ec2.DescribeInstanceTypesInput, ...func(*ec2.Options)) (*ec2.DescribeInstanceTypesOutput, error) {
	machines, _, err := e.market.current()
	output := &ec2.DescribeInstanceTypesOutput{}
	for _, machine := range machines {
		output.InstanceTypes = append(output.InstanceTypes, machine.specification())
	}
	return output, err
}

func (e *simulatedEC2) DescribeInstanceTypeOfferings(
	context.Context, *ec2.DescribeInstanceTypeOfferingsInput, ...func(*ec2.Options),
) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	machines, _, err := e.market.current()
	output := &ec2.DescribeInstanceTypeOfferingsOutput{}
	for _, machine := range machines {
		for _, zone := range machine.offered(corev1.LabelTopologyZone) {
			output.InstanceTypeOfferings = append(output.InstanceTypeOfferings,
				ec2types.InstanceTypeOffering{InstanceType: ec2types.InstanceType(machine.Name), Location: &zone})
		}
	}
	return output, err
}

// specification works back from a machine's labels to what EC2 says of it. The provider derives labels and allocatable anew.
func (m machine) specification() ec2types.InstanceTypeInfo {
	info := ec2types.InstanceTypeInfo{
		InstanceType: ec2types.InstanceType(m.Name),
		BareMetal:    aws.Bool(strings.Contains(m.Name, ".metal")),
		Hypervisor:   ec2types.InstanceTypeHypervisor(m.Labels[awsv1.LabelInstanceHypervisor]),
		VCpuInfo:     &ec2types.VCpuInfo{DefaultVCpus: aws.Int32(m.count(corev1.ResourceCPU))},
		MemoryInfo:   &ec2types.MemoryInfo{SizeInMiB: aws.Int64(m.memoryMiB())},
		ProcessorInfo: &ec2types.ProcessorInfo{
			SupportedArchitectures:   []ec2types.ArchitectureType{ec2types.ArchitectureTypeX8664},
			Manufacturer:             aws.String(m.Labels[awsv1.LabelInstanceCPUManufacturer]),
			SustainedClockSpeedInGhz: aws.Float64(float64(m.number(awsv1.LabelInstanceCPUSustainedClockSpeedMhz)) / 1000),
		},
		NetworkInfo:        m.network(),
		PlacementGroupInfo: &ec2types.PlacementGroupInfo{},
	}
	if m.Labels[corev1.LabelArchStable] == v1.ArchitectureArm64 {
		info.ProcessorInfo.SupportedArchitectures[0] = ec2types.ArchitectureTypeArm64
	}
	for _, capacityType := range m.offered(v1.CapacityTypeLabelKey) {
		info.SupportedUsageClasses = append(info.SupportedUsageClasses, ec2types.UsageClassType(capacityType))
	}
	if m.Labels["karpenter.k8s.aws/instance-nitro-enclaves-supported"] == "true" {
		info.NitroEnclavesSupport = ec2types.NitroEnclavesSupportSupported
	}
	if size := m.number(awsv1.LabelInstanceLocalNVME); size > 0 {
		info.InstanceStorageInfo = &ec2types.InstanceStorageInfo{NvmeSupport: ec2types.EphemeralNvmeSupportRequired, TotalSizeInGB: aws.Int64(int64(size))}
	}
	if bandwidth := m.number(awsv1.LabelInstanceEBSBandwidth); bandwidth > 0 {
		info.EbsInfo = &ec2types.EbsInfo{
			EbsOptimizedSupport: ec2types.EbsOptimizedSupportDefault,
			EbsOptimizedInfo:    &ec2types.EbsOptimizedInfo{MaximumBandwidthInMbps: &bandwidth},
		}
	}
	m.addDevices(&info)
	return info
}

func (m machine) memoryMiB() int64 {
	if size := m.number(awsv1.LabelInstanceMemory); size > 0 {
		return int64(size)
	}
	// The provider takes 7.5% off again, for the VM.
	return int64(math.Round(m.Capacity.Memory().AsApproximateFloat64() / (1 << 20) / 0.925))
}

// network has the type's real interfaces if they give the market's count of pods, and otherwise one that does.
func (m machine) network() *ec2types.NetworkInfo {
	pods, limits := m.count(corev1.ResourcePods), instancetype.Limits[m.Name]
	interfaces, addresses := int32(1), pods-1
	if limits != nil && limits.Interface*(limits.IPv4PerInterface-1)+2 == int(pods) {
		interfaces, addresses = int32(limits.Interface), int32(limits.IPv4PerInterface)
	}
	return &ec2types.NetworkInfo{
		DefaultNetworkCardIndex:      aws.Int32(0),
		NetworkCards:                 []ec2types.NetworkCardInfo{{NetworkCardIndex: aws.Int32(0), MaximumNetworkInterfaces: &interfaces}},
		MaximumNetworkInterfaces:     &interfaces,
		Ipv4AddressesPerInterface:    &addresses,
		EncryptionInTransitSupported: aws.Bool(m.Labels[awsv1.LabelInstanceEncryptionInTransitSupported] == "true"),
		EfaInfo:                      &ec2types.EfaInfo{MaximumEfaInterfaces: aws.Int32(m.count(awsv1.ResourceEFA))},
	}
}

// The provider counts GPUs only under EC2's spelling of their maker.
var gpuMakers = map[string]string{"nvidia": "NVIDIA", "amd": "AMD", "habana": "Habana"}

func (m machine) addDevices(info *ec2types.InstanceTypeInfo) {
	if name, has := m.Labels[awsv1.LabelInstanceGPUName]; has {
		maker := m.Labels[awsv1.LabelInstanceGPUManufacturer]
		if spelled, known := gpuMakers[maker]; known {
			maker = spelled
		}
		info.GpuInfo = &ec2types.GpuInfo{Gpus: []ec2types.GpuDeviceInfo{{
			Name:         &name,
			Manufacturer: &maker,
			Count:        aws.Int32(m.number(awsv1.LabelInstanceGPUCount)),
			MemoryInfo:   &ec2types.GpuDeviceMemoryInfo{SizeInMiB: aws.Int32(m.number(awsv1.LabelInstanceGPUMemory))},
		}}}
	}
	name, has := m.Labels[awsv1.LabelInstanceAcceleratorName]
	if devices := m.count(awsv1.ResourceAWSNeuron); devices > 0 {
		cores := &ec2types.NeuronDeviceCoreInfo{Count: aws.Int32(m.count(awsv1.ResourceAWSNeuronCore) / devices)}
		info.NeuronInfo = &ec2types.NeuronInfo{NeuronDevices: []ec2types.NeuronDeviceInfo{{Name: &name, Count: &devices, CoreInfo: cores}}}
	} else if has {
		info.InferenceAcceleratorInfo = &ec2types.InferenceAcceleratorInfo{Accelerators: []ec2types.InferenceDeviceInfo{{
			Name:         &name,
			Manufacturer: aws.String(m.Labels[awsv1.LabelInstanceAcceleratorManufacturer]),
			Count:        aws.Int32(m.number(awsv1.LabelInstanceAcceleratorCount)),
		}}}
	}
}

// offered lists the values that a label has among the machine's offers.
func (m machine) offered(key string) []string {
	var values []string
	for _, offer := range m.Offers {
		values = append(values, offer.Labels[key])
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// number reads a label, and gives 0 for one that the machine lacks.
func (m machine) number(key string) int32 {
	value, _ := strconv.ParseInt(m.Labels[key], 10, 32)
	return int32(value)
}

func (m machine) count(name corev1.ResourceName) int32 {
	quantity := m.Capacity[name]
	return int32(quantity.Value())
}
