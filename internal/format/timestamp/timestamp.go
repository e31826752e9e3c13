// Package timestamp writes RFC 3161 requests and checks the responses, offline.
package timestamp

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	_ "crypto/sha512" // Authorities sign with SHA-384 and SHA-512 too.
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"
)

// Limits on what a response can make a verifier do.
const (
	MaxBytes        = 64 << 10
	maxCertificates = 16
)

var (
	oidSHA256        = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}
	oidSignedData    = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2}
	oidTSTInfo       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}
	oidContentType   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 3}
	oidMessageDigest = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 4}
	oidPSS           = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}

	digests = map[string]crypto.Hash{
		"2.16.840.1.101.3.4.2.1": crypto.SHA256, "2.16.840.1.101.3.4.2.2": crypto.SHA384, "2.16.840.1.101.3.4.2.3": crypto.SHA512,
	}
)

// These types follow RFC 3161 and RFC 5652, up to the last field that is needed.
type (
	messageImprint struct {
		Algorithm pkix.AlgorithmIdentifier
		Digest    []byte
	}
	timeStampReq struct {
		Version int
		Imprint messageImprint
		Nonce   *big.Int
		CertReq bool
	}
	timeStampResp struct {
		Status struct{ Code int }
		Token  struct {
			Type   asn1.ObjectIdentifier
			Signed signedData `asn1:"explicit,tag:0"`
		} `asn1:"optional"`
	}
	signedData struct {
		Version          int
		DigestAlgorithms asn1.RawValue
		Content          struct {
			Type asn1.ObjectIdentifier
			Data []byte `asn1:"explicit,tag:0"`
		}
		Certificates []asn1.RawValue `asn1:"optional,set,tag:0"`
		CRLs         []asn1.RawValue `asn1:"optional,set,tag:1"`
		Signers      []signerInfo    `asn1:"set"`
	}
	signerInfo struct {
		Version            int
		Signer             asn1.RawValue
		DigestAlgorithm    pkix.AlgorithmIdentifier
		Attributes         asn1.RawValue `asn1:"tag:0"`
		SignatureAlgorithm pkix.AlgorithmIdentifier
		Signature          []byte
	}
	attribute struct {
		Type   asn1.ObjectIdentifier
		Values []asn1.RawValue `asn1:"set"`
	}
	tstInfo struct {
		Version  int
		Policy   asn1.ObjectIdentifier
		Imprint  messageImprint
		Serial   *big.Int
		Time     time.Time `asn1:"generalized"`
		Accuracy struct {
			Seconds int32 `asn1:"optional"`
			Millis  int32 `asn1:"optional,tag:0"`
			Micros  int32 `asn1:"optional,tag:1"`
		} `asn1:"optional"`
		Ordering bool     `asn1:"optional"`
		Nonce    *big.Int `asn1:"optional"`
	}
)

// Request asks for a stamp on the SHA-256 of a message, with the authority's certificate.
func Request(message []byte, nonce *big.Int) ([]byte, error) {
	digest := sha256.Sum256(message)
	algorithm := pkix.AlgorithmIdentifier{Algorithm: oidSHA256, Parameters: asn1.NullRawValue}
	return asn1.Marshal(timeStampReq{Version: 1, Imprint: messageImprint{algorithm, digest[:]}, Nonce: nonce, CertReq: true})
}

// A Stamp is a response that has been read. It proves nothing until [Stamp.Verify].
type Stamp struct {
	// Nonce is that of the request, or nil.
	Nonce *big.Int

	info   tstInfo
	signed signedData
}

var errMalformed = errors.New("it is not an RFC 3161 response")

// Parse reads a TimeStampResp in DER.
func Parse(der []byte) (*Stamp, error) {
	var response timeStampResp
	if len(der) > MaxBytes || !unmarshal(der, &response) {
		return nil, errMalformed
	}
	// 0 is granted, and 1 is granted with modifications.
	if code := response.Status.Code; code != 0 && code != 1 {
		return nil, fmt.Errorf("the authority refused the request, with the status %d", code)
	}
	s := &Stamp{signed: response.Token.Signed}
	if !response.Token.Type.Equal(oidSignedData) || !s.signed.Content.Type.Equal(oidTSTInfo) ||
		len(s.signed.Signers) != 1 || len(s.signed.Certificates) > maxCertificates {
		return nil, errMalformed
	}
	if !unmarshal(s.signed.Content.Data, &s.info) || s.info.Version != 1 {
		return nil, errMalformed
	}
	s.Nonce = s.info.Nonce
	return s, nil
}

func unmarshal(der []byte, target any) bool {
	rest, err := asn1.Unmarshal(der, target)
	return err == nil && len(rest) == 0
}

// ErrUnknownAuthority means that a stamp's signer does not lead to a trusted certificate.
var ErrUnknownAuthority = errors.New("no timestamp authority in the policy made it")

// Verify returns the time by which a message existed: that of the stamp, plus its
// stated accuracy. The signer's certificate must be for timestamping, and lead to one
// of the trusted certificates as of that time.
func (s *Stamp) Verify(message []byte, trusted []*x509.Certificate) (time.Time, error) {
	digest := sha256.Sum256(message)
	if !s.info.Imprint.Algorithm.Algorithm.Equal(oidSHA256) || !bytes.Equal(s.info.Imprint.Digest, digest[:]) {
		return time.Time{}, errors.New("it stamps something else")
	}
	attributes, err := s.signedAttributes()
	if err != nil {
		return time.Time{}, err
	}
	options := x509.VerifyOptions{
		Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(),
		CurrentTime: s.info.Time, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping},
	}
	var candidates []*x509.Certificate
	for _, raw := range s.signed.Certificates {
		// The set may hold other kinds of certificate.
		if certificate, err := x509.ParseCertificate(raw.FullBytes); err == nil {
			options.Intermediates.AddCert(certificate)
			candidates = append(candidates, certificate)
		}
	}
	for _, certificate := range trusted {
		options.Roots.AddCert(certificate)
	}
	for _, certificate := range append(candidates, trusted...) {
		// Package x509 takes a certificate that names no purpose as good for all.
		if !slices.Contains(certificate.ExtKeyUsage, x509.ExtKeyUsageTimeStamping) || !s.signedBy(certificate, attributes) {
			continue
		}
		if _, err := certificate.Verify(options); err == nil {
			return s.latestTime(), nil
		}
	}
	return time.Time{}, ErrUnknownAuthority
}

func (s *Stamp) latestTime() time.Time {
	a := s.info.Accuracy
	margin := time.Duration(a.Seconds)*time.Second + time.Duration(a.Millis)*time.Millisecond + time.Duration(a.Micros)*time.Microsecond
	return s.info.Time.Add(margin.Abs()).UTC()
}

// signedAttributes returns the bytes that are signed, having checked that they bind the content.
func (s *Stamp) signedAttributes() ([]byte, error) {
	signer := s.signed.Signers[0]
	hash, known := digests[signer.DigestAlgorithm.Algorithm.String()]
	if !known {
		return nil, errors.New("it is signed with a hash other than SHA-256, SHA-384 and SHA-512")
	}
	// They are stored under an implicit tag, and signed as a SET.
	signed := append([]byte{0x20 | asn1.TagSet}, signer.Attributes.FullBytes[1:]...)
	var attributes []attribute
	if _, err := asn1.UnmarshalWithParams(signed, &attributes, "set"); err != nil {
		return nil, errMalformed
	}
	var contentType asn1.ObjectIdentifier
	var digest []byte
	if !readAttribute(attributes, oidContentType, &contentType) || !readAttribute(attributes, oidMessageDigest, &digest) {
		return nil, errMalformed
	}
	h := hash.New()
	h.Write(s.signed.Content.Data)
	if !contentType.Equal(oidTSTInfo) || !bytes.Equal(digest, h.Sum(nil)) {
		return nil, errors.New("it was changed after it was signed")
	}
	return signed, nil
}

func readAttribute(attributes []attribute, id asn1.ObjectIdentifier, target any) bool {
	i := slices.IndexFunc(attributes, func(a attribute) bool { return a.Type.Equal(id) })
	return i >= 0 && len(attributes[i].Values) == 1 && unmarshal(attributes[i].Values[0].FullBytes, target)
}

type scheme struct {
	key  x509.PublicKeyAlgorithm
	hash crypto.Hash
	pss  bool
}

var algorithms = map[scheme]x509.SignatureAlgorithm{
	{x509.RSA, crypto.SHA256, false}:     x509.SHA256WithRSA,
	{x509.RSA, crypto.SHA384, false}:     x509.SHA384WithRSA,
	{x509.RSA, crypto.SHA512, false}:     x509.SHA512WithRSA,
	{x509.RSA, crypto.SHA256, true}:      x509.SHA256WithRSAPSS,
	{x509.RSA, crypto.SHA384, true}:      x509.SHA384WithRSAPSS,
	{x509.RSA, crypto.SHA512, true}:      x509.SHA512WithRSAPSS,
	{x509.ECDSA, crypto.SHA256, false}:   x509.ECDSAWithSHA256,
	{x509.ECDSA, crypto.SHA384, false}:   x509.ECDSAWithSHA384,
	{x509.ECDSA, crypto.SHA512, false}:   x509.ECDSAWithSHA512,
	{x509.Ed25519, crypto.SHA512, false}: x509.PureEd25519,
}

func (s *Stamp) signedBy(certificate *x509.Certificate, attributes []byte) bool {
	signer := s.signed.Signers[0]
	used := scheme{certificate.PublicKeyAlgorithm, digests[signer.DigestAlgorithm.Algorithm.String()], signer.SignatureAlgorithm.Algorithm.Equal(oidPSS)}
	return certificate.CheckSignature(algorithms[used], attributes, signer.Signature) == nil
}
