package main

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption/messages"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption/messages/spotinterruption"
	"github.com/aws/karpenter-provider-aws/pkg/fake"
	awssqs "github.com/aws/karpenter-provider-aws/pkg/providers/sqs"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator"
)

// queue is the SQS queue of interruptions. It gets EC2's warning for each claim that has interruptAnnotation.
type queue struct {
	fake.SQSAPI
	visible chan sqstypes.Message
	// Both are keyed by the id of the instance, which is also the receipt for its message.
	warned, deleted sync.Map
}

func watchWarnings(op *operator.Operator) (awssqs.Provider, error) {
	q := &queue{visible: make(chan sqstypes.Message)}
	if err := ctrl.NewControllerManagedBy(op.Manager).
		Named("warning").
		For(&v1.NodeClaim{}).
		Complete(reconcile.AsReconciler(op.GetClient(), q)); err != nil {
		return nil, err
	}
	return awssqs.NewDefaultProvider(q, "interruptions")
}

func (q *queue) Reconcile(_ context.Context, claim *v1.NodeClaim) (reconcile.Result, error) {
	id := instanceID(claim.Status.ProviderID)
	if _, asked := claim.Annotations[interruptAnnotation]; !asked || id == "" {
		return reconcile.Result{}, nil
	}
	if _, already := q.warned.LoadOrStore(id, true); already {
		return reconcile.Result{}, nil
	}
	kind := spotinterruption.Parser{}
	body, err := json.Marshal(spotinterruption.Message{
		Metadata: messages.Metadata{Version: kind.Version(), Source: kind.Source(), DetailType: kind.DetailType(), Time: time.Now()},
		Detail:   spotinterruption.Detail{InstanceID: id, InstanceAction: "terminate"},
	})
	if err == nil {
		q.show(sqstypes.Message{ReceiptHandle: &id, Body: aws.String(string(body))}, 0)
	}
	return reconcile.Result{}, err
}

// show offers a message after a delay, unless it has been deleted by then.
func (q *queue) show(message sqstypes.Message, delay time.Duration) {
	time.AfterFunc(delay, func() {
		if _, deleted := q.deleted.Load(*message.ReceiptHandle); !deleted {
			q.visible <- message
		}
	})
}

// ReceiveMessage waits as SQS does, because the provider asks again at once.
func (q *queue) ReceiveMessage(ctx context.Context, input *sqs.ReceiveMessageInput, _ ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error) {
	output := &sqs.ReceiveMessageOutput{}
	select {
	case message := <-q.visible:
		q.show(message, time.Duration(input.VisibilityTimeout)*time.Second)
		output.Messages = []sqstypes.Message{message}
	case <-time.After(time.Duration(input.WaitTimeSeconds) * time.Second):
	case <-ctx.Done():
	}
	return output, ctx.Err()
}

func (q *queue) DeleteMessage(_ context.Context, input *sqs.DeleteMessageInput, _ ...func(*sqs.Options)) (*sqs.DeleteMessageOutput, error) {
	q.deleted.Store(*input.ReceiptHandle, true)
	return &sqs.DeleteMessageOutput{}, nil
}
