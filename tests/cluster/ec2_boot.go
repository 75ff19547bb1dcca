package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/providers/amifamily/bootstrap/mime"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// registration is what user data tells the kubelet to put on its node.
type registration struct {
	labels map[string]string
	taints []corev1.Taint
}

// readUserData reads the NodeConfig that the provider writes for AL2023, which follows any of the user's own.
func readUserData(encoded string) (registration, error) {
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return registration{}, err
	}
	parts, err := mime.NewArchive(string(text))
	if err != nil || len(parts) == 0 || parts[len(parts)-1].ContentType != mime.ContentTypeNodeConfig {
		return registration{}, errors.Join(errors.New("only the user data of AL2023 is simulated"), err)
	}
	var config struct {
		Spec struct {
			Kubelet struct {
				Flags  []string
				Config struct{ RegisterWithTaints []corev1.Taint }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(parts[len(parts)-1].Content), &config); err != nil {
		return registration{}, err
	}
	read := registration{map[string]string{}, config.Spec.Kubelet.Config.RegisterWithTaints}
	for _, flag := range config.Spec.Kubelet.Flags {
		if pairs, found := strings.CutPrefix(flag, "--node-labels="); found {
			for pair := range strings.SplitSeq(strings.Trim(pairs, `"`), ",") {
				key, value, _ := strings.Cut(pair, "=")
				read.labels[key] = value
			}
		}
	}
	return read, nil
}

// boot registers an instance's node, unless the instance ends first. From then on kwok plays its kubelet.
func (e *simulatedEC2) boot(id string, c candidate) {
	time.Sleep(e.bootDelay)
	// Some tests stop the API server for a while.
	patience := wait.Backoff{Duration: time.Second, Steps: 60}
	err := retry.OnError(patience, func(error) bool { return true }, func() error {
		if _, running := e.Instances.Load(id); !running {
			return nil
		}
		return client.IgnoreAlreadyExists(e.kube.Create(e.lifetime, c.node(id)))
	})
	if err != nil {
		ctrl.LoggerFrom(e.lifetime).Error(err, "the node did not register", "instance", id)
	}
}

// node has the labels of the user data, the kubelet and AWS's cloud controller. Karpenter must add the rest.
// Its resources are the market's, so that they are a check on what the provider predicts.
func (c candidate) node(id string) *corev1.Node {
	labels := maps.Clone(c.registration.labels)
	labels[corev1.LabelHostname] = id
	for _, key := range []string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelInstanceTypeStable, corev1.LabelTopologyRegion} {
		labels[key] = c.machine.Labels[key]
	}
	for _, key := range []string{corev1.LabelTopologyZone, awsv1.LabelTopologyZoneID} {
		if value, has := c.offer.Labels[key]; has {
			labels[key] = value
		}
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: id, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: fmt.Sprintf("aws:///%s/%s", c.Zone, id), Taints: slices.Clone(c.registration.taints)},
		Status:     corev1.NodeStatus{Capacity: c.machine.Capacity.DeepCopy(), Allocatable: c.machine.Allocatable.DeepCopy()},
	}
}
