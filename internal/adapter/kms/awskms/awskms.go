// Package awskms signs with Ed25519 keys in AWS KMS. It is apart from package kms so
// that the Collector exporter does not link the AWS SDK.
package awskms

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
)

const (
	prefix  = "awskms://"
	timeout = 15 * time.Second
	// maxRequests stays well within the default quota of requests a second.
	maxRequests = 16
)

// A Service is a keyring.Service. It finds its credentials as the AWS command line
// does, and not before a key needs them.
type Service struct {
	slots chan struct{}

	mu     sync.Mutex
	client *kms.Client
}

// New returns the service.
func New() *Service { return &Service{slots: make(chan struct{}, maxRequests)} }

// A key is a key's id, alias or ARN, with the client for it.
type key struct {
	id     *string
	client *kms.Client
}

// inRegion sends a request to the region in the key's ARN, if it is named by one.
func (k key) inRegion(o *kms.Options) {
	if parsed, err := arn.Parse(*k.id); err == nil {
		o.Region = parsed.Region
	}
}

func (s *Service) open(ctx context.Context, location string) (key, error) {
	// Other tools write awskms:///ID.
	id := strings.TrimPrefix(strings.TrimPrefix(location, prefix), "/")
	if id == "" {
		return key{}, errors.New("a key in AWS KMS is named as awskms://alias/NAME or awskms://ARN")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		settings, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return key{}, fmt.Errorf("cannot read the settings of AWS: %w", err)
		}
		s.client = kms.NewFromConfig(settings)
	}
	return key{&id, s.client}, nil
}

// Find returns a key that exists, by its ARN, so that moving an alias changes nothing.
func (s *Service) Find(ctx context.Context, location string) (keyfile.Reference, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	k, err := s.open(ctx, location)
	if err != nil {
		return keyfile.Reference{}, err
	}
	const remedy = "make one with: aws kms create-key --key-spec ECC_NIST_EDWARDS25519 --key-usage SIGN_VERIFY"
	out, err := k.client.GetPublicKey(ctx, &kms.GetPublicKeyInput{KeyId: k.id}, k.inRegion)
	if _, missing := errors.AsType[*types.NotFoundException](err); missing {
		return keyfile.Reference{}, fmt.Errorf("AWS KMS has no key %s; %s", *k.id, remedy)
	}
	if err != nil {
		return keyfile.Reference{}, err
	}
	parsed, _ := x509.ParsePKIXPublicKey(out.PublicKey)
	public, ok := parsed.(ed25519.PublicKey)
	if !ok {
		return keyfile.Reference{}, fmt.Errorf("the key %s is %s and not Ed25519; %s", *k.id, out.KeySpec, remedy)
	}
	return keyfile.Reference{Location: prefix + aws.ToString(out.KeyId), Public: public}, nil
}

// Successor creates a key with the same key policy, since KMS rotates no signing key.
func (s *Service) Successor(ctx context.Context, location string) (keyfile.Reference, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	k, err := s.open(ctx, location)
	if err != nil {
		return keyfile.Reference{}, err
	}
	const remedy = "or make a key yourself, and name it with --to"
	policy, err := k.client.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: k.id, PolicyName: aws.String("default")}, k.inRegion)
	if err != nil {
		return keyfile.Reference{}, fmt.Errorf("%w; allow kms:GetKeyPolicy, %s", err, remedy)
	}
	created, err := k.client.CreateKey(ctx, &kms.CreateKeyInput{
		KeySpec: types.KeySpecEccNistEdwards25519, KeyUsage: types.KeyUsageTypeSignVerify,
		Policy: policy.Policy, Description: aws.String("Counterfoil: the successor of " + *k.id),
	}, k.inRegion)
	if err != nil {
		return keyfile.Reference{}, fmt.Errorf("%w; allow kms:CreateKey, %s", err, remedy)
	}
	next := prefix + aws.ToString(created.KeyMetadata.Arn)
	reference, err := s.Find(ctx, next)
	if err != nil {
		return reference, fmt.Errorf("the new key cannot be used yet: %w; run this again with --to %s", err, next)
	}
	return reference, nil
}

// Sign makes one request, as KMS has no batches.
func (s *Service) Sign(location string, message []byte) ([]byte, error) {
	if len(message) > keyring.MaxAWSMessage {
		return nil, retry.Permanent(fmt.Errorf("its header takes %d bytes to sign, and AWS KMS signs at most %d; move the key to Vault with counterfoil key rotate --to", len(message), keyring.MaxAWSMessage))
	}
	// The time in the queue counts, so that an outage fails all who wait at once.
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	k, err := s.open(ctx, location)
	if err != nil {
		return nil, err
	}
	out, err := k.client.Sign(ctx, &kms.SignInput{
		KeyId: k.id, Message: message, MessageType: types.MessageTypeRaw, SigningAlgorithm: types.SigningAlgorithmSpecEd25519Sha512,
	}, k.inRegion)
	if err != nil {
		return nil, err
	}
	return out.Signature, nil
}
