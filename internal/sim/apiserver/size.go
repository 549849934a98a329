package apiserver

import (
	"encoding/base64"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// SizeRefusal returns why a server would not store so large an object, or nil. Server.Do leaves
// this to its caller, since users get past it with another tool and the object's history goes on.
func SizeRefusal(o object.Object) *Refusal {
	annotations := 0
	for key := range o.Map("metadata", "annotations") {
		annotations += len(key) + len(o.Annotation(key))
	}
	switch id := o.ID(); {
	case annotations > apivalidation.TotalAnnotationSizeLimitB:
		return tooLong(o, apivalidation.TotalAnnotationSizeLimitB, "metadata", "annotations")
	case id.IsSecret() && decodedSize(o.Map("data")) > corev1.MaxSecretSize:
		return tooLong(o, corev1.MaxSecretSize, "data")
	case id.Is("", "ConfigMap") && textSize(o.Map("data"))+decodedSize(o.Map("binaryData")) > corev1.MaxSecretSize:
		return tooLong(o, corev1.MaxSecretSize, "")
	}
	return nil
}

func tooLong(o object.Object, limit int, name string, below ...string) *Refusal {
	fault := field.TooLong(field.NewPath(name, below...), "", limit)
	return &Refusal{
		Reason: TooLarge, Path: NamedField(fault.Field),
		Message: apierrors.NewInvalid(o.GVK().GroupKind(), o.Name(), field.ErrorList{fault}).Error(),
	}
}

func textSize(data object.Object) (size int) {
	for key := range data {
		size += len(data.Text(key))
	}
	return size
}

func decodedSize(data object.Object) (size int) {
	for key := range data {
		size += base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(data.Text(key), "=")))
	}
	return size
}
