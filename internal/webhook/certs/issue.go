// Package certs gives the webhooks a serving certificate: one that the replicas issue and rotate
// among themselves, or one from a directory that something else keeps up to date.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// clockSkew is how far behind ours the API server's clock may be.
const clockSkew = time.Hour

// keyPair is a serving certificate and the authority made for it, in PEM. The authority's key is
// thrown away, so it can never sign anything else.
type keyPair struct {
	cert, key, authority []byte
}

func issue(hosts []string, now time.Time, validity time.Duration) (keyPair, error) {
	authority := &x509.Certificate{
		Subject:               pkix.Name{CommonName: fmt.Sprintf("vestige-ca@%d", now.Unix())},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(validity),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "vestige"},
		NotBefore:   authority.NotBefore,
		NotAfter:    authority.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	authorityKey, authorityPEM, err := sign(authority, authority, nil)
	if err != nil {
		return keyPair{}, fmt.Errorf("creating a certificate authority: %w", err)
	}
	key, leafPEM, err := sign(leaf, authority, authorityKey)
	if err != nil {
		return keyPair{}, fmt.Errorf("creating a certificate for %q: %w", hosts, err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return keyPair{}, fmt.Errorf("encoding the private key: %w", err)
	}
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return keyPair{cert: leafPEM, key: keyPEM, authority: authorityPEM}, nil
}

// sign makes a key and its certificate, which signs itself if parentKey is nil.
func sign(template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parentKey == nil {
		parentKey = key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, parentKey)
	if err != nil {
		return nil, nil, err
	}
	return key, encodeCertificate(der), nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// usable returns the key pair if a client that trusts bundle would accept it for every host, else nil.
func usable(certPEM, keyPEM, bundle []byte, hosts []string, now time.Time) *tls.Certificate {
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	if _, err := cert.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now}); err != nil {
		return nil
	}
	for _, host := range hosts {
		if cert.Leaf.VerifyHostname(host) != nil {
			return nil
		}
	}
	return &cert
}

// unexpired returns the certificates of a bundle that are still of use.
func unexpired(bundle []byte, now time.Time) []byte {
	var kept []byte
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && now.Before(cert.NotAfter) {
			kept = append(kept, encodeCertificate(block.Bytes)...)
		}
	}
	return kept
}
