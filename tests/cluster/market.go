package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// How long Karpenter's AWS provider avoids an offering after a refusal or an interruption.
const avoidFor = 3 * time.Minute

// machine is an entry of offers.json.
type machine struct {
	Name        string              `json:"name"`
	Labels      map[string]string   `json:"labels"`
	Capacity    corev1.ResourceList `json:"capacity"`
	Allocatable corev1.ResourceList `json:"allocatable"`
	Offers      []offer             `json:"offers"`
}

type offer struct {
	// Labels holds the zone, its id and the capacity type.
	Labels map[string]string `json:"labels"`
	Price  float64           `json:"price"`
	// Cap is the most instances that can run at once; nil is no limit.
	Cap *int `json:"cap"`
}

// pool identifies an offering.
type pool struct {
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
}

func poolOf(instanceType string, labels map[string]string) pool {
	return pool{instanceType, labels[corev1.LabelTopologyZone], labels[v1.CapacityTypeLabelKey]}
}

// market is what the cloud sells. Karpenter sees prices, but learns of a cap only by running into it.
type market struct {
	path string

	mutex        sync.Mutex
	file         os.FileInfo
	machines     []machine
	caps         map[pool]int
	avoidedUntil map[pool]time.Time
	// listed is nil when it has to be built again. Karpenter caches inside each type, so types are never edited.
	listed []*cloudprovider.InstanceType
}

func openMarket(directory string) (*market, error) {
	m := &market{path: filepath.Join(directory, "offers.json"), avoidedUntil: map[pool]time.Time{}}
	return m, m.refresh()
}

// declareLabels must run before the controllers do, because it adds to Karpenter's well-known labels.
func (m *market) declareLabels() {
	for _, machine := range m.machines {
		v1.WellKnownLabels = v1.WellKnownLabels.Union(sets.KeySet(machine.Labels))
		for _, offer := range machine.Offers {
			v1.WellKnownLabels.Insert(sets.KeySet(offer.Labels).UnsortedList()...)
		}
	}
}

func (m *market) refresh() error {
	file, err := os.Stat(m.path)
	if err != nil {
		return err
	}
	if m.file != nil && file.ModTime().Equal(m.file.ModTime()) {
		return nil
	}
	text, err := os.ReadFile(m.path)
	if err != nil {
		return err
	}
	var machines []machine
	if err := json.Unmarshal(text, &machines); err != nil {
		return fmt.Errorf("reading %s: %w", m.path, err)
	}
	m.file, m.machines, m.caps, m.listed = file, machines, map[pool]int{}, nil
	for _, machine := range machines {
		for _, offer := range machine.Offers {
			if offer.Cap != nil {
				m.caps[poolOf(machine.Name, offer.Labels)] = *offer.Cap
			}
		}
	}
	return nil
}

// current returns what is for sale, which must not be edited, and when that was written.
func (m *market) current() ([]machine, time.Time, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := m.refresh(); err != nil {
		return nil, time.Time{}, err
	}
	return m.machines, m.file.ModTime(), nil
}

// find returns the machine and the offer of a pool, if it was for sale when the file was last read.
func (m *market) find(p pool) (machine, offer, bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, candidate := range m.machines {
		if candidate.Name != p.InstanceType {
			continue
		}
		for _, offered := range candidate.Offers {
			if poolOf(candidate.Name, offered.Labels) == p {
				return candidate, offered, true
			}
		}
	}
	return machine{}, offer{}, false
}

func (m *market) instanceTypes() ([]*cloudprovider.InstanceType, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := m.refresh(); err != nil {
		return nil, err
	}
	avoided := len(m.avoidedUntil)
	maps.DeleteFunc(m.avoidedUntil, func(_ pool, until time.Time) bool { return time.Now().After(until) })
	if m.listed == nil || avoided != len(m.avoidedUntil) {
		keys := sets.New[string]()
		for _, machine := range m.machines {
			keys.Insert(sets.KeySet(machine.Labels).UnsortedList()...)
		}
		m.listed = make([]*cloudprovider.InstanceType, len(m.machines))
		for i, machine := range m.machines {
			m.listed[i] = m.describe(machine, keys)
		}
	}
	// Karpenter sorts the slice that it is given.
	return append([]*cloudprovider.InstanceType(nil), m.listed...), nil
}

// describe states, as the AWS provider does, that a machine lacks each of labelKeys that it has no value for.
func (m *market) describe(machine machine, labelKeys sets.Set[string]) *cloudprovider.InstanceType {
	described := &cloudprovider.InstanceType{
		Name:         machine.Name,
		Requirements: scheduling.NewLabelRequirements(machine.Labels),
		Capacity:     machine.Capacity,
		Overhead: &cloudprovider.InstanceTypeOverhead{
			KubeReserved: resources.Subtract(machine.Capacity, machine.Allocatable),
		},
	}
	for key := range labelKeys.Difference(sets.KeySet(machine.Labels)) {
		described.Requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
	}
	offered := map[string][]string{}
	for _, offer := range machine.Offers {
		_, avoided := m.avoidedUntil[poolOf(machine.Name, offer.Labels)]
		described.Offerings = append(described.Offerings, &cloudprovider.Offering{
			Requirements: scheduling.NewLabelRequirements(offer.Labels),
			Price:        offer.Price,
			Available:    !avoided,
		})
		for key, value := range offer.Labels {
			offered[key] = append(offered[key], value)
		}
	}
	for key, values := range offered {
		described.Requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...))
	}
	return described
}

func (m *market) hasRoom(p pool, running int) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	limit, capped := m.caps[p]
	return !capped || running < limit
}

func (m *market) avoid(p pool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.avoidedUntil[p] = time.Now().Add(avoidFor)
	m.listed = nil
}
