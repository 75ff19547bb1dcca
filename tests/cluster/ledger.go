package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// recordLaunch adds a line to launches.jsonl.
func recordLaunch(directory string, claim *v1.NodeClaim, p pool, price float64) error {
	ledger, err := os.OpenFile(filepath.Join(directory, "launches.jsonl"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	line := struct {
		pool
		Claim  string            `json:"claim"`
		Labels map[string]string `json:"labels"`
		Price  float64           `json:"price"`
	}{p, claim.Name, claim.Labels, price}
	return errors.Join(json.NewEncoder(ledger).Encode(line), ledger.Close())
}
