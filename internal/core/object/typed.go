package object

import (
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
)

// To decodes o, or any map inside an object, into a Kubernetes type.
func To[T any](o Object) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o, typed); err != nil {
		return nil, fmt.Errorf("not a valid %s: %w", reflect.TypeFor[T]().Name(), err)
	}
	return typed, nil
}

// From encodes a Kubernetes type.
func From[T any](typed *T) (Object, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
}

// Decoder remembers typed decodings, for clusters that share most of their
// objects. The zero value is ready, and a nil Decoder remembers nothing.
type Decoder struct{ decoded sync.Map }

type decodedKey struct {
	ref Ref
	as  reflect.Type
}

// Decode is To through d. The result is shared and must not be changed.
func Decode[T any](d *Decoder, o Object) (*T, error) {
	if d == nil {
		return To[T](o)
	}
	key := decodedKey{o.Ref(), reflect.TypeFor[T]()}
	if known, ok := d.decoded.Load(key); ok {
		return known.(*T), nil
	}
	typed, err := To[T](o)
	if err == nil {
		d.decoded.Store(key, typed)
	}
	return typed, err
}
