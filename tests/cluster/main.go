// Command karpenter runs upstream Karpenter's controllers, unmodified, against a simulated cloud.
//
//	karpenter [--provider kwok|aws] [FLAG...]   runs them
//	karpenter [--provider kwok|aws] crds        prints the CustomResourceDefinitions that they need
//
// By default the cloud is Karpenter's own kwok provider, wrapped so that it sells a real market.
// With `--provider aws` it is Karpenter's AWS provider, on an EC2 that is simulated in this
// process. That mode has two more flags, which `--help` lists, and counts its requests to EC2
// in the metric cloud_requests_total.
//
// Both take Karpenter's usual flags and environment, and CLOUD_DIRECTORY, which holds:
//
//	offers.json     what is for sale; read again whenever it changes
//	faults.json     which launches go wrong; optional, read on each launch
//	launches.jsonl  written here, a line for each instance launched
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	awsapis "github.com/aws/karpenter-provider-aws/pkg/apis"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	kwokapis "sigs.k8s.io/karpenter/kwok/apis"
	"sigs.k8s.io/karpenter/pkg/apis"
)

type mode struct {
	crds []*apiextensionsv1.CustomResourceDefinition
	run  func(market *market, directory string) error
}

var modes = map[string]mode{
	"kwok": {slices.Concat(apis.CRDs, kwokapis.CRDs), runKwok},
	"aws":  {awsapis.CRDs, runAWS},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "karpenter:", err)
		os.Exit(1)
	}
}

func run() error {
	provider := takeProvider()
	chosen, known := modes[provider]
	if !known {
		return fmt.Errorf("no provider is called %q; choose kwok or aws", provider)
	}
	if slices.Equal(os.Args[1:], []string{"crds"}) {
		return json.NewEncoder(os.Stdout).Encode(map[string]any{"apiVersion": "v1", "kind": "List", "items": chosen.crds})
	}
	directory := os.Getenv("CLOUD_DIRECTORY")
	if directory == "" {
		return errors.New("set CLOUD_DIRECTORY to the folder that holds offers.json")
	}
	market, err := openMarket(directory)
	if err != nil {
		return err
	}
	return chosen.run(market, directory)
}

// takeProvider removes --provider from os.Args, because it decides which flags Karpenter then parses.
func takeProvider() string {
	for i, argument := range os.Args {
		if name, joined := strings.CutPrefix(argument, "--provider="); joined {
			os.Args = slices.Delete(os.Args, i, i+1)
			return name
		}
		if argument == "--provider" && i+1 < len(os.Args) {
			name := os.Args[i+1]
			os.Args = slices.Delete(os.Args, i, i+2)
			return name
		}
	}
	return "kwok"
}
